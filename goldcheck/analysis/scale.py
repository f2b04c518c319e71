"""A study's scale: its calibration, its λ grid, and each unit's ability score."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from goldcheck.analysis.analyses import Analysis
from goldcheck.analysis.evidence import Evidence
from goldcheck.errors import InputError
from goldcheck.stats import (
    Calibration,
    ConvergenceError,
    ScaleGrid,
    calibrate,
    scale_lambda_grid,
    score_theta,
)


@dataclass(frozen=True)
class ScaleAnalysis:
    """Whatever the responses allow, and a sentence on what they do not."""

    calibration: Calibration | None = None
    grid: ScaleGrid | None = None
    left_out: str | None = None


def analyse_scale(evidence: Evidence) -> ScaleAnalysis:
    if not evidence.any_scorable:
        return ScaleAnalysis()
    try:
        calibration = calibrate_scale(evidence)
    except (InputError, ConvergenceError) as error:
        return ScaleAnalysis(left_out=f"The scale is not calibrated, and has no scores. {error}")
    try:
        return ScaleAnalysis(calibration, simulate_scale(evidence, calibration))
    except (InputError, ConvergenceError) as error:
        return ScaleAnalysis(calibration, left_out=f"The scale's λ grid is left out. {error}")


def calibrate_scale(evidence: Evidence) -> Calibration:
    """Raises where no fit is possible, with the reason."""
    gold = _gold(evidence)
    if gold.empty:
        raise InputError("No test unit has a gold answer to its items.")
    if not evidence.in_frame[gold.index].any():
        fit = calibrate(gold, model=evidence.scale_model)
        reason = "This is the human-only fit (λ = 0): the gold labels are not a random sample."
        return replace(fit, notes=(reason, *fit.fit.notes))
    if not evidence.equal_weights:
        raise InputError(
            "The audit's strata were sampled at unequal rates, and the fit has no weights for that."
        )
    return calibrate(*_responses(evidence), model=evidence.scale_model)


def simulate_scale(evidence: Evidence, calibration: Calibration) -> ScaleGrid:
    """Raises where the simulation would say nothing about this study, with the reason."""
    if calibration.same_procedure is None or not calibration.same_procedure.passed:
        raise InputError("No λ above 0 is possible for these responses.")
    observed, predicted, generated = _responses(evidence)
    return scale_lambda_grid(
        observed, predicted, len(generated), model=evidence.scale_model, seed=evidence.seed
    )


def ability_scores(items: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """`theta` and `theta_se`, from the model's answers. Blank for a unit without any."""
    scores = score_theta(_as_numbers(labels[items["item"].tolist()]), items)
    return scores[["theta", "se"]].rename(columns={"se": "theta_se"}).round(4)


def _responses(evidence: Evidence) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Observed, predicted and generated. A unit that the model did not label stays in, as missing.

    Dropping it would calibrate on the units that the model chose to answer.
    """
    model = _as_numbers(evidence.progress.labels.loc[evidence.in_frame, list(evidence.scale)])
    gold = _gold(evidence)
    audited = model.index.isin(gold.index)
    return gold.loc[model.index[audited]], model[audited], model[~audited]


def _gold(evidence: Evidence) -> pd.DataFrame:
    return _as_numbers(
        evidence.codebook.codable(evidence.gold)[list(evidence.scale)].dropna(how="all")
    )


def _as_numbers(labels: pd.DataFrame) -> pd.DataFrame:
    return labels.eq("yes").astype("float32").where(labels.notna())


# Its result fills two fields of the results: see `published_numbers`.
SCALE: Analysis[Any] = Analysis(
    "Calibrate the scale",
    analyse_scale,
    wanted=lambda evidence: bool(evidence.scale),
    left_out=lambda _, scale: [scale.left_out] if scale.left_out else [],
)
