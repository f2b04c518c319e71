"""Looking into a study from Python, and taking its data out."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from goldcheck.api import File, load

if TYPE_CHECKING:
    import pandas as pd

    from goldcheck.exports.verify import Verification


def status(study: File) -> dict[str, Any]:
    """The runs over time, with their units, failures and cost."""
    from goldcheck.exports.status import study_status

    return study_status(load(study))


def calls(
    study: File,
    *,
    run: int | None = None,
    outcome: str | None = None,
    reason: str | None = None,
    review: str | None = None,
    unit: str | None = None,
) -> "pd.DataFrame":
    """The calls that match, with their prompts and raw output."""
    import pandas as pd

    from goldcheck.db.database import open_database
    from goldcheck.exports.calls import list_calls

    equal = {"run_id": run, "outcome": outcome, "reason": reason, "review": review, "unit": unit}
    with open_database(load(study)) as db, db.read() as connection:
        return pd.DataFrame(list_calls(connection, equal, whole=True))


def review(
    study: File,
    call: str,
    decision: str,
    *,
    labels: Mapping[str, str] | None = None,
    variable: str | None = None,
    reviewer: str | None = None,
    note: str | None = None,
) -> dict[str, Any]:
    """Accept, correct or reject a call. `labels` maps units' ids to their right labels.

    A correction stands beside the model's label, and changes no score.
    """
    from goldcheck.exports.calls import review_call

    return review_call(load(study), call, decision, labels or {}, variable, reviewer, note)


def export(study: File, out: File | None = None, *, gold: bool = False) -> "pd.DataFrame":
    """The corpus with the last run's labels. `out` is a .csv, .xlsx or .parquet file to write.

    `gold` adds the test labels and their inclusion probabilities, which the ledger records.
    """
    from goldcheck.exports.labels import export_labels

    return export_labels(load(study), None if out is None else Path(out), gold=gold)


def bundle(study: File, out: File | None = None, *, texts: bool = False) -> dict[str, Any]:
    """Write a replication archive of the last run. Returns its `path` and its `seal`."""
    from goldcheck.exports.bundle import write_bundle

    return write_bundle(load(study), None if out is None else Path(out), texts=texts)


def verify(bundle: File) -> "Verification":
    """Check a bundle's files and ledger, and compute its numbers again."""
    from goldcheck.exports.verify import verify_bundle

    return verify_bundle(Path(bundle))
