"""A study's runs over time. Reads no unit or label, so it is quick on any corpus."""

from collections.abc import Iterator
from typing import Any

from goldcheck.db import locks, runs
from goldcheck.db.database import database_exists, open_database
from goldcheck.db.runs import drift_warning, served_models
from goldcheck.labellers.outcomes import UNUSABLE, Reason
from goldcheck.study.settings import Study

COUNTS = ("units", "answered", "no_answer", "excluded", "failures")
SHOWN = ("id", "kind", "status", "started_at", "finished_at", "protocol", "stopped", "stop_message")


def study_status(study: Study) -> dict[str, Any]:
    history, served = [], []
    if database_exists(study):
        with open_database(study) as db, db.read() as connection:
            for run in runs.list_runs(connection):
                if run["status"] == "running" and not locks.is_held(db):
                    run["status"] = "crashed"
                counts = {name: (run["summary"] or {}).get(name) for name in COUNTS}
                usage = runs.usage_of(connection, run)
                history.append({name: run[name] for name in SHOWN} | counts | {"usage": usage})
            if whole := runs.corpus_runs(connection):
                served = served_models(connection, whole[-1]["protocol_id"])
    notes = [
        *_notes([run for run in history if run["kind"] in runs.WHOLE_CORPUS]),
        *filter(None, [drift_warning(served)]),
    ]
    return {"study": study.name, "runs": history, "served_models": served, "notes": notes}


def is_running(study: Study) -> bool:
    if not database_exists(study):
        return False
    with open_database(study) as db:
        return locks.is_held(db)


def ask_to_stop(study: Study, message: str) -> None:
    """A run that is sending sees this within a second, and winds down."""
    if is_running(study):
        with open_database(study) as db, db.write() as connection:
            for run in runs.list_runs(connection)[-1:]:
                if run["status"] == "running":
                    runs.record_stop(connection, run["id"], Reason.STOPPED, message)


def _notes(history: list[dict[str, Any]]) -> Iterator[str]:
    if not history:
        yield "This study has not been run yet on its whole corpus."
        return
    last = history[-1]
    if last["failures"]:
        reasons = ", ".join(f"{reason} {units:,}" for reason, units in last["failures"].items())
        yield f"Units without a label after run {last['id']}: {reasons}."
    if last["stop_message"]:
        yield f"Run {last['id']} stopped. {last['stop_message']}"
    if last["status"] in ("partial", "failed", "crashed") and last["stopped"] not in UNUSABLE:
        yield "`goldcheck rerun` sends what is missing."
