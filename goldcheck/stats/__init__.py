"""The statistics: arrays and frames in, named results out, and no I/O."""

from goldcheck.stats.agreement.comparison import Comparison, Difference, compare_labellers
from goldcheck.stats.agreement.ranking import Ranking, Stability, label_stability, rank_labellers
from goldcheck.stats.agreement.reliability import Reliability, krippendorff_alpha
from goldcheck.stats.agreement.scores import NO_ANSWER, LabellerScores, Score
from goldcheck.stats.irt.calibration import (
    Calibration,
    ability_risk,
    calibrate,
    score_theta,
    tune_lambda_ability_risk,
    tune_lambda_ability_risk_crossfit,
)
from goldcheck.stats.irt.fitting import IrtFit, fit_2pl, fit_mixed_subjects_mml
from goldcheck.stats.irt.newton import ConvergenceError
from goldcheck.stats.irt.scale_grid import ScaleGrid, scale_lambda_grid, simulate_design
from goldcheck.stats.irt.scenario import Design, simulate_2pl
from goldcheck.stats.linking import normalise_text
from goldcheck.stats.result import Result, plain
from goldcheck.stats.shares.correction import Correction, gold_correct
from goldcheck.stats.shares.groups import GroupShares, gold_correct_by
from goldcheck.stats.shares.lambda_grid import ShareGrid, share_lambda_grid
from goldcheck.stats.shares.planning import AuditPlan, plan_audit

__all__ = [
    "NO_ANSWER",
    "AuditPlan",
    "Calibration",
    "Comparison",
    "ConvergenceError",
    "Correction",
    "Design",
    "Difference",
    "GroupShares",
    "IrtFit",
    "LabellerScores",
    "Ranking",
    "Reliability",
    "Result",
    "ScaleGrid",
    "Score",
    "ShareGrid",
    "Stability",
    "ability_risk",
    "calibrate",
    "compare_labellers",
    "fit_2pl",
    "fit_mixed_subjects_mml",
    "gold_correct",
    "gold_correct_by",
    "krippendorff_alpha",
    "label_stability",
    "normalise_text",
    "plain",
    "plan_audit",
    "rank_labellers",
    "scale_lambda_grid",
    "score_theta",
    "share_lambda_grid",
    "simulate_2pl",
    "simulate_design",
    "tune_lambda_ability_risk",
    "tune_lambda_ability_risk_crossfit",
]
