"""Ability scores from fitted items, and the risk that the fit leaves in them."""

import numpy as np
import pandas as pd

from goldcheck.errors import InputError
from goldcheck.stats.irt.abilities import BOUND, Items, estimate_abilities, mean_risk
from goldcheck.stats.irt.calibration import Calibration
from goldcheck.stats.irt.fitting import IrtFit
from goldcheck.stats.irt.likelihood import one_blas_thread
from goldcheck.stats.irt.patterns import compress
from goldcheck.stats.irt.responses import Responses, Table, read_items, read_responses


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
