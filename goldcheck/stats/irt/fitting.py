"""Item parameters from human responses, alone or helped by an LLM's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from goldcheck.errors import InputError
from goldcheck.stats.inputs import MISSING, Floats, check_conf, check_share
from goldcheck.stats.irt.abilities import Items
from goldcheck.stats.irt.estimator import Estimate, Estimator, ProcedureCheck
from goldcheck.stats.irt.likelihood import Model, nodes_for, one_blas_thread, too_few_nodes
from goldcheck.stats.irt.newton import Failure, rough_slopes, starting_values
from goldcheck.stats.irt.patterns import PatternCounts, unvarying
from goldcheck.stats.irt.responses import Responses, Table, check_identified, read_responses
from goldcheck.stats.irt.tables import read_tables, why_unusable
from goldcheck.stats.result import Block, Result, counted, level, named, plain
from goldcheck.stats.survey.intervals import critical_value

_FEW_ROWS = 100


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IrtFit(Result):
    """A converged fit of P(1 | θ) = logistic(a θ + d).

    - `items`: item, a, d, se_a, se_d, a_lo, a_hi, d_lo, d_hi.
    - `covariance`: the sandwich covariance of all slopes, then all intercepts. Not in `to_dict`.
    - `lam`: the weight of the LLM's rows. None in a naive pooled fit, which does not correct them.
    - `log_likelihood`: None where λ > 0, since that loss is not a likelihood.
    - `risk`: the ability risk over the human rows.
    - `n_quad`: the quadrature nodes used. By default 31, or more if the test needs them.
    """

    items: pd.DataFrame
    covariance: Floats
    model: str
    lam: float | None
    log_likelihood: float | None
    risk: float
    n_observed: int
    n_generated: int
    n_quad: int
    conf: float
    notes: tuple[str, ...] = ()

    @property
    def table(self) -> pd.DataFrame:
        return self.items

    def to_dict(self) -> dict[str, Any]:
        names = [field.name for field in fields(self) if field.name != "covariance"]
        return {name: plain(getattr(self, name)) for name in [*names, "table"]}

    @property
    def heading(self) -> str:
        rows = counted(self.n_observed, "row")
        if self.n_generated:
            weight = "pooled without correction" if self.lam is None else f"at λ = {self.lam:.3g}"
            rows = f"{self.n_observed:,} human and {self.n_generated:,} LLM rows, {weight}"
        return f"{self.model.upper()} fit to {rows} ({level(self.conf)} intervals)"

    def _blocks(self) -> list[Block]:
        return [self.heading, self.items, *self.notes]


class Problem:
    """Checked inputs, and the way back from an estimate to a result that names the items.

    `tables` has the observed responses, then any predicted ones, then any generated ones.
    """

    def __init__(
        self,
        tables: Sequence[Responses],
        model: str,
        n_quad: int | None,
        conf: float,
        extreme_scores: bool = False,
    ) -> None:
        check_conf(conf)
        observed, *llm = tables
        likelihood_model = Model(model, len(observed.items), n_quad)
        check_identified(observed, model)
        llm = [table.like(observed) for table in llm]
        if llm:
            llm[0] = llm[0].paired_with(observed)
        if reason := next(filter(None, map(why_unusable, llm)), None):
            raise InputError(f"{reason}. Give the LLM's responses, or fit the humans' alone.")
        sample = PatternCounts.of(observed.answers, *(table.answers for table in llm))
        estimator = Estimator(likelihood_model, sample, extreme_scores)
        self.estimator = _with_enough_nodes(estimator) if n_quad is None else estimator
        self.items, self.conf = observed.items, conf
        self.notes = tuple(_input_notes([observed, *llm], self.estimator))

    def fit_at(self, lam: float) -> IrtFit:
        estimate = self.estimator.at(lam)
        if isinstance(estimate, Failure):
            raise estimate.error(f"The fit at λ = {lam:g}" if lam else "The fit", self.items)
        return self.result(estimate, lam)

    def result(self, estimate: Estimate, lam: float | None) -> IrtFit:
        model, sample = self.estimator.model, self.estimator.sample
        n_observed, n_generated = len(sample.observed), 0 if lam == 0 else sample.n_generated
        a, d = estimate.items
        se_a, se_d = np.split(np.sqrt(estimate.covariance.diagonal()), 2)
        z = critical_value(self.conf)
        columns = {"item": self.items, "a": a, "d": d, "se_a": se_a, "se_d": se_d}
        columns |= {"a_lo": a - z * se_a, "a_hi": a + z * se_a}
        columns |= {"d_lo": d - z * se_d, "d_hi": d + z * se_d}
        notes = list(self.notes)
        if reverse := [self.items[j] for j in np.flatnonzero(a + z * se_a < 0)]:
            notes.append(f"Reverse-keyed, with a negative slope: {named(reverse)}.")
        return IrtFit(
            items=pd.DataFrame(columns),
            covariance=estimate.covariance,
            model=model.name,
            lam=lam,
            log_likelihood=None if lam else -estimate.loss * (n_observed + n_generated),
            risk=estimate.risk,
            n_observed=n_observed,
            n_generated=n_generated,
            n_quad=model.n_quad,
            conf=self.conf,
            notes=tuple(notes),
        )


@one_blas_thread()
def fit_2pl(
    responses: Table, *, model: str = "2pl", n_quad: int | None = None, conf: float = 0.95
) -> IrtFit:
    """Marginal maximum likelihood on one table, with sandwich standard errors.

    On human and LLM rows stacked together, this is the naive pooled fit.
    """
    return Problem([read_responses("responses", responses)], model, n_quad, conf).fit_at(0.0)


@one_blas_thread()
def fit_mixed_subjects_mml(
    observed: Table,
    predicted: Table,
    generated: Table,
    *,
    lam: float,
    model: str = "2pl",
    n_quad: int | None = None,
    conf: float = 0.95,
) -> IrtFit:
    """Minimise L_observed + λ (L_generated − L_predicted) at a given λ in [0, 1].

    `predicted` holds the LLM's responses for the respondents in `observed`, and `generated` its
    responses for further ones, made by the same procedure.
    """
    check_lambda("lam", lam)
    problem = Problem(read_tables(observed, predicted, generated, model), model, n_quad, conf)
    fit = problem.fit_at(float(lam))
    if lam == 0 or (check := problem.estimator.procedure_check).passed:
        return fit
    return replace(fit, notes=(f"{mismatch(check)} This fit is biased: use λ = 0.", *fit.notes))


def check_lambda(name: str, lam: float) -> None:
    check_share(name, lam, "a weight from 0 to 1")


def mismatch(check: ProcedureCheck) -> str:
    return (
        "The LLM's predicted and generated responses do not come from one procedure "
        f"(χ² = {check.statistic:,.1f} on {check.df} degrees of freedom, p < 0.001)."
    )


def _with_enough_nodes(estimator: Estimator) -> Estimator:
    """Too few nodes flatten the slopes, and so understate the need: ask again after each refit."""
    while (needed := nodes_for(_human_items(estimator))) > estimator.model.n_quad:
        model = Model(estimator.model.name, estimator.model.n_items, needed)
        estimator = replace(estimator, model=model)
    return estimator


def _human_items(estimator: Estimator) -> Items:
    """The human-only slopes and intercepts, or rough ones where that fit fails."""
    fit, model, sample = estimator.at(0.0), estimator.model, estimator.sample
    if isinstance(fit, Estimate):
        return fit.items
    return model.items(starting_values(model, sample.patterns, sample.observed_counts))


def _input_notes(tables: list[Responses], estimator: Estimator) -> Iterator[str]:
    observed, model, sample = tables[0], estimator.model, estimator.sample
    yield from tables[-1].notes
    yield from too_few_nodes(model.n_quad, _human_items(estimator))
    n_answering = int((observed.answers != MISSING).any(axis=0).sum())
    if n_answering < max(_FEW_ROWS, 2 * model.n_free):
        yield (
            f"{counted(n_answering, 'respondent')} are few for {model.n_free} parameters. The "
            "intervals rest on large samples, so take them as rough."
        )
    if model.name == "1pl":
        slopes, _ = rough_slopes(sample.patterns, sample.observed_counts)
        if against := [observed.items[j] for j in np.flatnonzero(slopes < 0)]:
            yield (
                f"The answers to {named(against)} run against the rest, which one shared slope "
                "cannot express. Swap 0 and 1 in a reverse-keyed item, or use the 2PL model."
            )
    if len(tables) == 3 and (alike := np.flatnonzero(unvarying(tables[2].answers))).size:
        names = named([observed.items[j] for j in alike])
        yield f"The LLM's generated answers to {names} never vary, so they help little there."
