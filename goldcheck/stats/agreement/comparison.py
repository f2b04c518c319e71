"""A model and a baseline, scored against gold on the same units."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from goldcheck.errors import InputError
from goldcheck.stats.agreement.bootstrap import Agreement, bootstrap_agreement
from goldcheck.stats.agreement.scores import LabellerScores, Score, Scorer, bootstrap_score
from goldcheck.stats.inputs import (
    DEFAULT_SEED,
    Ints,
    Labels,
    check_conf,
    check_count,
    encode_aligned,
    value_as_text,
)
from goldcheck.stats.result import Block, Result, counted, level, named
from goldcheck.stats.survey.sample import Sample

_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Difference:
    """The model's score less the baseline's."""

    agreement: Score
    kappa: Score


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """Both labellers' scores. Without a baseline, every field that needs one is None.

    `test` names the test that gave `mcnemar_p`. Counts of units are never weighted.
    """

    model: LabellerScores
    baseline: LabellerScores | None = None
    difference: Difference | None = None
    mcnemar_p: float | None = None
    test: str | None = None
    weighted: bool = False
    n_only_model_right: int | None = None
    n_only_baseline_right: int | None = None
    verdict: str | None = None
    better: Literal["model", "baseline"] | None = None
    excerpts_scored: int
    residual: str | None
    seed: int
    resamples: int
    conf: float
    complete: bool = True
    excluded_ids: tuple[str, ...] = ()
    failures: Mapping[str, int] = field(default_factory=dict)
    stopped: str | None = None
    notes: tuple[str, ...] = ()

    _derived = ("table", "partial_notice")

    def partial(
        self, excluded_ids: Iterable[str], failures: Mapping[str, int], stopped: str | None
    ) -> Self:
        """These scores as those of a run that excluded some test units. It draws no verdict."""
        return replace(
            self,
            complete=False,
            excluded_ids=tuple(excluded_ids),
            failures=dict(failures),
            stopped=stopped,
            verdict=None,
            better=None,
        )

    @property
    def partial_notice(self) -> str | None:
        """What must stand above the scores of a partial run."""
        if self.complete:
            return None
        total = self.excerpts_scored + len(self.excluded_ids)
        sentences = [f"Partial run: results on {self.excerpts_scored:,} of {total:,}."]
        if self.failures:
            reasons = ", ".join(f"{why} ({units:,})" for why, units in self.failures.items())
            sentences.append(f"Excluded: {reasons}.")
        if self.stopped and self.stopped not in self.failures:
            sentences.append(f"Stopped: {self.stopped.rstrip('.')}.")
        return " ".join([*sentences, "No verdict is drawn."])

    @property
    def table(self) -> pd.DataFrame:
        """A row for each labeller and measure, then the differences."""
        rows = [
            (who, measure, score.estimate, score.ci_lo, score.ci_hi, score.correct, score.n)
            for who, measure, score in self._scores()
        ]
        numbers = dict.fromkeys(["estimate", "ci_lo", "ci_hi"], "float64")
        numbers |= dict.fromkeys(["correct", "n"], "Int64")
        return pd.DataFrame(rows, columns=["labeller", "measure", *numbers]).astype(numbers)

    def _scores(self) -> Iterator[tuple[str, str, Score]]:
        parts = {"model": self.model, "baseline": self.baseline, "difference": self.difference}
        for who, scores in parts.items():
            if scores is not None:
                yield who, "agreement", scores.agreement
                yield who, "kappa", scores.kappa
            if isinstance(scores, LabellerScores) and self.residual is not None:
                yield who, "agreement_substantive", scores.agreement_substantive

    def _blocks(self) -> list[Block]:
        shown: dict[str, dict[str, str]] = {}
        for who, measure, score in self._scores():
            shown.setdefault(who, {})[measure] = str(score)
        blocks: list[Block] = [line for line in (self.partial_notice, self.verdict) if line]
        blocks += [
            f"{'Weighted scores' if self.weighted else 'Scores'} on "
            f"{counted(self.excerpts_scored, 'unit')} ({level(self.conf)} intervals, "
            f"{counted(self.resamples, 'resample')}, seed {self.seed})",
            pd.DataFrame(shown).fillna("").reset_index(names="measure"),
        ]
        if self.mcnemar_p is not None:
            blocks.append(
                f"Only the model is right on {self.n_only_model_right:,} and only the baseline "
                f"on {self.n_only_baseline_right:,}{', before weighting' if self.weighted else ''} "
                f"({_test_result(self.test, self.mcnemar_p)})."
            )
        return [*blocks, *self.notes]


def compare_labellers(
    gold: Labels,
    model: Labels,
    baseline: Labels | None = None,
    *,
    resamples: int = 10_000,
    seed: int = DEFAULT_SEED,
    conf: float = 0.95,
    residual: str | None = None,
    categories: Labels | None = None,
    strata: Labels | None = None,
    sizes: Mapping[Any, int] | None = None,
) -> Comparison:
    """Score `model`, and `baseline` if there is one, against `gold`.

    The labels are aligned by position. None, NaN or a blank is no answer, which is wrong.
    `agreement_substantive` leaves out the units whose gold label is `residual`. For a stratified
    sample, `strata` is aligned with `gold` and `sizes` maps each stratum to its count of units.
    """
    columns = {"gold": gold, "model": model} | ({} if baseline is None else {"baseline": baseline})
    names, codes = encode_aligned(columns, categories)
    residual = None if residual is None else value_as_text(residual)
    if categories is not None and residual not in [None, *names]:
        raise InputError(f"residual is {residual!r}. Use a category: {named(names)}.")
    sample = Sample.of_audit(names, codes["model"], codes["gold"], strata, sizes)
    return compare_sample(
        sample, codes.get("baseline"), resamples=resamples, seed=seed, conf=conf, residual=residual
    )


def compare_sample(
    sample: Sample,
    baseline: Ints | None = None,
    *,
    resamples: int = 10_000,
    seed: int = DEFAULT_SEED,
    conf: float = 0.95,
    residual: str | None = None,
) -> Comparison:
    """`compare_labellers` for a sample of label codes. `baseline` has one for each audited unit."""
    check_conf(conf)
    check_count("resamples", resamples, 1)
    check_count("seed", seed, 0)
    gold, model = sample.audited_labels()
    if baseline is not None and len(baseline) != len(gold):
        raise InputError(f"baseline has {len(baseline):,} labels. Give one for each audited unit.")
    labels = {"model": model} | ({} if baseline is None else {"baseline": baseline})
    notes = []
    if residual not in [None, *sample.names]:
        notes.append(f"No label is the residual {residual!r}, so every unit is substantive.")
    if n_left_out := int(sum(sample.left_out.values())):
        units = counted(n_left_out, "unit")
        notes.append(f"These scores do not speak for {units} in strata with no scored unit.")

    scorer = Scorer(sample, conf)
    resampled = bootstrap_agreement(scorer.sample, [*labels.values()], resamples, seed)
    draws = dict(zip(labels, resampled, strict=True))
    substantive = np.array([name != residual for name in sample.names])[gold]
    scores = {who: scorer.score(labels[who], substantive, draws[who].kappa) for who in labels}
    result = Comparison(
        model=scores["model"],
        baseline=scores.get("baseline"),
        excerpts_scored=len(gold),
        weighted=scorer.weighted,
        residual=residual,
        seed=seed,
        resamples=resamples,
        conf=conf,
    )
    if baseline is not None:
        result = _with_difference(result, scorer, labels, draws)
    return replace(result, notes=(*notes, *_labeller_notes(scores, draws), *_score_notes(result)))


def _with_difference(
    result: Comparison, scorer: Scorer, labels: Mapping[str, Ints], draws: Mapping[str, Agreement]
) -> Comparison:
    model_right, baseline_right = (codes == scorer.sample.human for codes in labels.values())
    raw_draws, kappa_draws = np.subtract(draws["model"], draws["baseline"])
    gain, test, p = scorer.paired(model_right, baseline_right, raw_draws)
    # As floats, an undefined estimate is NaN, and so is its difference.
    own, other = np.array([getattr(result, who).kappa.estimate for who in labels], float).tolist()
    reason = "It needs the kappa of both labellers."
    better: Literal["model", "baseline"] | None = None
    finding = "There is no clear difference between the two labellers"
    if p < _SIGNIFICANCE:
        better = "model" if (gain.estimate or 0) > 0 else "baseline"
        finding = f"The {better} is the better labeller: it agrees with gold more often"
    return replace(
        result,
        difference=Difference(gain, bootstrap_score(own - other, kappa_draws, result.conf, reason)),
        mcnemar_p=p,
        test=test,
        n_only_model_right=int((model_right & ~baseline_right).sum()),
        n_only_baseline_right=int((baseline_right & ~model_right).sum()),
        better=better,
        verdict=f"{finding} ({_test_result(test, p)}).",
    )


def _test_result(test: str | None, p: float) -> str:
    return f"{test} p " + ("< 0.001" if p < 0.001 else f"= {p:.3g}")


def _labeller_notes(
    scores: Mapping[str, LabellerScores], draws: Mapping[str, Agreement]
) -> Iterator[str]:
    for who, score in scores.items():
        if score.n_no_answer:
            units = counted(score.n_no_answer, "unit")
            yield f"The {who} gave no answer for {units}, scored as wrong."
        undefined = int(np.isnan(draws[who].kappa).sum())
        if undefined and score.kappa.ci_lo is not None:
            resamples = counted(undefined, "resample")
            yield f"The {who}'s kappa is undefined in {resamples}, left out of its interval."


def _score_notes(result: Comparison) -> Iterator[str]:
    for who, measure, score in result._scores():
        name = f"difference in {measure}" if who == "difference" else f"{who}'s {measure}"
        if score.reason:
            lack = "is undefined" if score.estimate is None else "has no interval"
            yield f"The {name} {lack}. {score.reason}"
        elif score.ci_lo == score.ci_hi:
            yield f"The interval of the {name} has no width, which overstates the certainty."
