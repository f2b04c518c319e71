"""What the report, the terminal and the Markdown pages say about a scale."""

from collections.abc import Iterator

from goldcheck.report.numbers import UNDEFINED, Cells, Record, decimal, interval, percent, score
from goldcheck.report.sections.shares import share_rows
from goldcheck.report.sections.side_by_side import headline, scope
from goldcheck.stats.result import counted, level


def scale_findings(results: Record) -> list[str]:
    """Empty for a study without a scale, or without labels."""
    items, calibration = results["study"]["scale"], results["calibration"]
    if not items or results["run"]["source"] is None:
        return []
    if calibration is None:
        return [f"The scale's {counted(len(items), 'item')} are not calibrated."]
    fit = calibration["fit"]
    helped = f", with the model's for {fit['n_generated']:,} more" if fit["n_generated"] else ""
    return [
        f"The {counted(len(items), 'item')} are calibrated ({fit['model'].upper()}) on the gold "
        f"answers for {counted(fit['n_observed'], 'test unit')}{helped}.",
        *calibration["summary"],
        *calibration["notes"],
        "The ability scores in labels.csv (theta) apply these parameters to the model's answers, "
        "so each score keeps the model's errors. A score of −6 or 6 means off the scale.",
    ]


def parameter_cells(calibration: Record) -> Cells:
    """The calibrated parameters, beside those of each other fit that there is."""
    headers, table = ["Item", "Slope a (SE)", "Intercept d (SE)"], calibration["table"]
    rows = [
        [row["item"], *(f"{decimal(row[p])} ({decimal(row[f'se_{p}'])})" for p in "ad")]
        for row in table
    ]
    for fit, title in (("human", "Human-only a, d"), ("naive", "Naive a, d")):
        if f"a_{fit}" in table[0]:
            headers.append(title)
            for cells, row in zip(rows, table, strict=True):
                cells.append(", ".join(decimal(row[f"{p}_{fit}"]) for p in "ad"))
    return Cells(headers, rows)


def answer_cells(results: Record) -> Cells:
    """Each item's share of yes, and its agreement with gold. Empty columns are left out."""
    rows = [dict(_answer_row(results, item)) for item in results["study"]["scale"]]
    headers = list(dict.fromkeys(header for row in rows for header in row))
    return Cells(headers, [[row.get(header, UNDEFINED) for header in headers] for row in rows])


def answer_notes(results: Record) -> list[str]:
    """The caveats of the items' own analyses. One that holds for all items is said once."""
    items, concerned = results["study"]["scale"], dict[str, list[str]]()
    for item in items:
        partial = results["comparison"].get(item, {}).get("partial_notice")
        for note in filter(None, [partial, *_item_notes(results, item)]):
            concerned.setdefault(note, []).append(item)
    return [
        note if len(names) == len(items) else f"{', '.join(names)}: {note}"
        for note, names in concerned.items()
    ]


def _item_notes(results: Record, item: str) -> Iterator[str]:
    if correction := results["correction"].get(item):
        yield f"The shares are those of {scope(results, correction)}. {headline(correction)}"
        yield from correction["notes"]
    if results["comparison"].get(item, {}).get("weighted"):
        yield "Agreement and kappa are weighted by the sampling design."


def _answer_row(results: Record, item: str) -> Iterator[tuple[str, str]]:
    yield "Item", item
    for row in share_rows(results, item):
        if row["category"] == "yes":
            yield "Yes, naive", percent(row["share_naive"])
            if correction := results["correction"].get(item):
                yield "Corrected", percent(row["share_corrected"])
                yield f"{level(correction['conf'])} interval", interval(row)
    if comparison := results["comparison"].get(item):
        yield "Agreement", score(comparison["model"]["agreement"])
        yield "Kappa", score(comparison["model"]["kappa"], "decimal")
