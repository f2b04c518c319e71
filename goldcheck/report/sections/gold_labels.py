"""What the report says of the gold labels: how they were sampled, and how their coders agreed."""

from goldcheck.report.numbers import Cells, Record, decimal, interval, joined, percent
from goldcheck.stats.result import counted, level

MOST_STRATA = 100
SAMPLES = {
    frozenset({"file"}): "declared to be a random sample",
    frozenset({"draw"}): "a random sample drawn by goldcheck",
    frozenset({"file", "draw"}): (
        "in part declared to be a random sample, and in part drawn at random by goldcheck"
    ),
}


def is_random(results: Record) -> bool:
    return bool(results["gold"]["sample"] == "random")


def sampling(results: Record) -> str:
    """Completes "The gold units are"."""
    if not is_random(results):
        return "not a random sample of the corpus"
    strata = results["gold"]["strata"]
    phrase = SAMPLES[frozenset("file" if row["kind"] == "file" else "draw" for row in strata)]
    if by := stratified_by(results):
        phrase += f", stratified by the model's label for {joined(by)}"
    if (rounds := len({row["audit"] for row in strata})) > 1:
        phrase += f", in {rounds:,} rounds, each from units that no earlier one covered"
    return phrase


def stratified_by(results: Record) -> list[str]:
    """The variables whose model labels made strata."""
    return [
        name
        for name in results["protocol"]["codebook"]["variables"]
        if any(row["label"].startswith(f"{name}=") for row in results["gold"]["strata"])
    ]


def strata_cells(gold: Record) -> Cells:
    rows = [
        [
            _stratum_name(row["label"]),
            f"{row['audit']} ({'gold file' if row['kind'] == 'file' else 'drawn'})",
            *(f"{row[key]:,}" for key in ("units", "drawn", "test")),
            percent(row["test"] / row["units"] if row["units"] else None),
        ]
        for row in gold["strata"][:MOST_STRATA]
    ]
    return Cells(["Stratum", "Audit", "Units", "Drawn", "Test units", "Test rate"], rows)


def coder_agreement(gold: Record) -> list[str]:
    return [_alpha(name, result) for name, result in gold["alpha"].items()]


def unfinished(gold: Record) -> list[str]:
    """What the gold labels still lack."""
    gaps = {
        "n_awaited": "a label is still awaited for {}",
        "n_unsettled": "the coders' disagreement on {} is unsettled",
    }
    return [gap.format(counted(gold[key], "unit")) for key, gap in gaps.items() if gold[key]]


def _stratum_name(label: str) -> str:
    return f"{label}(no answer)" if label.endswith("=") else label or "All units"


def _alpha(name: str, result: Record) -> str:
    subject = (
        f"Krippendorff's alpha ({result['level']}) for {name}, among "
        f"{counted(result['n_coders'], 'coder')} on {counted(result['n_units'], 'unit')},"
    )
    if result["alpha"] is None:
        return f"{subject} is undefined. {result['reason']}"
    limits = f" ({level(result['conf'])} bootstrap interval {interval(result, 'decimal')})"
    wide = result["ci_lo"] != result["ci_hi"]
    return f"{subject} is {decimal(result['alpha'])}{limits if wide else ''}."
