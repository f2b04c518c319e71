"""Item response models calibrated on human responses, with an LLM's as unbiased help."""

from goldcheck.stats.irt.calibration import (
    Calibration,
    calibrate,
    tune_lambda_ability_risk,
    tune_lambda_ability_risk_crossfit,
)
from goldcheck.stats.irt.estimator import ProcedureCheck
from goldcheck.stats.irt.fitting import IrtFit, fit_2pl, fit_mixed_subjects_mml
from goldcheck.stats.irt.newton import ConvergenceError
from goldcheck.stats.irt.scale_grid import ScaleGrid, scale_lambda_grid, simulate_design
from goldcheck.stats.irt.scenario import Design, simulate_2pl
from goldcheck.stats.irt.scoring import ability_risk, score_theta

__all__ = [
    "Calibration",
    "ConvergenceError",
    "Design",
    "IrtFit",
    "ProcedureCheck",
    "ScaleGrid",
    "ability_risk",
    "calibrate",
    "fit_2pl",
    "fit_mixed_subjects_mml",
    "scale_lambda_grid",
    "score_theta",
    "simulate_2pl",
    "simulate_design",
    "tune_lambda_ability_risk",
    "tune_lambda_ability_risk_crossfit",
]
