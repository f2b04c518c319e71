"""A Monte Carlo study of the share estimator over λ, simulated from one audit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from goldcheck.errors import InputError
from goldcheck.stats.counts import distinct_rows, summing_matrix
from goldcheck.stats.inputs import (
    DEFAULT_SEED,
    MISSING,
    ROUNDING,
    Floats,
    Ints,
    Labels,
    check_conf,
    check_count,
    encode_aligned,
)
from goldcheck.stats.result import Block, Result, counted, level, named
from goldcheck.stats.survey.design import SamplingDesign
from goldcheck.stats.survey.intervals import critical_value
from goldcheck.stats.survey.sample import Sample
from goldcheck.stats.survey.variance import Spread, Tally

_LAMBDAS = tuple(step / 10 for step in range(11))
_SMALL_AUDIT = 30
_BLOCK_REPLICATIONS = 250
_BLOCK_ELEMENTS = 1_000_000
# The human's and the model's value where both, only gold, only the model or neither chose a label.
_OUTCOMES = np.array([[1.0, 1, 0, 0], [1, 0, 1, 0]])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShareGrid(Result):
    """How the share estimator behaves at each λ. A best λ is None where the audit shows none.

    `overall` is NaN if no category is informative.
    """

    curve: pd.DataFrame
    overall: pd.DataFrame
    naive_bias: pd.DataFrame
    best_lambda: float | None
    best_lambda_by_category: dict[str, float | None]
    best_lambda_by_replication: tuple[float | None, ...]
    uninformative: tuple[str, ...]
    n_audit: int
    n_corpus: int
    n_strata: int
    replications: int
    seed: int
    conf: float
    notes: tuple[str, ...] = ()

    _derived = ("table",)

    @property
    def table(self) -> pd.DataFrame:
        return self.overall

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = [
            f"Shares over λ: {self.replications:,} simulated audits of {self.n_audit:,} from "
            f"{counted(self.n_corpus, 'unit')} ({level(self.conf)} score intervals, "
            f"seed {self.seed})"
        ]
        if self.best_lambda is not None:
            blocks += [self.table, f"The error is lowest at λ = {self.best_lambda:g}."]
        return [*blocks, *self.notes]


def share_lambda_grid(
    gold: Labels,
    model: Labels,
    n_corpus: int,
    *,
    categories: Labels | None = None,
    strata: Labels | None = None,
    sizes: Mapping[Any, int] | None = None,
    replications: int = 1_000,
    seed: int = DEFAULT_SEED,
    conf: float = 0.95,
) -> ShareGrid:
    """Simulate audits like this one, and measure the share estimator at λ = 0, 0.1, … 1.

    `gold` and `model` are the audit's aligned labels, all parsed. `n_corpus` counts the parsed
    units that it was drawn from. For a stratified audit, `strata` is aligned with the labels and
    `sizes` maps each stratum to its count of parsed units. A stratum with no pair is left out.
    """
    names, codes = encode_aligned({"gold": gold, "model": model}, categories)
    check_count("n_corpus", n_corpus, len(codes["gold"]))
    if gaps := int((codes["model"] == MISSING).sum()):
        raise InputError(
            f"model has no label for {counted(gaps, 'unit')}. "
            "Leave parse failures out of the pairs and of n_corpus."
        )
    if strata is None and sizes is None:
        strata, sizes = np.zeros_like(codes["gold"]), {0: n_corpus}
    sample = Sample.of_audit(names, codes["model"], codes["gold"], strata, sizes)
    if (total := int(sample.design.sizes.sum() + sum(sample.left_out.values()))) != n_corpus:
        raise InputError(
            f"sizes add up to {total:,}, and n_corpus is {n_corpus:,}. Make them agree."
        )
    return sample_lambda_grid(sample, replications=replications, seed=seed, conf=conf)


def sample_lambda_grid(
    sample: Sample, *, replications: int = 1_000, seed: int = DEFAULT_SEED, conf: float = 0.95
) -> ShareGrid:
    """`share_lambda_grid` for a sample of label codes: its parsed units, with no unit weights."""
    check_conf(conf)
    check_count("replications", replications, 2)
    check_count("seed", seed, 0)
    sample, names = sample.parsed(), sample.names
    gold, model = sample.audited_labels()
    held, strata = np.unique(sample.strata[sample.audited], return_inverse=True)
    design = SamplingDesign.of(sample.design.sizes[held], sample.design.audited[held])
    informative = np.isin(np.arange(len(names)), [gold[gold != model], model[gold != model]])
    simulated = _simulate(design, (strata, gold, model), len(names), replications, seed)
    errors, covered, naive_error = (
        np.concatenate(part, axis=-2)
        for part in zip(*(_measure(design, *block, conf) for block in simulated), strict=True)
    )
    frames = [
        pd.DataFrame({"lam": lam, "category": names, **_summary(error), "coverage": coverage})
        for lam, error, coverage in zip(_LAMBDAS, errors, covered.mean(axis=1), strict=True)
    ]
    replication_errors = [np.linalg.norm(error[:, informative], axis=1) for error in errors]
    overall = pd.DataFrame([_pooled(frame[informative]) for frame in frames])
    overall.insert(0, "lam", _LAMBDAS)
    category_errors = np.where(informative, [frame["rmse"] for frame in frames], np.nan)
    result = ShareGrid(
        curve=pd.concat(frames, ignore_index=True),
        overall=overall,
        naive_bias=pd.DataFrame({"category": names, **_summary(naive_error)}),
        best_lambda=_best(overall[["rmse"]].to_numpy())[0],
        best_lambda_by_category=dict(zip(names, _best(category_errors), strict=True)),
        best_lambda_by_replication=_best(np.array(replication_errors)),
        uninformative=tuple(names[i] for i in np.flatnonzero(~informative)),
        n_audit=len(gold),
        n_corpus=int(design.sizes.sum()),
        n_strata=len(design.sizes),
        replications=replications,
        seed=seed,
        conf=conf,
    )
    return replace(result, notes=tuple(_notes(result)))


def _simulate(
    design: SamplingDesign, audit: tuple[Ints, Ints, Ints], k: int, replications: int, seed: int
) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Blocks of replications: `tally_outcomes`' two counts, and the corpora's human shares.

    A stratum's units are independent draws, so a random audit of it and the remainder are two
    independent multinomials. The cost does not grow with the corpus.
    """
    (stratum, gold, model), counts, _ = distinct_rows(*audit)
    n_strata, by_gold = len(design.sizes), summing_matrix(gold, k)
    by_model = summing_matrix(stratum * k + model, n_strata * k)
    by_outcome = outcome_matrix(stratum, n_strata, gold, model, k)
    rng = np.random.default_rng(seed)
    block = int(np.clip(_BLOCK_ELEMENTS // (n_strata * k), 1, _BLOCK_REPLICATIONS))
    for start in range(0, replications, block):
        size = min(block, replications - start)
        audits, corpora = np.empty((2, len(counts), size), np.int64)
        for h, (n, total) in enumerate(zip(design.audited, design.sizes, strict=True)):
            rows = stratum == h
            audits[rows] = rng.multinomial(n, counts[rows] / n, size).T
            corpora[rows] = audits[rows] + rng.multinomial(total - n, counts[rows] / n, size).T
        outcomes, chosen = by_outcome @ audits, by_model @ corpora
        truth = (by_gold @ corpora).T / design.sizes.sum()
        yield outcomes.reshape(3, n_strata, -1), chosen.reshape(n_strata, -1), truth


def outcome_matrix(strata: Ints, n_strata: int, gold: Ints, model: Ints, k: int) -> csr_array:
    """Adds up counts of these label pairs by outcome, stratum and category."""
    agrees = gold == model
    blocks = [
        summing_matrix(np.where(pairs, strata * k + labels, MISSING), n_strata * k)
        for pairs, labels in ((agrees, gold), (~agrees, gold), (~agrees, model))
    ]
    return csr_array(vstack(blocks))


def tally_outcomes(design: SamplingDesign, outcomes: Ints, chosen: Ints) -> Tally:
    """The tally of many simulated audits, with a column for each category of each one.

    By stratum and column, `outcomes` counts the audited units with the first three `_OUTCOMES`,
    and `chosen` the corpus units to which the model gave the label. In a simple random audit,
    every outcome counts as possible whatever `chosen` is.
    """
    n_columns, audited = chosen.shape[1], design.audited[:, None]
    neither = audited - outcomes.sum(axis=0)
    possible = np.array([chosen > 0, chosen < design.sizes[:, None]] * 2) | (len(audited) == 1)
    # Most strata show nothing but "neither". They add no variance, so of those that could hide
    # an outcome, only the one with the heaviest unaudited unit affects the interval.
    constant = (neither == audited) & (audited > 1)
    listed, heaviest_first = ~constant, np.argsort(-design.expansion)
    for could_hide in possible[:2] & constant:
        heaviest = heaviest_first[could_hide[heaviest_first].argmax(axis=0)]
        listed[heaviest, np.arange(n_columns)] = True
    stratum, column = np.nonzero(listed)
    counts = np.vstack([outcomes[:, stratum, column], neither[stratum, column]])
    outcome, cell = np.nonzero(possible[:, stratum, column])
    values = _OUTCOMES[:, outcome]
    return Tally(design, n_columns, stratum[cell], column[cell], counts[outcome, cell], values)


def _measure(
    design: SamplingDesign, outcomes: Ints, chosen: Ints, truth: Floats, conf: float
) -> tuple[Floats, Floats, Floats]:
    """For each λ the errors and whether the intervals cover, then the naive shares' errors."""
    naive, simple = chosen.sum(axis=0) / design.sizes.sum(), len(design.sizes) == 1
    # Two λ often tie in a replication, and rounding then picks one. Stored results must verify,
    # so the order of these sums is fixed.
    if simple:
        human, model = (outcomes[0, 0] + outcomes[1:, 0]) / design.audited
        shift = naive - model
        # Most 2 × 2 tables recur, and each needs its interval once.
        tables, _, places = distinct_rows(*outcomes[:, 0])
        distinct = np.array(tables)[:, None]
        tally = tally_outcomes(design, distinct, np.zeros_like(distinct[0]))
    else:
        both, gold_only, model_only = np.einsum("h,khs->ks", design.weights, outcomes)
        human, shift = both + gold_only, naive - both - model_only
        tally, places = tally_outcomes(design, outcomes, chosen), np.arange(len(naive))

    def by_replication(columns: Floats) -> Floats:
        return columns.reshape(truth.shape[::-1]).T.copy()

    errors, covered = [], []
    for lam in _LAMBDAS:
        spread = Spread(tally, tally.values[0] - lam * tally.values[1], textbook=simple)
        below, above = map(by_replication, spread.margins(critical_value(conf))[:, places])
        errors.append(by_replication(human + lam * shift) - truth)
        covered.append((-above - ROUNDING <= errors[-1]) & (errors[-1] <= below + ROUNDING))
    return np.array(errors), np.array(covered), by_replication(naive) - truth


def _summary(error: Floats) -> dict[str, Floats]:
    return {
        "bias": error.mean(axis=0),
        "bias_se": error.std(axis=0, ddof=1) / len(error) ** 0.5,
        "rmse": np.sqrt((error**2).mean(axis=0)),
    }


def _pooled(categories: pd.DataFrame) -> dict[str, float]:
    return {
        # Signed biases would always cancel, since the shares sum to 1.
        "bias": categories["bias"].abs().mean(),
        "bias_se": categories["bias_se"].mean(),
        "rmse": (categories["rmse"] ** 2).mean() ** 0.5,
        "coverage": categories["coverage"].mean(),
        "coverage_min": categories["coverage"].min(),
    }


def _best(errors: Floats) -> tuple[float | None, ...]:
    """For each column, the λ of its lowest row. None where λ makes no difference."""
    matters = np.ptp(errors, axis=0) > ROUNDING
    return tuple(
        _LAMBDAS[row] if differs else None
        for row, differs in zip(errors.argmin(axis=0), matters, strict=True)
    )


def _notes(grid: ShareGrid) -> Iterator[str]:
    yield (
        "This is a simulation from this audit. It takes the audit's pairs for the population, "
        "so it cannot show errors that the audit missed."
    )
    if grid.n_audit == grid.n_corpus:
        yield "Every unit was audited, so every λ gives the exact shares and none is best."
    elif len(grid.uninformative) == len(grid.naive_bias):
        yield "The model agrees with gold on the whole audit, which says nothing about the best λ."
    else:
        if grid.uninformative:
            yield (
                f"The audit has no disagreement on {named(grid.uninformative)}: "
                "uninformative, and left out of the overall figures."
            )
        if grid.best_lambda is None:
            where = "each stratum of the audit" if grid.n_strata > 1 else "the whole audit"
            yield f"The model gives {where} one label, so λ makes no difference."
    if grid.n_audit < min(_SMALL_AUDIT, grid.n_corpus):
        yield f"An audit of {counted(grid.n_audit, 'unit')} is too small to guide the choice of λ."
