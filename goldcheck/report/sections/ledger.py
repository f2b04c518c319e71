"""The ledger: how often the test labels were read, and what else was done."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from goldcheck.analysis.results import Results
from goldcheck.db.ledger import NEW_LOOK, RECOMPUTATION, Entry
from goldcheck.report.blocks import Paragraph, Table
from goldcheck.report.ledger_wording import describe_entry
from goldcheck.report.numbers import timestamp
from goldcheck.report.parts import Part
from goldcheck.report.text import Span, Text, with_code
from goldcheck.stats.result import counted

ENDS_SHOWN = 12
# A reviewer needs every one of these, however long the ledger is.
NEVER_ABRIDGED = {NEW_LOOK, "protocol_locked", "gold_stored"}


def section(results: Results) -> Iterator[Part]:
    events = Counter(entry["event"] for entry in results.ledger)
    looks = Span("bold", counted(events[NEW_LOOK], "new look"))
    rest = (
        f" and {counted(events[RECOMPUTATION], 'recomputation')}. A new look reads them with a new "
        "protocol, baseline or gold version, or for a new purpose; a recomputation repeats an "
        "earlier look."
    )
    if events[NEW_LOOK] > 1:
        rest += " Choices made after an earlier look can flatter the later scores."
    yield Paragraph(["The test labels have had ", looks, rest], "lead")
    titles = ["Entry", "Time (UTC)", "Run", "What happened"]
    yield Table(titles, list(_rows(results.ledger)), style="log", text_columns=(1, 3))
    last = results.ledger[-1]["hash"]
    chain = f"Each entry's hash covers the one before it. The last is `{last}`."
    yield Paragraph(with_code(chain), "muted")


def _rows(ledger: list[Entry]) -> Iterator[list[Text]]:
    """The entries to show, with a count in place of each stretch of routine ones."""
    ends = {entry["id"] for entry in (*ledger[:ENDS_SHOWN], *ledger[-ENDS_SHOWN:])}
    for shown, group in groupby(ledger, lambda e: e["id"] in ends or e["event"] in NEVER_ABRIDGED):
        entries = list(group)
        if shown or len(entries) == 1:
            yield from map(_row, entries)
        else:
            gap = Span("muted", f"{len(entries):,} routine entries are not shown. ")
            yield ["", "", "", [gap, Span("code", "goldcheck ledger"), " lists them all."]]


def _row(entry: Entry) -> list[Text]:
    cells = entry["id"], timestamp(entry["at"]), entry["run_id"] or "", describe_entry(entry)
    return [Span("bold", str(cell)) if entry["event"] == NEW_LOOK else str(cell) for cell in cells]
