"""What the results say, in plain sentences. The report and the terminal both show these."""

from collections.abc import Iterator

from goldcheck.report.numbers import Record, error_points, interval, percent, score
from goldcheck.report.sections.by_group import group_views
from goldcheck.report.sections.side_by_side import headline, is_census, is_pilot, scope, worth
from goldcheck.stats.result import counted, level
from goldcheck.stats.shares.simple import ROUNDING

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


def _findings(results: Record, name: str) -> Iterator[str]:
    if correction := results["correction"].get(name):
        yield from _corrections(correction, scope(results, correction))
        if correction["n_unaudited"]:
            yield _unaudited(correction)
    elif shares := results["shares"].get(name):
        yield _uncorrected(shares, "the pilot's" if is_pilot(results) else "the")
    yield from filter(None, (view.finding() for view in group_views(results, name)))
    if comparison := results["comparison"].get(name):
        yield from _agreement(comparison, results["gold"]["sample"])
    grid = results["lambda_grid"].get(name)
    if grid and grid["best_lambda"] is not None:
        yield _lambda(grid, bool(correction) and correction["estimator"] == "difference")


def _largest(shares: list[Record]) -> str:
    return ", ".join(
        f"“{row['category']}” to {percent(row['share_naive'])}"
        for row in leading(shares, CATEGORIES_NAMED)
        if row["n"]
    )


def _uncorrected(shares: list[Record], owner: str) -> str:
    labelled = counted(sum(row["n"] for row in shares), "labelled unit")
    return (
        f"Of {owner} {labelled}, the model gives {_largest(shares)}. These shares are uncorrected."
    )


def _unaudited(correction: Record) -> str:
    sentence = (
        f"No audit speaks for {counted(correction['n_unaudited'], 'other unit')} yet, and no "
        "corrected share includes them."
    )
    if listed := _largest(correction["unaudited"]):
        sentence += f" Uncorrected, the model gives {listed} of those it labelled."
    return sentence


def _corrections(correction: Record, units: str) -> Iterator[str]:
    rows = correction["table"]
    if len(rows) == 2:  # each share is the other's mirror, so there is one finding
        rows = [max(rows, key=lambda row: (row["category"] == "yes", row["share_naive"]))]
    first, *others = leading(rows, CATEGORIES_NAMED)
    others = [row for row in others if abs(change(row) or 0) > ROUNDING]
    census, audit = is_census(correction), f"{correction['n_audit']:,}"
    moved = abs(change(first) or 0) > ROUNDING
    opening = "The largest correction: the" if len(rows) > 1 and moved else "The"
    naive = percent(first["share_naive"])
    sentence = f"{opening} model gives “{first['category']}” to {naive} of {units}. "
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
        yield " ".join(filter(None, [headline(correction), worth(correction)]))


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
    units = counted(comparison["excerpts_scored"], "test unit")
    sentence = (
        f"On {units}{', weighted by the sampling design' if comparison['weighted'] else ''}, "
        "the model's agreement with "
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


def _lambda(grid: Record, is_headline: bool) -> str:
    error = {row["lam"]: row["rmse"] for row in grid["overall"]}
    best = grid["best_lambda"]
    sentence = (
        f"In simulated audits like this one, a share's typical error is {error_points(error[0])} "
        f"points from the audit alone (λ = 0) and {error_points(error[1])} with the "
        f"{'correction used here' if is_headline else 'difference estimator'} (λ = 1). "
        f"It is lowest at λ = {best:g}"
    )
    sentence += "." if best in (0, 1) else f" ({error_points(error[best])})."
    if error[1] > error[0]:
        sentence += " At λ = 1, the model's labels show no gain over the audit alone."
    return sentence
