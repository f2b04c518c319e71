"""The agreement with gold of the model, and of the baseline."""

from collections.abc import Iterator

from goldcheck.analysis.analyses import Analysis
from goldcheck.analysis.evidence import Evidence
from goldcheck.stats import Comparison
from goldcheck.stats.agreement.comparison import compare_sample
from goldcheck.stats.result import counted
from goldcheck.stats.survey.sample import Sample


def compare(evidence: Evidence) -> dict[str, Comparison]:
    results = {}
    units, codable = evidence.progress.units, evidence.codebook.codable(evidence.gold)
    baseline_variable = evidence.baseline_details and evidence.baseline_details.variable
    for name, variable in evidence.codebook.variables.items():
        gold = codable[name].dropna()
        lost = evidence.progress.excluded[gold.index]
        scored = gold.index[~lost]
        if scored.empty:
            continue
        if evidence.strata[name][scored].notna().all():
            sample = evidence.sample(name, scored)
        else:  # not a random sample, so it has no weights
            model = variable.encode(evidence.progress.labels[name][scored])
            sample = Sample.of_audit(variable.measures, model, variable.encode(gold[scored]))
        baseline = None
        if evidence.baseline is not None and name == baseline_variable:
            baseline = variable.encode(evidence.baseline[scored])
        result = compare_sample(sample, baseline, seed=evidence.seed, residual=variable.residual)
        if lost.any():
            excluded = units.loc[gold.index[lost]].sort_values("position")
            reasons = {str(k): int(n) for k, n in excluded["reason"].value_counts().items()}
            result = result.partial(excluded["key"], reasons, evidence.stopped)
        results[name] = result
    return results


def _left_out(evidence: Evidence, comparisons: dict[str, Comparison]) -> Iterator[str]:
    if evidence.gold_details is None:
        return
    for name, variable in evidence.codebook.variables.items():
        if n := int(variable.are_uncodable(evidence.gold[name]).sum()):
            yield f"The scores for {name} leave out {counted(n, 'test unit')} marked uncodable."
        if name not in comparisons:
            yield f"No test unit has a gold label for {name} and a scorable outcome: no scores."
    if evidence.baseline_details is None:
        yield "There is no baseline, so the model is scored alone and no verdict is drawn."


COMPARISON = Analysis("Compare the labellers", compare, left_out=_left_out)
