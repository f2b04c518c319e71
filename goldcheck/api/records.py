"""Looking into a study from Python, and taking its data out."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from goldcheck.api.runs import StudyFile
    from goldcheck.exports.verify import Verification
    from goldcheck.study.settings import Study

File = str | PathLike[str]


def status(study: "StudyFile") -> dict[str, Any]:
    """The runs over time, with their units, failures and cost."""
    from goldcheck.exports.status import study_status

    return study_status(_load(study))


def calls(
    study: "StudyFile",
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
    with open_database(_load(study)) as db, db.read() as connection:
        return pd.DataFrame(list_calls(connection, equal, whole=True))


def review(
    study: "StudyFile",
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

    return review_call(_load(study), call, decision, labels or {}, variable, reviewer, note)


def export(study: "StudyFile", out: File | None = None, *, gold: bool = False) -> "pd.DataFrame":
    """The corpus with the last run's labels. `out` is a .csv, .xlsx or .parquet file to write.

    `gold` adds the test labels and their inclusion probabilities, which the ledger records.
    """
    from goldcheck.corpus.reading import refuse_as_output
    from goldcheck.exports.labels import labelled_corpus
    from goldcheck.tables.writing import write_table, writing

    settings = _load(study)
    table = labelled_corpus(settings, gold=gold)
    if out is not None:
        refuse_as_output(settings, Path(out))
        with writing(Path(out)) as draft:
            write_table(table, draft)
    return table


def bundle(study: "StudyFile", out: File | None = None, *, texts: bool = False) -> dict[str, Any]:
    """Write a replication archive of the last run. Returns its `path` and its `seal`."""
    from goldcheck.exports.bundle import write_bundle

    return write_bundle(_load(study), None if out is None else Path(out), texts=texts)


def verify(bundle: File) -> "Verification":
    """Check a bundle's files and ledger, and compute its numbers again."""
    from goldcheck.exports.verify import verify_bundle

    return verify_bundle(Path(bundle))


def _load(study: "StudyFile") -> "Study":
    from goldcheck.study.loading import load_study

    return load_study(study)
