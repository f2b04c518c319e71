"""A Monte Carlo study of the share estimator over λ, simulated from one audit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from goldcheck.errors import InputError
from goldcheck.stats.counts import CellCounter, Cells, count_cells, distinct_rows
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
from goldcheck.stats.shares.estimators import Audit
from goldcheck.stats.survey.design import SamplingDesign, encode_design

_LAMBDAS = tuple(step / 10 for step in range(11))
_SMALL_AUDIT = 30
_BLOCK_REPLICATIONS = 250
_BLOCK_ELEMENTS = 1_000_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShareGrid(Result):
    """How the share estimator behaves at each λ. A best λ is None where the audit shows none.

    - `curve`: lam, category, bias, bias_se, rmse, coverage (of the score interval).
    - `overall`: lam, then over the informative categories the mean absolute bias, the mean
      bias_se, the pooled rmse, the mean coverage and coverage_min. NaN if there are none.
    - `naive_bias`: category, bias, bias_se, rmse of the model's uncorrected shares.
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
    check_conf(conf)
    check_count("replications", replications, 2)
    check_count("seed", seed, 0)
    names, codes = encode_aligned({"gold": gold, "model": model}, categories)
    n_audit = len(codes["gold"])
    check_count("n_corpus", n_corpus, n_audit)
    if gaps := int((codes["model"] == MISSING).sum()):
        raise InputError(
            f"model has no label for {counted(gaps, 'unit')}. "
            "Leave parse failures out of the pairs and of n_corpus."
        )
    observed = count_cells(codes["gold"], codes["model"], len(names))
    informative = observed.gold_only + observed.model_only > 0
    simple = (
        np.zeros(n_audit, np.int64),
        SamplingDesign.of(np.array([n_corpus]), np.array([n_audit])),
        0,
    )
    stratum, design, n_left_out = encode_design(strata, sizes, n_audit) or simple
    if (total := int(design.sizes.sum()) + n_left_out) != n_corpus:
        raise InputError(
            f"sizes add up to {total:,}, and n_corpus is {n_corpus:,}. Make them agree."
        )
    simulated = _simulate(stratum, codes, len(names), design, replications, seed, conf)
    errors, coverings, naive_error = (
        np.concatenate(part, axis=-2)
        for part in zip(*(_measure(audit, truth) for audit, truth in simulated), strict=True)
    )

    frames, replication_errors = [], []
    for lam, error, covered in zip(_LAMBDAS, errors, coverings, strict=True):
        columns = {"lam": lam, "category": names, **_summary(error)}
        frames.append(pd.DataFrame(columns).assign(coverage=covered.mean(axis=0)))
        replication_errors.append(np.linalg.norm(error[:, informative], axis=1))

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
        n_audit=n_audit,
        n_corpus=n_corpus - n_left_out,
        n_strata=len(design.sizes),
        replications=replications,
        seed=seed,
        conf=conf,
    )
    return replace(result, notes=tuple(_notes(result)))


def _simulate(
    strata: Ints,
    codes: Mapping[str, Ints],
    n_categories: int,
    design: SamplingDesign,
    replications: int,
    seed: int,
    conf: float,
) -> Iterator[tuple[Audit, Floats]]:
    """Blocks of replications: their audits, and their corpora's human shares.

    A stratum's units are independent draws, so a random audit of it and the remainder are two
    independent multinomials. The cost does not grow with the corpus.
    """
    (stratum, gold, model), counts = distinct_rows(strata, codes["gold"], codes["model"])
    members = [stratum == h for h in range(len(design.sizes))]
    counters = [CellCounter(gold[pairs], model[pairs], n_categories) for pairs in members]
    rng = np.random.default_rng(seed)
    block = int(np.clip(_BLOCK_ELEMENTS // (len(members) * n_categories), 1, _BLOCK_REPLICATIONS))
    for start in range(0, replications, block):
        size = min(block, replications - start)
        drawn = np.empty((2, 3, len(members), size, n_categories), np.int64)
        for h, (pairs, counter) in enumerate(zip(members, counters, strict=True)):
            n = design.audited[h]
            audited = rng.multinomial(n, counts[pairs] / n, size)
            remainder = rng.multinomial(design.sizes[h] - n, counts[pairs] / n, size)
            drawn[:, :, h] = counter(audited), counter(audited + remainder)
        audits, corpora = Cells(*drawn[0]), Cells(*drawn[1])
        truth = corpora.gold.sum(axis=0) / design.sizes.sum()
        yield Audit(design, audits, corpora.model, conf=conf), truth


def _measure(audit: Audit, truth: Floats) -> tuple[Floats, Floats, Floats]:
    """For each λ the errors and whether the intervals cover, then the naive shares' errors."""
    estimate, _, low, high = np.stack([audit.at(lam) for lam in _LAMBDAS], axis=1)
    covered = (low - ROUNDING <= truth) & (truth <= high + ROUNDING)
    return estimate - truth, covered, audit.naive - truth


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
