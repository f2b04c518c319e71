"""What a run must not do unasked: pay for texts again, strand gold labels, or lose a corpus."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing import gate
from goldcheck.auditing.inputs import Inputs
from goldcheck.corpus.progress import Progress
from goldcheck.db import labels as label_store
from goldcheck.db import runs
from goldcheck.db.database import Row
from goldcheck.db.units import list_ingests

# "Many" is over a tenth, and over these counts.
FEW_TEXTS, FEW_GOLD_UNITS, FEW_WITHDRAWN = 20, 5, 2
MOST_COPIES = 4


def objections(
    connection: Connection,
    inputs: Inputs,
    locked: runs.LockedProtocol,
    progress: Progress,
    pending: pd.DataFrame,
) -> Iterator[str]:
    """A sentence for each. The last run of the corpus shows what the user has agreed to."""
    history = runs.corpus_runs(connection)
    if len(pending):
        yield from _new_protocol(connection, history, locked)
    agreed = history[-1]["ingest_id"] if history else 0
    before, *since = (i for i in list_ingests(connection) if i["id"] >= agreed)
    if not since:
        return
    yield from _withdrawal(before, since)
    if history:
        if locked.protocol.source == "AI-generated":
            yield from _edits(connection, locked, pending, len(progress.units))
        yield from _copies(progress, pending.index[pending["ingest_id"] > agreed])
        yield from _stranded_gold(
            connection, history[-1]["gold_version_id"], inputs.gold_version_id
        )


def _are_many(n: float, among: int, few: int) -> bool:
    return n > max(among / 10, few)


def _new_protocol(
    connection: Connection, history: list[Row], locked: runs.LockedProtocol
) -> Iterator[str]:
    for run in reversed(history):
        if run["protocol_id"] == locked.id:
            return
        if label_store.has_scorable(connection, run["protocol_id"]):
            replaced = runs.get_protocol(connection, run["protocol_id"])
            yield (
                f"The protocol has changed from {replaced.label} to {locked.label}, and labels of "
                "two protocols never mix."
            )
            return


def _withdrawal(before: Row, since: list[Row]) -> Iterator[str]:
    """Units that left and came back do not count."""
    n_new, n_now = sum(ingest["n_new"] for ingest in since), since[-1]["n_units"]
    if _are_many(n_gone := before["n_units"] + n_new - n_now, before["n_units"], FEW_WITHDRAWN):
        cause = "Check that no file is cut short or missing."
        if n_new > n_gone / 2:
            cause = f"{n_new:,} are new, and may be the same ones with other ids or small edits."
        yield (
            f"The corpus had {before['n_units']:,} units, and {n_gone:,} have left it, so the "
            f"results would be of {n_now:,}. {cause}"
        )


def _edits(
    connection: Connection, locked: runs.LockedProtocol, pending: pd.DataFrame, n_units: int
) -> Iterator[str]:
    if not _are_many(len(pending), n_units, FEW_TEXTS):
        return
    again = int(pending.index.isin(label_store.scorable_units(connection, locked.id)).sum())
    if _are_many(again, n_units, FEW_TEXTS):
        where = " or in ".join(["their text", *locked.protocol.input_columns])
        yield f"{again:,} coded units have changed in {where}, and would be paid for again."


def _copies(progress: Progress, arrived: pd.Index) -> Iterator[str]:
    if len(arrived) <= FEW_TEXTS:
        return
    hashes = progress.units["input_hash"]
    coded = hashes[~progress.excluded]
    # Short answers repeat by nature, at a rate that Good and Turing's estimate gives.
    n_copies = int(hashes[arrived].isin(coded).sum())
    if not _are_many(
        n_copies - len(arrived) * coded.duplicated(keep=False).mean(), len(arrived), FEW_TEXTS
    ):
        # But only a copy repeats rare texts in the same order.
        rare = hashes[progress.units["position"].sort_values().index]
        rare = rare[rare.map(rare.value_counts()).between(2, MOST_COPIES)]
        pairs = pd.DataFrame({"text": rare, "before": np.roll(rare, 1)}).query("text != before")
        n_copies = int(pairs.index[pairs.duplicated()].isin(arrived).sum())
        if n_copies <= FEW_TEXTS:
            return
    yield (
        f"About {n_copies:,} of the {len(arrived):,} new units repeat other texts, and would count "
        "twice in the shares. Check the corpus for a copy of a file."
    )


def _stranded_gold(connection: Connection, then: int | None, now: int | None) -> Iterator[str]:
    if then and now:
        before, after = (gate.describe_version(connection, version) for version in (then, now))
        n_lost = sum(after[count] - before[count] for count in ("n_stale", "n_withdrawn"))
        if _are_many(n_lost, n_gold := before["n_dev"] + before["n_test"], FEW_GOLD_UNITS):
            yield (
                f"{n_lost:,} of the {n_gold:,} units with gold labels have been edited or have "
                "left, so their labels would go unused."
            )
