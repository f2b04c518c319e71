"""Running a study from Python. Imports wait until a call, so that commands start fast."""

from collections.abc import Callable
from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from goldcheck.labellers.prices import Estimate
    from goldcheck.pipeline.results import Results
    from goldcheck.pipeline.selection import Rerun

StudyFile = str | PathLike[str]
Agreement = bool | Callable[[str], bool]


def run(study: StudyFile, *, yes: Agreement = False, progress: bool = True) -> "Results":
    """Code what is not yet coded, analyse it and write the report.

    Recoding a corpus under a changed protocol raises NotConfirmedError, which states the cost,
    unless `yes` is true, or is a function that gets that statement and returns true.
    A partial or failed run returns as well: see `results.run.status`.
    """
    return _execute(study, yes, progress, None)


def rerun(
    study: StudyFile,
    *,
    run: int | None = None,
    batch: int | None = None,
    reason: str | None = None,
    yes: Agreement = True,
    progress: bool = True,
) -> "Results":
    """Resend the excluded units, or those of one run, batch or reason. Then analyse again."""
    from goldcheck.pipeline.selection import Rerun

    return _execute(study, yes, progress, Rerun(run, batch, reason))


def dry_run(study: StudyFile) -> "Estimate":
    """The units, tokens and cost of the next `run`. Sends and stores nothing."""
    from goldcheck.pipeline import job
    from goldcheck.study.loading import load_study

    return job.dry_run(load_study(study))


def serve(
    study: StudyFile,
    cron: str | None = None,
    *,
    timezone: str | None = None,
    port: int = 4200,
    ready: Callable[[dict[str, str | None]], None] = print,
) -> None:
    """Run the study on a schedule and from the Prefect UI, until Ctrl-C.

    `timezone` defaults to this machine's. `port` is for the server that starts if none is
    configured. `ready` is told the schedule and the UI's address.
    """
    from tzlocal import get_localzone_name

    from goldcheck.flows import serving
    from goldcheck.pipeline.job import check_unattended
    from goldcheck.study.loading import load_study

    settings, zone = load_study(study), timezone or get_localzone_name() or "UTC"
    check_unattended(settings)
    about = {"study": settings.name, "cron": cron, "timezone": zone}
    serving.serve(settings, cron, zone, port, lambda ui: ready({**about, "ui": ui}))


def _execute(file: StudyFile, yes: Agreement, progress: bool, rerun: "Rerun | None") -> "Results":
    from goldcheck.flows.local import prefect_server, run_here
    from goldcheck.report.progress import ProgressBar
    from goldcheck.study.loading import load_study

    study = load_study(file)
    with ProgressBar(visible=progress) as bar, prefect_server() as server:
        from goldcheck.pipeline.job import start_job

        def confirm(question: str) -> bool:
            with bar.paused():
                return yes(question) if callable(yes) else yes

        with start_job(study, confirm, rerun) as job:
            bar.announce("Starting Prefect")
            return run_here(job, server, bar.watch)
