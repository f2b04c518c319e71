"""A paragraph for a paper's methods section. It says only what the results record."""

from collections.abc import Iterator

from goldcheck.report.numbers import Record, joined, setting
from goldcheck.report.sections import gold_labels as audit
from goldcheck.report.sections.by_group import grouping_name
from goldcheck.report.sections.side_by_side import is_census, is_pilot, scope
from goldcheck.stats.result import counted, level

ESTIMATORS = {
    "difference": "the difference estimator (prediction-powered inference for a proportion)",
    "tuned": (
        "the tuned estimator, which post-stratifies the audit on the model's label and is the "
        "difference estimator for a category with too few audited units to tune on"
    ),
}


def methods_paragraph(results: Record) -> str | None:
    """None when nothing was scorable."""
    if results["run"]["source"] is None:
        return None
    parts = (_labels, _preparation, _outcomes, _gold, _shares, _groups, _comparison, _scale)
    sentences = [sentence for part in parts for sentence in part(results)]
    version, seed = results["run"]["version"], results["study"]["seed"]
    return " ".join([*sentences, f"The analysis used goldcheck {version}, with seed {seed}."])


def masked_names(mask: Record) -> str:
    """What a mask replaces."""
    listed = [counted(len(mask["names"]), "listed name")] if mask["names"] else []
    return joined([*listed, *(f"each unit's own “{column}”" for column in mask["columns"])])


def _labels(results: Record) -> Iterator[str]:
    run, protocol = results["run"], results["protocol"]
    variables = protocol["codebook"]["variables"]
    asked = joined([f"{name} ({len(v['categories'])} categories)" for name, v in variables.items()])
    units = counted(run["units"], "unit")
    if is_pilot(results):
        units = f"a random pilot sample of {units}"
    if results["study"]["synthetic"]:
        yield "The texts and gold labels are synthetic."
    yield f"The study covers {units} and {counted(len(variables), 'variable')}: {asked}."
    if results["comparison"] and not audit.is_random(results) and run["source"] != "imported":
        yield "That count includes any gold texts from outside the corpus, which enter no share."
    model, locked = protocol["model"], f"protocol {protocol['hash']:.12}"
    if run["source"] == "imported":
        maker = "" if model == "imported labels" else f", attributed to {model},"
        yield (
            f"The model's labels{maker} were made elsewhere and imported {_dates(results)} "
            f"({locked}); the instructions and settings behind them are not on record."
        )
    elif run["source"] == "simulated":
        yield (
            f"The labels were simulated {_dates(results)} and come from no real model "
            f"({locked}; {setting(protocol['simulation'])})."
        )
    else:
        yield (
            f"The labels are AI-generated, by {model} through {_service(protocol)}, "
            f"{_dates(results)}, under a locked codebook and prompt ({locked})."
        )
        if served := [version["model"] for version in run["served_models"]]:
            yield f"The server reported the model's version as {joined(served)}."
        yield (
            f"Units were sent in seeded random order, up to {protocol['batch_size']} in a request, "
            f"with the settings {setting(protocol['parameters'])}."
        )


def _service(protocol: Record) -> str:
    kind = "an Anthropic" if protocol["provider"] == "anthropic" else "an OpenAI"
    known = protocol["service"] != "other"
    return f"the {protocol['service']} API" if known else f"{kind}-compatible server"


def _dates(results: Record) -> str:
    """Of the runs that had something to label under this protocol."""
    ledger, protocol = results["ledger"], results["protocol"]
    coding = {
        entry["run_id"]
        for entry in ledger
        if entry["event"] == "run_started"
        and entry["details"].get("protocol") == protocol["hash"]
        and entry["details"].get("to_send")
        and entry["run_id"] <= results["run"]["id"]
    }
    days = [
        entry["at"][:10]
        for entry in ledger
        if entry["run_id"] in coding and entry["event"] in ("run_started", "run_finished")
    ] or [protocol["locked_at"][:10], results["run"]["started_at"][:10]]
    first, last = min(days), max(days)
    return f"on {first}" if first == last else f"between {first} and {last}"


def _preparation(results: Record) -> Iterator[str]:
    run, protocol = results["run"], results["protocol"]
    if mask := protocol["mask"]:
        yield (
            f"Before sending, the placeholder “{mask['placeholder']}” replaced "
            f"{masked_names(mask)}, which changed {counted(run['masked'], 'unit')}."
        )
    if words := protocol["max_words"]:
        cut = counted(run["cut"], "unit")
        yield f"Texts were cut after {counted(words, 'word')}, which shortened {cut}."


def _outcomes(results: Record) -> Iterator[str]:
    run = results["run"]
    fates = {
        "answered": "got an answer",
        "no_answer": "got no usable answer",
        "excluded": "could not be coded",
    }
    if run["answered"] == run["units"]:
        yield "Every unit got an answer."
    else:
        listed = joined([f"{run[key]:,} {fate}" for key, fate in fates.items() if run[key]])
        yield f"Of the units, {listed}."
    if run["blank"] and not is_pilot(results):
        yield f"The counts leave out {counted(run['blank'], 'blank text')}."
    if not run["complete"]:
        yield "The run is partial."


def _gold(results: Record) -> Iterator[str]:
    if not (gold := results["gold"]):
        yield "There are no gold labels."
        return
    by = f"by {gold['labelled_by'].rstrip('.')}" if gold["labelled_by"] else "by [say who]"
    yield f"Gold labels were made {by}, for units that are {audit.sampling(results)}."
    yield (
        f"They cover {counted(gold['n_test'], 'test unit')}, the only ones used for estimates, "
        f"and {counted(gold['n_dev'], 'development unit')}."
    )
    if is_pilot(results):
        yield "Only the test units that fell in the pilot were used."
    if gold["n_undrawn"]:
        yield f"Outside the random sample, {counted(gold['n_undrawn'], 'test unit')} went unused."
    yield from audit.coder_agreement(gold) or ["No agreement between coders is on record."]
    if gaps := audit.unfinished(gold):
        yield f"The audit is unfinished: {joined(gaps)}."
    if gold["status"] == "draft":
        yield "The gold labels are a draft, not yet reviewed."
    if who := gold["not_independent_of"]:
        yield f"The gold labels are not declared independent of the {' or the '.join(who)}."


def _shares(results: Record) -> Iterator[str]:
    corrections = results["correction"]
    if naive := [name for name in results["shares"] if name not in corrections]:
        yield f"The shares of {joined(naive)} are the model's own, and are not corrected."
    if not corrections:
        return
    first = next(iter(corrections.values()))
    yield (
        f"Shares were corrected with {ESTIMATORS[first['estimator']]}, and have "
        f"{level(first['conf'])} {first['interval']} intervals with a finite-population correction."
    )
    alike: dict[str, list[str]] = {}
    for name, correction in corrections.items():
        alike.setdefault(_basis(results, correction), []).append(name)
    yield from (f"Those of {joined(names)} {basis}." for basis, names in alike.items())


def _basis(results: Record, correction: Record) -> str:
    audited = counted(correction["n_audit"], "audited unit")
    if is_census(correction):
        audited = "gold labels for them all"
    elif correction["n_strata"] > 1:
        audited += f" in {correction['n_strata']:,} strata, weighted by their sampling rates"
    basis = f"describe {scope(results, correction)}, and rest on {audited}"
    if left := correction["n_unaudited"]:
        basis += f"; they leave out {counted(left, 'unit')} that no audit speaks for"
    return basis


def _groups(results: Record) -> Iterator[str]:
    found = [
        result
        for name, groupings in results["groups"].items()
        for result in groupings.values()
        if name in results["correction"] and any(row["n_audit"] for row in result["table"])
    ]
    if compared := list(dict.fromkeys(grouping_name(r) for r in found if r["differences"])):
        yield (
            f"Shares by {' and by '.join(compared)} were corrected within each group that had "
            "enough audited units; the intervals of their differences combine the two groups' "
            "limits (MOVER), and are not adjusted for multiple comparisons."
        )


def _comparison(results: Record) -> Iterator[str]:
    comparisons = results["comparison"]
    if not comparisons:
        return
    first = next(iter(comparisons.values()))
    weighted = [name for name, result in comparisons.items() if result["weighted"]]
    kind = "score" if weighted else "Wilson"
    yield (
        f"The model was scored against gold by agreement ({level(first['conf'])} {kind} interval), "
        f"Cohen's kappa (percentile bootstrap, {counted(first['resamples'], 'resample')}) and "
        "macro-F1, with no answer counted as wrong."
    )
    if weighted:
        yield f"The scores for {joined(weighted)} are weighted by the sampling design."
    for name, result in comparisons.items():
        if result["baseline"]:
            yield _baseline(name, result, results["baseline"])
    if lost := {unit for result in comparisons.values() for unit in result["excluded_ids"]}:
        yield f"The scores leave out {counted(len(lost), 'test unit')} that could not be coded."


def _baseline(name: str, result: Record, baseline: Record) -> str:
    if baseline["kind"] == "keywords":
        rival = f"a dictionary of {counted(baseline['n_keywords'], 'keyword')}"
    else:
        rival = f"the labels in the column “{baseline['column']}”"
    test = "a weighted McNemar test" if result["weighted"] else f"{result['test']} test"
    return (
        f"For {name}, it was compared with {rival} on the same "
        f"{counted(result['excerpts_scored'], 'unit')}"
    ) + (f", by {test}." if result["complete"] else "; no verdict was drawn.")


def _scale(results: Record) -> Iterator[str]:
    items, calibration = results["study"]["scale"], results["calibration"]
    if not calibration:
        yield from ["The scale was not calibrated."] if items else []
        return
    fit = calibration["fit"]
    sentence = (
        f"The scale's {counted(len(items), 'item')} were calibrated under a "
        f"{fit['model'].upper()} model by marginal maximum likelihood, on the gold answers for "
        f"{counted(fit['n_observed'], 'test unit')}"
    )
    if calibration["best_lambda"] and fit["n_generated"]:
        yield (
            f"{sentence} and the model's answers for those and {fit['n_generated']:,} more, with "
            f"the mixed-subjects estimator at the weight that minimised ability risk "
            f"(λ = {calibration['best_lambda']:.3g})."
        )
    else:
        yield f"{sentence} alone (λ = 0)."
