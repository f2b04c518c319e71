"""A paragraph for a paper's methods section. It says only what the results record."""

from collections.abc import Iterator

from goldcheck.analysis.results import Results
from goldcheck.corpus.baseline import BaselineSummary
from goldcheck.report.blocks import Heading, Paragraph
from goldcheck.report.parts import Artifact, Part
from goldcheck.report.sections.by_group import group_views
from goldcheck.report.sections.gold_labels import coder_agreement, sampling
from goldcheck.report.sections.protocol import masked_names, settings
from goldcheck.report.sections.shares import dev_labels_used, is_census, scope
from goldcheck.report.text import joined
from goldcheck.stats import Comparison, Correction
from goldcheck.stats.result import counted, level

ESTIMATORS = {
    "assisted": (
        "the assisted estimator, a difference estimator on the predictions of a conditional logit "
        "that was cross-fitted on the audit"
    ),
    "difference": "the difference estimator (prediction-powered inference for a proportion)",
    "tuned": (
        "the tuned estimator, which post-stratifies the audit on the model's label and is the "
        "difference estimator for a category with too few audited units to tune on"
    ),
}


def section(results: Results) -> Iterator[Part]:
    if results.run.source:  # else nothing was scorable
        intro = "For a paper. It states what goldcheck recorded and what the study file declares."
        paragraph = Paragraph(methods_paragraph(results), "methods")
        yield from (Paragraph(intro, "intro"), paragraph)
        yield Artifact("methods", [Heading("Methods paragraph"), paragraph])


def methods_paragraph(results: Results) -> str:
    parts = (_units, _labels, _outcomes, _gold, _shares, _groups, _comparison, _scale)
    text = " ".join(sentence for part in parts for sentence in part(results))
    version, seed = results.run.version, results.study.seed
    return f"{text} The analysis used goldcheck {version}, with seed {seed}."


def _units(results: Results) -> Iterator[str]:
    run, gold, variables = results.run, results.gold, results.variables
    asked = joined([f"{name} ({len(v.choices)} categories)" for name, v in variables.items()])
    units = ("a random pilot sample of " if run.is_pilot else "") + counted(run.units, "unit")
    if results.study.synthetic:
        yield "The texts and gold labels are synthetic."
    yield f"The study covers {units} and {counted(len(variables), 'variable')}: {asked}."
    if results.comparison and gold and gold.sample != "random" and run.source != "imported":
        yield "That count includes any gold texts from outside the corpus, which enter no share."


def _labels(results: Results) -> Iterator[str]:
    run, protocol, dates = results.run, results.protocol.content, _dates(results)
    model, locked = protocol.model, f"protocol {results.protocol.hash:.12}"
    if run.source == "imported":
        maker = "" if model == "imported labels" else f", attributed to {model},"
        yield (
            f"The model's labels{maker} were made elsewhere and imported {dates} ({locked}); the "
            "instructions and settings behind them are not on record."
        )
    elif protocol.simulation:
        yield (
            f"The labels were simulated {dates} and come from no real model "
            f"({locked}; {settings(protocol.simulation)})."
        )
    else:
        kind = "an Anthropic" if protocol.provider == "anthropic" else "an OpenAI"
        known = protocol.service != "other"
        service = f"the {protocol.service} API" if known else f"{kind}-compatible server"
        yield (
            f"The labels are AI-generated, by {model} through {service}, {dates}, under a locked "
            f"codebook and prompt ({locked})."
        )
        if served := [version["model"] for version in run.served_models]:
            yield f"The server reported the model's version as {joined(served)}."
        yield (
            f"Units were sent in seeded random order, up to {protocol.batch_size} in a request, "
            f"with the settings {settings(protocol.parameters.items())}."
        )
    if mask := protocol.mask:
        yield (
            f"Before sending, the placeholder “{mask.placeholder}” replaced "
            f"{masked_names(mask)}, which changed {counted(run.masked, 'unit')}."
        )
    if words := protocol.max_words:
        cut = counted(run.cut, "unit")
        yield f"Texts were cut after {counted(words, 'word')}, which shortened {cut}."


def _dates(results: Results) -> str:
    """Of the runs that had something to label under this protocol."""
    coding = {
        entry["run_id"]
        for entry in results.ledger
        if entry["event"] == "run_started"
        and entry["details"].get("protocol") == results.protocol.hash
        and entry["details"].get("to_send")
        and entry["run_id"] <= results.run.id
    }
    days = [
        entry["at"][:10]
        for entry in results.ledger
        if entry["run_id"] in coding and entry["event"] in ("run_started", "run_finished")
    ] or [results.protocol.locked_at[:10], results.run.started_at[:10]]
    first, last = min(days), max(days)
    return f"on {first}" if first == last else f"between {first} and {last}"


def _outcomes(results: Results) -> Iterator[str]:
    run = results.run
    fates = {
        "got an answer": run.answered,
        "got no usable answer": run.no_answer,
        "could not be coded": run.excluded,
    }
    if run.answered == run.units:
        yield "Every unit got an answer."
    else:
        yield f"Of the units, {joined([f'{n:,} {fate}' for fate, n in fates.items() if n])}."
    if run.blank and not run.is_pilot:
        yield f"The counts leave out {counted(run.blank, 'blank text')}."
    if run.withdrawn:
        yield f"The counts leave out {counted(run.withdrawn, 'unit')} withdrawn from the corpus."
    if not run.complete:
        yield "The run is partial."


def _gold(results: Results) -> Iterator[str]:
    if not (gold := results.gold):
        yield "There are no gold labels."
        return
    by = gold.labelled_by.rstrip(".") if gold.labelled_by else "[say who]"
    yield f"Gold labels were made by {by}, for units that are {sampling(gold)}."
    yield (
        f"They cover {counted(gold.n_test, 'test unit')}, the only ones used for estimates, "
        f"and {counted(gold.n_dev, 'development unit')}."
    )
    if results.run.is_pilot:
        yield "Only the test units that fell in the pilot were used."
    if gold.n_undrawn:
        yield f"Outside the random sample, {counted(gold.n_undrawn, 'test unit')} went unused."
    yield from (list(coder_agreement(gold)) or ["No agreement between coders is on record."])
    gaps = {
        "a label is still awaited for {}": gold.n_awaited,
        "the coders' disagreement on {} is unsettled (decided by lot)": gold.n_unsettled,
    }
    if unfinished := joined([gap.format(counted(n, "unit")) for gap, n in gaps.items() if n]):
        yield f"The audit is unfinished: {unfinished}."
    if gold.status == "draft":
        yield "The gold labels are a draft, not yet reviewed."
    if who := gold.not_independent_of:
        yield f"The gold labels are not declared independent of the {' or the '.join(who)}."


def _shares(results: Results) -> Iterator[str]:
    corrections = results.correction
    if naive := [name for name in results.shares if name not in corrections]:
        yield f"The shares of {joined(naive)} are the model's own, and are not corrected."
    if not corrections:
        return
    first = next(iter(corrections.values()))
    yield (
        f"Shares were corrected with {ESTIMATORS[first.estimator]}, and have "
        f"{level(first.conf)} {first.interval} intervals with a finite-population correction."
    )
    yield from dev_labels_used(results)
    alike: dict[str, list[str]] = {}
    for name, correction in corrections.items():
        alike.setdefault(_basis(results, correction), []).append(name)
    yield from (f"Those of {joined(names)} {basis}." for basis, names in alike.items())


def _basis(results: Results, correction: Correction) -> str:
    audited = counted(correction.n_audit, "audited unit")
    if is_census(correction):
        audited = "gold labels for them all"
    elif correction.n_strata > 1:
        audited += f" in {correction.n_strata:,} strata, weighted by their sampling rates"
    basis = f"describe {scope(results, correction)}, and rest on {audited}"
    if left := correction.n_unaudited:
        basis += f"; they leave out {counted(left, 'unit')} that no audit speaks for"
    return basis


def _groups(results: Results) -> Iterator[str]:
    views = [view for name in results.correction for view in group_views(results, name)]
    if compared := dict.fromkeys(view.by for view in views if len(view.differences)):
        scope = "describe this corpus alone"
        if views[0].result.inference == "population":
            scope = "include the sampling variance of the corpus, its units taken as independent"
        yield (
            f"Shares by {' and by '.join(compared)} were corrected within each group that had "
            "enough audited units. The intervals of their differences combine the two groups' "
            f"limits (MOVER), and {scope}. A difference is called clear only if it survives "
            "Bonferroni's adjustment for all comparisons."
        )


def _comparison(results: Results) -> Iterator[str]:
    comparisons = results.comparison
    if not comparisons:
        return
    first = next(iter(comparisons.values()))
    weighted = [name for name, result in comparisons.items() if result.weighted]
    kind = "score" if weighted else "Wilson"
    yield (
        f"The model was scored against gold by agreement ({level(first.conf)} {kind} interval), "
        f"Cohen's kappa (percentile bootstrap, {counted(first.resamples, 'resample')}) and "
        "macro-F1, with no answer counted as wrong."
    )
    if weighted:
        yield f"The scores for {joined(weighted)} are weighted by the sampling design."
    for name, result in comparisons.items():
        if result.baseline and results.baseline:
            yield _baseline(name, result, results.baseline)
    if lost := {unit for result in comparisons.values() for unit in result.excluded_ids}:
        yield f"The scores leave out {counted(len(lost), 'test unit')} that could not be coded."


def _baseline(name: str, result: Comparison, baseline: BaselineSummary) -> str:
    if baseline.n_keywords is not None:
        rival = f"a dictionary of {counted(baseline.n_keywords, 'keyword')}"
    else:
        rival = f"the labels in the column “{baseline.column}”"
    test = "a weighted McNemar test" if result.weighted else f"{result.test} test"
    return (
        f"For {name}, it was compared with {rival} on the same "
        f"{counted(result.excerpts_scored, 'unit')}"
    ) + (f", by {test}." if result.complete else "; no verdict was drawn.")


def _scale(results: Results) -> Iterator[str]:
    items, calibration = results.study.scale, results.calibration
    if not calibration:
        yield from ["The scale was not calibrated."] if items else []
        return
    fit = calibration.fit
    sentence = (
        f"The scale's {counted(len(items), 'item')} were calibrated under a "
        f"{fit.model.upper()} model by marginal maximum likelihood, on the gold answers for "
        f"{counted(fit.n_observed, 'test unit')}"
    )
    if calibration.best_lambda and fit.n_generated:
        yield (
            f"{sentence} and the model's answers for those and {fit.n_generated:,} more, with "
            f"the mixed-subjects estimator at the weight that minimised ability risk "
            f"(λ = {calibration.best_lambda:.3g})."
        )
    else:
        yield f"{sentence} alone (λ = 0)."
