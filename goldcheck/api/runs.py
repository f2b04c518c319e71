"""Running a study from Python."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from goldcheck.api import File, load
from goldcheck.errors import InputError

if TYPE_CHECKING:
    from goldcheck.analysis.results import Results
    from goldcheck.coding.selection import Pilot, Rerun
    from goldcheck.labellers.providers.prices import Estimate
    from goldcheck.tuning.ranking import Tuning

Agreement = bool | Callable[[str], bool]


def run(
    study: File,
    *,
    sample: int | None = None,
    seed: int | None = None,
    yes: Agreement = False,
    progress: bool = True,
) -> "Results":
    """Code what is not yet coded, analyse it and write the report.

    `sample` makes it a pilot of that many random units. Recoding a corpus under a changed protocol
    raises NotConfirmedError, which states the cost, unless `yes` is true, or is a function that
    gets that statement and returns true. A partial or failed run returns as well: see
    `results.run.status`.
    """
    return _execute(study, yes, progress, lambda: _pilot(sample, seed))


def rerun(
    study: File,
    *,
    run: int | None = None,
    batch: int | None = None,
    reason: str | None = None,
    yes: Agreement = True,
    progress: bool = True,
) -> "Results":
    """Resend the excluded units, or those of one run, batch or reason. Then analyse again."""
    from goldcheck.coding.selection import Rerun

    return _execute(study, yes, progress, lambda: Rerun(run, batch, reason))


def dry_run(study: File, *, sample: int | None = None, seed: int | None = None) -> "Estimate":
    """The units, tokens and cost of the next `run`. Sends and stores nothing."""
    from goldcheck.coding.job import preview

    return preview(load(study), _pilot(sample, seed)).estimate


def tune(
    study: File,
    *,
    models: Sequence[str] = (),
    batch_sizes: Sequence[int] = (),
    repeats: int = 0,
    shuffles: int = 0,
    sample: int | None = None,
    seed: int | None = None,
    progress: bool = True,
) -> "Tuning":
    """Code the dev split under the study's protocol and others, and rank them.

    The others are the study's [[tune]] tables, one for each of `models` and `batch_sizes`,
    `repeats` of its own, and `shuffles` of its categories' order.
    """
    from goldcheck.flows.local import as_flow, prefect_server
    from goldcheck.report.progress_bar import ProgressBar
    from goldcheck.tuning.candidates import candidates

    settings = load(study)
    protocols = candidates(settings, models, batch_sizes, repeats, shuffles)
    with ProgressBar(visible=progress) as bar, prefect_server() as server:
        from goldcheck.flows.study import run_trials
        from goldcheck.tuning.trials import start_trials

        with start_trials(settings, protocols, _pilot(sample, seed)) as (trials, _):
            bar.announce("Starting Prefect")
            return as_flow(f"{settings.name}: tune", lambda: run_trials(trials, bar.watch), server)


def dry_tune(
    study: File, *, sample: int | None = None, seed: int | None = None, **protocols: Any
) -> dict[str, "Estimate"]:
    """What `tune` would send under each protocol, given the same arguments."""
    from goldcheck.tuning.candidates import candidates
    from goldcheck.tuning.trials import start_trials

    tried = candidates(settings := load(study), **protocols)
    with start_trials(settings, tried, _pilot(sample, seed), preview=True) as (_, plans):
        return {c.name: plan.estimate for c, plan in zip(tried, plans, strict=True)}


def serve(
    study: File,
    cron: str | None = None,
    *,
    timezone: str | None = None,
    port: int = 4200,
    ready: Callable[[dict[str, str | None]], None] = print,
) -> None:
    """Run the study on a schedule and from the Prefect UI, until Ctrl-C.

    `timezone` defaults to this machine's. `port` is for the server that starts if none is
    configured. `ready` is told the schedule, the UI's address and the files for signing in.
    """
    from tzlocal import get_localzone_name

    from goldcheck.coding.job import check_unattended
    from goldcheck.flows import serving

    settings, zone = load(study), timezone or get_localzone_name() or "UTC"
    check_unattended(settings)
    about = {"study": settings.name, "cron": cron, "timezone": zone}
    serving.serve(settings, cron, zone, port, lambda access: ready(about | access))


def _pilot(sample: int | None, seed: int | None) -> "Pilot | None":
    from goldcheck.coding.selection import Pilot

    if sample is None and seed is not None:
        raise InputError("--seed chooses the units of a pilot, so it needs --sample.")
    return None if sample is None else Pilot(sample, seed)


def _execute(
    file: File, yes: Agreement, progress: bool, part: Callable[[], "Rerun | Pilot | None"]
) -> "Results":
    """`part` is a function so that its imports overlap with the server's start."""
    from goldcheck.flows.local import as_flow, prefect_server
    from goldcheck.report.progress_bar import ProgressBar

    study = load(file)
    with ProgressBar(visible=progress) as bar, prefect_server() as server:
        from goldcheck.coding.job import start_job
        from goldcheck.flows.study import run_job

        def confirm(question: str) -> bool:
            with bar.paused():
                return yes(question) if callable(yes) else yes

        with start_job(study, confirm, part()) as job:
            bar.announce("Starting Prefect")
            return as_flow(job.title, lambda: run_job(job, bar.watch), server)
