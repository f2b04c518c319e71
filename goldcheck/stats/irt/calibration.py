"""Ability scores, and choosing λ, the weight of the LLM's rows, by the risk left in them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from goldcheck.errors import InputError
from goldcheck.stats.inputs import MISSING, Ints, Labels, check_choice, check_count
from goldcheck.stats.irt.abilities import BOUND, Items, estimate_abilities, mean_risk
from goldcheck.stats.irt.estimator import LAMBDA_GRID, Estimate, Estimator, ProcedureCheck
from goldcheck.stats.irt.fitting import IrtFit, Problem, check_lambda, mismatch
from goldcheck.stats.irt.likelihood import one_blas_thread
from goldcheck.stats.irt.newton import ConvergenceError, Failure
from goldcheck.stats.irt.patterns import compress
from goldcheck.stats.irt.responses import Responses, Table, read_items, read_responses
from goldcheck.stats.irt.tables import read_tables, usable_tables
from goldcheck.stats.result import Block, Result


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Calibration(Result):
    """The fit at the chosen λ, and what it gains over the human responses alone.

    - `human_only`: the fit at λ = 0. None where only a fit with the LLM's help converged.
    - `gain`: the share of the human-only ability risk that `fit` removes. None without that fit.
    - `curve`: lam, risk, converged, for every λ tried. A fit that did not converge has no risk.
    - `same_procedure`: None without LLM responses. Unless it passed, `fit` is `human_only`.
    - `naive`: the pooled fit, from `calibrate` only.
    - `lambda_by_fold`: from cross-fitting only.
    """

    best_lambda: float
    fit: IrtFit
    human_only: IrtFit | None
    gain: float | None
    curve: pd.DataFrame
    same_procedure: ProcedureCheck | None
    extreme_scores: bool
    naive: IrtFit | None = None
    lambda_by_fold: tuple[float, ...] | None = None
    notes: tuple[str, ...] = ()

    _derived = ("items", "table", "effective_n", "summary")

    @property
    def items(self) -> pd.DataFrame:
        return self.fit.items

    @property
    def table(self) -> pd.DataFrame:
        """The items with their standard errors, beside the human-only and naive estimates."""
        table = self.items[["item", "a", "d", "se_a", "se_d"]]
        for name, other in (("human", self.human_only), ("naive", self.naive)):
            if other is not None and other is not self.fit:
                table = table.join(other.items[["a", "d"]].add_suffix(f"_{name}"))
        return table

    @property
    def effective_n(self) -> float | None:
        """How many human rows alone would give the same ability risk."""
        return None if self.gain is None else self.fit.n_observed / (1 - self.gain)

    @property
    def summary(self) -> list[str]:
        """The gain, and the contrast with pooling, in words."""
        sentences = []
        if self.best_lambda and self.gain is not None:
            sentences.append(
                f"At λ = {self.best_lambda:.3g}, uncertain item parameters add a variance of "
                f"{self.fit.risk:.3g} to an ability score. This ability risk is "
                f"{abs(self.gain):.1%} {'under' if self.gain >= 0 else 'over'} the human-only "
                f"fit's, as if the {self.fit.n_observed:,} human rows were {self.effective_n:,.0f}."
            )
        if self.naive is not None:
            own, pooled = self.items, self.naive.items
            slopes = ((pooled["a"] - own["a"]) * np.sign(own["a"])).mean()
            sentences.append(
                f"Pooling all rows naively would move the slopes by {slopes:+z.2f} and the "
                f"intercepts by {(pooled['d'] - own['d']).mean():+z.2f}, on average."
            )
        return sentences

    def _blocks(self) -> list[Block]:
        return [self.fit.heading, self.table, *self.summary, *self.notes]


@one_blas_thread()
def tune_lambda_ability_risk(
    observed: Table,
    predicted: Table,
    generated: Table,
    *,
    method: str = "optimize",
    grid: Iterable[float] | None = None,
    model: str = "2pl",
    n_quad: int | None = None,
    extreme_scores: bool = False,
    conf: float = 0.95,
) -> Calibration:
    """Choose the λ of the lowest ability risk over the observed rows, and fit at it.

    `method="optimize"` searches [0, 1]. `method="grid"` tries `grid`, by default 0, 0.1, … 1.
    """
    tables = read_tables(observed, predicted, generated, model)
    return _tune(Problem(tables, model, n_quad, conf, extreme_scores), _lambdas(method, grid))


@one_blas_thread()
def tune_lambda_ability_risk_crossfit(
    observed: Table,
    predicted: Table,
    generated: Table,
    *,
    folds: int | Labels = 2,
    method: str = "optimize",
    grid: Iterable[float] | None = None,
    model: str = "2pl",
    n_quad: int | None = None,
    extreme_scores: bool = False,
    conf: float = 0.95,
) -> Calibration:
    """Tune λ on each fold's complement, average by fold size, and fit all rows at that λ.

    `folds` is a count, to which the observed rows are dealt in turn, or each row's fold.
    """
    tables = read_tables(observed, predicted, generated, model)
    problem = Problem(tables, model, n_quad, conf, extreme_scores)
    return _crossfit(problem, _lambdas(method, grid), folds)


@one_blas_thread()
def calibrate(
    observed: Table,
    predicted: Table | None = None,
    generated: Table | None = None,
    *,
    folds: int | Labels | None = None,
    method: str = "optimize",
    grid: Iterable[float] | None = None,
    model: str = "2pl",
    n_quad: int | None = None,
    extreme_scores: bool = False,
    conf: float = 0.95,
) -> Calibration:
    """`tune_lambda_ability_risk`, or with `folds` its cross-fit, and the naive pooled fit.

    Where `predicted` or `generated` is absent or empty, the result is the human-only fit.
    """
    lams = _lambdas(method, grid)
    tables, notes = usable_tables(observed, predicted, generated, model)
    problem = Problem(tables, model, n_quad, conf, extreme_scores)
    if len(tables) == 1:
        return _calibration(problem, 0.0, notes)
    result = _tune(problem, lams) if folds is None else _crossfit(problem, lams, folds)
    pooled = problem.estimator.pooled()
    if isinstance(pooled, Failure):
        note = f"The naive pooled fit did not converge: {pooled.describe(problem.items)}."
        return replace(result, notes=(*result.notes, note))
    return replace(result, naive=problem.result(pooled, None))


@one_blas_thread()
def score_theta(responses: Table, items: IrtFit | Calibration | pd.DataFrame) -> pd.DataFrame:
    """Each row's maximum-likelihood ability within [−6, 6]: `theta`, `se` and `at_bound`.

    `se` takes the item parameters as known, and is NaN on a bound. A row without answers has no
    `theta`. The rows keep their ids or index.
    """
    table, parameters = _read_for_scoring(responses, items)
    patterns, positions = compress(table.answers)
    theta, information = estimate_abilities(parameters, patterns)
    with np.errstate(divide="ignore"):
        se = np.where(np.abs(theta) < BOUND, information**-0.5, np.nan)
    columns = {"theta": theta, "se": se, "at_bound": np.abs(theta) == BOUND}
    return pd.DataFrame({name: values[positions] for name, values in columns.items()}, table.index)


@one_blas_thread()
def ability_risk(
    responses: Table, fit: IrtFit | Calibration, *, extreme_scores: bool = False
) -> float:
    """The mean variance that the fit's uncertain item parameters add to these rows' abilities.

    Rows whose ability is on a bound are left out, unless `extreme_scores` counts them at ±6.
    """
    if isinstance(fit, Calibration):
        fit = fit.fit
    if not isinstance(fit, IrtFit):
        raise InputError(
            f"fit is a {type(fit).__name__}. Give a fit with its covariance, such as the result "
            "of fit_2pl or calibrate."
        )
    table, items = _read_for_scoring(responses, fit)
    patterns, positions = compress(table.answers)
    counts = np.bincount(positions).astype(float)
    risk = mean_risk(items, fit.covariance, patterns, counts, extreme_scores=extreme_scores)
    if np.isnan(risk):
        raise InputError(
            "responses has no row with an ability inside the bounds. Give rows with both right "
            "and wrong answers."
        )
    return risk


def _read_for_scoring(
    responses: Table, items: IrtFit | Calibration | pd.DataFrame
) -> tuple[Responses, Items]:
    known = read_items(items.items if isinstance(items, IrtFit | Calibration) else items)
    return read_responses("responses", responses, known.items).like(known), known.parameters


def _tune(problem: Problem, lams: list[float] | None) -> Calibration:
    estimator = problem.estimator
    return _calibration(problem, 0.0 if _mismatched(estimator) else _search(estimator, lams))


def _crossfit(problem: Problem, lams: list[float] | None, folds: int | Labels) -> Calibration:
    whole, sample = problem.estimator, problem.estimator.sample
    fold_of_row = _fold_of_row(folds, len(sample.observed))
    if _mismatched(whole):
        return _calibration(problem, 0.0)
    sizes = np.bincount(fold_of_row)
    by_fold, notes = [], []
    for fold in range(len(sizes)):
        rows = fold_of_row != fold
        rest = replace(sample, observed=sample.observed[rows], predicted=sample.predicted[rows])
        best = _search(replace(whole, sample=rest), lams)
        if best is None:
            notes.append(f"No fit converged without fold {fold + 1}, which counts as λ = 0.")
        by_fold.append(best or 0.0)
    lam = min(float(np.average(by_fold, weights=sizes)), 1.0)
    result = _calibration(problem, lam if np.isfinite(whole.risk(lam)) else None, notes=notes)
    return replace(result, lambda_by_fold=tuple(by_fold))


def _search(estimator: Estimator, lams: list[float] | None) -> float | None:
    return estimator.optimise() if lams is None else estimator.best_of(lams)


def _mismatched(estimator: Estimator) -> bool:
    """Whether the check at the human-only fit already rules out any other λ."""
    return isinstance(estimator.at(0.0), Estimate) and not estimator.procedure_check.passed


def _calibration(problem: Problem, lam: float | None, notes: Sequence[str] = ()) -> Calibration:
    """The result at `lam`, or the human-only one where that is None or would be biased."""
    estimator, notes = problem.estimator, list(notes)
    human = estimator.at(0.0)
    if lam is None and isinstance(human, Failure):
        raise human.error("The fit", problem.items)
    check = estimator.procedure_check if estimator.sample.n_generated else None
    if check is not None and not check.passed:
        if isinstance(human, Failure):
            error = human.error("The human-only fit", problem.items)
            raise ConvergenceError(f"{mismatch(check)} {error}")
        lam = 0.0
        notes.append(
            f"{mismatch(check)} Any λ above 0 would be biased, so this is the human-only fit. "
            "Make both with one model, prompt and settings, for respondents of one population."
        )
    elif check is not None and lam == 0:
        notes.append("The LLM's responses do not lower the risk, so this is the human-only fit.")
    if lam is None:
        notes.append("No weight on the LLM gave a usable fit, so this is the human-only fit.")
    fit = problem.fit_at(lam or 0.0)
    if isinstance(human, Failure):
        human_only, gain = None, None
        notes.append(
            f"The human-only fit did not converge: {human.describe(problem.items)}. So the gain "
            "is unknown, and the human responses are too few to trust the intervals far."
        )
    else:
        human_only = problem.result(human, 0.0) if lam else fit
        gain = 1 - fit.risk / human.risk if lam else 0.0
    if failed := sorted(x for x, e in estimator.tried.items() if x and isinstance(e, Failure)):
        listed = ", ".join(f"{x:g}" for x in failed)
        notes.append(f"The fit did not converge at λ = {listed}, which could not be chosen.")
    return Calibration(
        best_lambda=lam or 0.0,
        fit=fit,
        human_only=human_only,
        gain=gain,
        curve=_curve(estimator),
        same_procedure=check,
        extreme_scores=estimator.extreme_scores,
        notes=(*notes, *fit.notes),
    )


def _curve(estimator: Estimator) -> pd.DataFrame:
    rows = [
        (lam, fit.risk, True) if isinstance(fit, Estimate) else (lam, np.nan, False)
        for lam, fit in sorted(estimator.tried.items())
    ]
    return pd.DataFrame(rows, columns=["lam", "risk", "converged"])


def _lambdas(method: str, grid: Iterable[float] | None) -> list[float] | None:
    """The values to try, or None for a search."""
    check_choice("method", method, ("optimize", "grid"))
    if grid is None:
        return list(LAMBDA_GRID) if method == "grid" else None
    if method != "grid":
        raise InputError("grid is given, but method is 'optimize'. Pass method='grid' too.")
    lams = list(grid) if isinstance(grid, Iterable) else []
    if not lams:
        raise InputError("grid holds no list of weights. Give some, such as [0, 0.5, 1].")
    for lam in lams:
        check_lambda("A value in grid", lam)
    return [float(lam) for lam in lams]


def _fold_of_row(folds: int | Labels, n_rows: int) -> Ints:
    if isinstance(folds, Integral) or not pd.api.types.is_list_like(folds):
        count: Any = folds
        check_count("folds", count, 2)
        if count > n_rows:
            raise InputError(f"folds is {count:,}. Give at most the {n_rows:,} observed rows.")
        return np.arange(n_rows) % int(count)
    codes, distinct = pd.factorize(pd.Series(folds), sort=True)
    if len(codes) != n_rows or len(distinct) < 2 or (codes == MISSING).any():
        raise InputError(
            f"folds must put each of the {n_rows:,} observed rows in one of two or more folds."
        )
    return codes
