"""A Monte Carlo study of the mixed-subjects estimator over λ, from a design or from one audit."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from goldcheck.stats.inputs import DEFAULT_SEED, Floats, check_conf, check_count
from goldcheck.stats.irt.abilities import Items
from goldcheck.stats.irt.estimator import LAMBDA_GRID, Estimate, Estimator
from goldcheck.stats.irt.fitting import Problem
from goldcheck.stats.irt.likelihood import Model, one_blas_thread, too_few_nodes
from goldcheck.stats.irt.newton import Failure
from goldcheck.stats.irt.patterns import PatternCounts
from goldcheck.stats.irt.responses import Table, read_responses
from goldcheck.stats.irt.scenario import Design
from goldcheck.stats.result import Block, Result, counted, level
from goldcheck.stats.survey.intervals import critical_value

_Draw = Callable[[np.random.Generator], PatternCounts]

_MEASURES = ("bias_a", "bias_d", "risk", "coverage")
_RISK = _MEASURES.index("risk")
# A λ competes if its fit converged in this share of the replications that the surest λ did.
_RELIABLE = 0.9
# With fewer items the arrays are so small that threads only queue for the interpreter.
_ITEMS_FOR_THREADS = 12
_FROM_AUDIT = (
    "This is a simulation from this audit. It takes the audit's pairs for the population "
    "and their human-only fit for the truth, so it cannot show what the audit missed."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ScaleGrid(Result):
    """How the mixed-subjects estimator behaves at each λ.

    - `curve`: lam, bias_a, bias_a_se, bias_d, bias_d_se, risk, risk_se, coverage, failed. Bias and
      coverage are means over the items, and a slope's bias is positive away from zero. `failed`
      counts the replications that are left out of the row because their fit did not converge.
    - `naive_bias`: parameter ("a" or "d"), bias, bias_se, failed, of the pooled fit.
    - `best_lambda`: the grid's λ of the lowest mean risk. None if too few fits converged.
    - `gain`: the share of the mean risk at λ = 0 that `best_lambda` removes.
    - `best_lambda_by_replication`: each one's optimum in [0, 1], or None where no fit converged.
    - `failed_replications`: how many had a fit that did not converge, at any λ.
    - `simulated_from`: a statement for the reader. `design` is None for a study's own audit.
    """

    curve: pd.DataFrame
    naive_bias: pd.DataFrame
    best_lambda: float | None
    gain: float | None
    best_lambda_by_replication: tuple[float | None, ...]
    failed_replications: int
    simulated_from: str
    design: Design | None
    model: str
    n_items: int
    n_observed: int
    n_generated: int
    n_quad: int
    extreme_scores: bool
    replications: int
    seed: int
    conf: float
    notes: tuple[str, ...] = ()

    _derived = ("table", "mean_best_lambda", "summary")

    @property
    def table(self) -> pd.DataFrame:
        return self.curve

    @property
    def mean_best_lambda(self) -> float | None:
        optima = [lam for lam in self.best_lambda_by_replication if lam is not None]
        return float(np.mean(optima)) if optima else None

    @property
    def summary(self) -> list[str]:
        """The best λ, and the bias of pooling, in words."""
        sentences = []
        if self.best_lambda is not None:
            gain = ""
            if self.gain:
                worth = self.n_observed * self.gain / (1 - self.gain)
                gain = f", {self.gain:.1%} under λ = 0, as if from {worth:,.0f} more human rows"
            sentences.append(
                f"The mean risk is lowest at λ = {self.best_lambda:g}{gain}. The replications' own "
                f"optima average {self.mean_best_lambda:.2f}."
            )
        slopes, intercepts = self.naive_bias["bias"]
        if not np.isnan(slopes):
            sentences.append(
                f"Pooling all rows is biased by {slopes:+z.3f} in slopes and {intercepts:+z.3f} "
                "in intercepts."
            )
        return sentences

    def _blocks(self) -> list[Block]:
        heading = (
            f"Item parameters over λ: {self.replications:,} simulated calibrations of "
            f"{self.n_items} items from {self.n_observed:,} human and {self.n_generated:,} LLM "
            f"rows ({level(self.conf)} intervals, seed {self.seed})"
        )
        return [heading, self.table, *self.summary, *self.notes]


def simulate_design(
    design: Design | None = None,
    *,
    seed: int = DEFAULT_SEED,
    workers: int | None = None,
    conf: float = 0.95,
) -> ScaleGrid:
    """Draw data sets from a design, by default the published one, and fit each at every λ."""
    design = Design() if design is None else design

    def draw(rng: np.random.Generator) -> PatternCounts:
        return PatternCounts.of(*(table.T for table in design.draw(rng)))

    experiment = _Experiment(
        model=Model("2pl", len(design.a), design.n_quad),
        truth=Items(*np.array([design.a, design.d])),
        n_observed=design.n,
        n_generated=design.n_generated,
        extreme_scores=design.extreme_scores,
        conf=conf,
        design=design,
    )
    return experiment.run(draw, design.replications, seed, workers)


@one_blas_thread()
def scale_lambda_grid(
    observed: Table,
    predicted: Table,
    n_generated: int,
    *,
    model: str = "2pl",
    n_quad: int | None = None,
    extreme_scores: bool = False,
    replications: int = 16,
    seed: int = DEFAULT_SEED,
    workers: int | None = None,
    conf: float = 0.95,
) -> ScaleGrid:
    """Simulate audits like this one, and measure the estimator at λ = 0, 0.1, … 1.

    It draws counts of patterns, so its cost does not grow with `n_generated`.
    """
    check_count("n_generated", n_generated, 2)
    human = read_responses("observed", observed)
    llm = read_responses("predicted", predicted, human.items)
    problem = Problem([human, llm], model, n_quad, conf)
    audit, truth = problem.estimator.sample, problem.estimator.at(0.0)
    if isinstance(truth, Failure):
        raise truth.error("The human-only fit, which the simulation takes as true,", problem.items)
    n = len(audit.observed)
    order = np.lexsort((audit.predicted, audit.observed))  # so that the rows' order is immaterial
    possible = np.flatnonzero(audit.predicted_counts)

    def draw(rng: np.random.Generator) -> PatternCounts:
        rows = order[rng.integers(n, size=n)]
        generated = np.zeros_like(audit.generated)
        generated[possible] = rng.multinomial(n_generated, audit.predicted_counts[possible] / n)
        return PatternCounts(audit.patterns, audit.observed[rows], audit.predicted[rows], generated)

    experiment = _Experiment(
        model=problem.estimator.model,
        truth=truth.items,
        n_observed=n,
        n_generated=n_generated,
        extreme_scores=extreme_scores,
        conf=conf,
    )
    return experiment.run(draw, replications, seed, workers)


@dataclass(frozen=True, kw_only=True)
class _Experiment:
    """The truth and the settings against which samples are measured."""

    model: Model
    truth: Items
    n_observed: int
    n_generated: int
    extreme_scores: bool
    conf: float
    design: Design | None = None

    def run(self, draw: _Draw, replications: int, seed: int, workers: int | None) -> ScaleGrid:
        check_conf(self.conf)
        check_count("replications", replications, 2)
        check_count("seed", seed, 0)
        if workers is None:
            workers = min(os.cpu_count() or 1, 8) if self.model.n_items >= _ITEMS_FOR_THREADS else 1
        check_count("workers", workers, 1)
        # Each replication has its own stream, so it does not matter which thread runs it.
        streams = np.random.default_rng(seed).spawn(replications)
        with one_blas_thread(), ThreadPoolExecutor(workers) as pool:
            results = pool.map(lambda rng: self._replicate(draw(rng)), streams)
            by_lambda, pooled, optima = zip(*results, strict=True)
        values = np.array(by_lambda)
        risks = values[:, :, _RISK]
        curve = pd.DataFrame([_summary(at_lambda) for at_lambda in values.swapaxes(0, 1)])
        curve.insert(0, "lam", LAMBDA_GRID)
        naive = _summary(np.array(pooled))
        best_lambda, gain = _best(risks)
        grid = ScaleGrid(
            curve=curve.drop(columns="coverage_se"),
            naive_bias=pd.DataFrame(
                [(p, naive[f"bias_{p}"], naive[f"bias_{p}_se"], naive["failed"]) for p in "ad"],
                columns=["parameter", "bias", "bias_se", "failed"],
            ),
            best_lambda=best_lambda,
            gain=gain,
            best_lambda_by_replication=optima,
            failed_replications=int(np.isnan(risks).any(axis=1).sum()),
            simulated_from=_FROM_AUDIT if self.design is None else self.design.describe(),
            design=self.design,
            model=self.model.name,
            n_items=self.model.n_items,
            n_observed=self.n_observed,
            n_generated=self.n_generated,
            n_quad=self.model.n_quad,
            extreme_scores=self.extreme_scores,
            replications=len(optima),
            seed=seed,
            conf=self.conf,
        )
        return replace(grid, notes=(*_notes(grid), *too_few_nodes(grid.n_quad, self.truth)))

    def _replicate(self, sample: PatternCounts) -> tuple[list[Floats], Floats, float | None]:
        """The measures at each λ of the grid, those of the pooled fit, and the best λ."""
        estimator = Estimator(self.model, sample, self.extreme_scores, direction=self.truth.a)
        by_lambda = [self._measure(estimator.at(lam)) for lam in LAMBDA_GRID]
        best = estimator.optimise(LAMBDA_GRID)
        return by_lambda, self._measure(estimator.pooled()), best

    def _measure(self, fit: Estimate | Failure) -> Floats:
        """`_MEASURES`, which are NaN for a failed fit."""
        if isinstance(fit, Failure) or np.isnan(fit.risk):
            return np.full(len(_MEASURES), np.nan)
        errors = np.subtract(fit.items, self.truth)
        errors[0, self.truth.a < 0] *= -1
        margins = critical_value(self.conf) * np.sqrt(fit.covariance.diagonal())
        covered = np.abs(errors.ravel()) <= margins
        # A shared slope is one parameter, however many items carry it.
        coverage = covered[self.model.n_items - self.model.n_slopes :].mean()
        return np.array([*errors.mean(axis=1), fit.risk, coverage])


def _summary(values: Floats) -> dict[str, float]:
    """Each measure's mean and Monte Carlo SE, over the replications that have it."""
    converged = pd.DataFrame(values, columns=_MEASURES).dropna()
    summary: dict[str, float] = {}
    for name, mean, se in zip(_MEASURES, converged.mean(), converged.sem(), strict=True):
        summary |= {name: mean, f"{name}_se": se}
    return summary | {"failed": len(values) - len(converged)}


def _best(risks: Floats) -> tuple[float | None, float | None]:
    """The λ of the lowest mean risk, and its gain over λ = 0.

    Hard samples fail more often, so the λs are compared on the replications that they all have.
    """
    converged = ~np.isnan(risks)
    counts = converged.sum(axis=0)
    competing = np.flatnonzero(counts >= _RELIABLE * counts.max())
    shared = risks[converged[:, competing].all(axis=1)]
    if len(shared) < 2:
        return None, None
    best = competing[shared[:, competing].mean(axis=0).argmin()]
    both = shared[~np.isnan(shared[:, 0])]
    gain = float(1 - both[:, best].mean() / both[:, 0].mean()) if len(both) > 1 else None
    return LAMBDA_GRID[best], gain


def _notes(grid: ScaleGrid) -> Iterator[str]:
    yield grid.simulated_from
    if grid.extreme_scores:
        yield "The risk counts all-right and all-wrong rows at ±6, as the published study does."
    if grid.failed_replications:
        yield (
            f"In {grid.failed_replications:,} of {counted(grid.replications, 'replication')} a fit "
            "did not converge. Each row leaves its failed fits out, which flatters it. The best λ "
            "is chosen among those that seldom fail, on the replications that they share."
        )
    if grid.best_lambda is None:
        yield "Too few fits converged to name a best λ. More human rows would help."
