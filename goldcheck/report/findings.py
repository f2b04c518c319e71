"""What the results say, in plain sentences. The report and the terminal both show these."""

from collections.abc import Iterator

from goldcheck.report.numbers import Record, error_points, interval, percent, score
from goldcheck.stats.result import counted, level
from goldcheck.stats.shares import ROUNDING

CATEGORIES_NAMED = 3
PROVENANCE = {
    "AI-generated": "The labels are AI-generated, by {model}.",
    "simulated": "The labels are simulated, by {model}.",
    "imported": "The labels are imported from the corpus file.",
}


def provenance(results: Record) -> str | None:
    """Where the labels came from. None when there are no labels."""
    source, protocol = results["run"]["source"], results["protocol"]
    if source is None:
        return None
    return PROVENANCE[source].format(model=protocol["model"]) + f" Protocol {protocol['hash']:.8}."


def coverage(run: Record) -> str:
    sentence = (
        f"{counted(run['units'], 'unit')}: {run['answered']:,} answered, "
        f"{run['no_answer']:,} with no answer, {run['excluded']:,} excluded."
    )
    return (
        f"{sentence} {counted(run['blank'], 'blank text')} skipped." if run["blank"] else sentence
    )


def findings(results: Record) -> dict[str, list[str]]:
    """The findings for each variable that has any, in the codebook's order."""
    names = [n for n in results["protocol"]["codebook"]["variables"] if stands_alone(results, n)]
    return {name: found for name in names if (found := list(_findings(results, name)))}


def stands_alone(results: Record, name: str) -> bool:
    """A scale's items get a row each in its section, unless one has a baseline to be judged by."""
    return name not in results["study"]["scale"] or bool(
        results["comparison"].get(name, {}).get("baseline")
    )


def change(row: Record) -> float | None:
    """How far the correction moves a share."""
    corrected, naive = row["share_corrected"], row["share_naive"]
    return None if corrected is None or naive is None else float(corrected - naive)


def misses(row: Record) -> bool:
    """Whether the model's own share lies outside the interval of the corrected one."""
    if row["ci_lo"] is None or row["ci_hi"] is None:
        return False
    return not row["ci_lo"] - ROUNDING <= row["share_naive"] <= row["ci_hi"] + ROUNDING


def leading(rows: list[Record], limit: int) -> list[Record]:
    """The largest corrections first; without a correction, the largest shares."""

    def size(row: Record) -> float:
        # Rounded, so that equal sizes keep the codebook's order.
        return round(
            abs((change(row) if "share_corrected" in row else row["share_naive"]) or 0), 12
        )

    return sorted(rows, key=size, reverse=True)[:limit]


def share_rows(results: Record, name: str) -> list[Record]:
    """A variable's shares: corrected where there is an audit, else the model's own."""
    correction = results["correction"].get(name)
    rows: list[Record] = correction["table"] if correction else results["shares"].get(name, [])
    return rows


def is_census(correction: Record) -> bool:
    return bool(correction["n_audit"] == correction["n_corpus"])


def _findings(results: Record, name: str) -> Iterator[str]:
    if correction := results["correction"].get(name):
        yield from _corrections(correction)
    elif shares := results["shares"].get(name):
        yield _uncorrected(shares)
    if comparison := results["comparison"].get(name):
        yield from _agreement(comparison, results["gold"]["sample"])
    grid = results["lambda_grid"].get(name)
    if grid and grid["best_lambda"] is not None:
        yield _lambda(grid)


def _uncorrected(shares: list[Record]) -> str:
    listed = ", ".join(
        f"“{row['category']}” to {percent(row['share_naive'])}"
        for row in leading(shares, CATEGORIES_NAMED)
    )
    labelled = counted(sum(row["n"] for row in shares), "unit")
    return f"Of the {labelled} it labelled, the model gives {listed}. These shares are uncorrected."


def _corrections(correction: Record) -> Iterator[str]:
    rows = correction["table"]
    if len(rows) == 2:  # each share is the other's mirror, so there is one finding
        rows = [max(rows, key=lambda row: (row["category"] == "yes", row["share_naive"]))]
    first, *others = leading(rows, CATEGORIES_NAMED)
    others = [row for row in others if abs(change(row) or 0) > ROUNDING]
    census, audit = is_census(correction), f"{correction['n_audit']:,}"
    moved = abs(change(first) or 0) > ROUNDING
    opening = "The largest correction: the" if len(rows) > 1 and moved else "The"
    sentence = (
        f"{opening} model gives “{first['category']}” to {percent(first['share_naive'])} of the "
        f"{counted(correction['n_corpus'], 'unit')} it labelled. "
    )
    if census:
        sentence += f"Gold covers them all, and its share is {percent(first['share_corrected'])}."
    else:
        sentence += (
            f"Corrected with an audit of {audit}, the share is {percent(first['share_corrected'])} "
            f"({level(correction['conf'])} interval {interval(first)})."
        )
    if others:
        listed = ", and ".join(
            f"“{row['category']}” moves from {percent(row['share_naive'])} to "
            f"{percent(row['share_corrected'])}"
            for row in others
        )
        sentence += f" Next, {listed}."
    yield sentence
    if not census:
        yield _bias(rows, correction["conf"])


def _bias(rows: list[Record], conf: float) -> str:
    missed = leading([row for row in rows if misses(row)], len(rows))
    if not missed:
        where = "the interval" if len(rows) == 1 else "the interval for every category"
        return (
            f"The model's own share lies inside {where}. The audit shows no clear bias, "
            "but cannot rule out one that fits in the interval."
        )
    named: dict[str, list[str]] = {}
    for row in missed[:CATEGORIES_NAMED]:
        error = "overcounts" if row["share_naive"] > row["share_corrected"] else "undercounts"
        named.setdefault(error, []).append(f"“{row['category']}”")
    listed = ", and ".join(f"{error} {' and '.join(names)}" for error, names in named.items())
    if len(rows) == 1:
        return f"The model's own share lies outside the interval: evidence of bias. It {listed}."
    chance = len(rows) * (1 - conf)
    caution = (
        f"about {chance:.0f} of {len(rows)} intervals would miss by chance"
        if chance >= 1
        else f"each interval misses about {level(round(1 - conf, 9))} of the time"
    )
    return (
        f"The model's own share lies outside the interval for {len(missed)} of {len(rows)} "
        f"categories, which suggests bias there: it {listed}"
        f"{', among others' if len(missed) > CATEGORIES_NAMED else ''}. "
        f"Even with no bias, {caution}, so a narrow miss is weak evidence."
    )


def _agreement(comparison: Record, sample: str) -> Iterator[str]:
    if notice := comparison["partial_notice"]:
        yield notice
    model, baseline = comparison["model"], comparison["baseline"]
    sentence = (
        f"On {counted(comparison['excerpts_scored'], 'test unit')}, the model's agreement with "
        f"gold is {score(model['agreement'])} and its kappa is {score(model['kappa'], 'decimal')}."
    )
    if baseline:
        sentence += (
            f" The baseline's are {score(baseline['agreement'])} and "
            f"{score(baseline['kappa'], 'decimal')}."
        )
    if sample == "other":
        sentence += " These units are not a random sample, so the corpus may score differently."
    yield sentence
    if comparison["verdict"]:
        yield comparison["verdict"]


def _lambda(grid: Record) -> str:
    error = {row["lam"]: row["rmse"] for row in grid["overall"]}
    best = grid["best_lambda"]
    sentence = (
        f"In simulated audits like this one, a share's typical error is {error_points(error[0])} "
        f"points from the audit alone (λ = 0) and {error_points(error[1])} with the correction "
        f"used here (λ = 1). It is lowest at λ = {best:g}"
    )
    sentence += "." if best in (0, 1) else f" ({error_points(error[best])})."
    if error[1] > error[0]:
        sentence += " At λ = 1, the model's labels show no gain over the audit alone."
    return sentence
