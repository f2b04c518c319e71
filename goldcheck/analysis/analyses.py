"""The analyses. Each but the scale's gives a result for every variable that allows one."""

from collections.abc import Callable, Mapping
from typing import Any

from goldcheck.analysis.agreement import compare
from goldcheck.analysis.evidence import Evidence
from goldcheck.analysis.scale import ScaleAnalysis, analyse_scale
from goldcheck.analysis.shares import (
    correct_groups,
    correct_shares,
    naive_shares,
    simulate_over_lambda,
)

ANALYSES: dict[str, Callable[[Evidence], Any]] = {
    "correction": correct_shares,
    "comparison": compare,
    "lambda_grid": simulate_over_lambda,
    "groups": correct_groups,
    "calibration": analyse_scale,
}


def wanted_analyses(evidence: Evidence) -> list[str]:
    asked_for = {"groups": evidence.by, "calibration": evidence.scale}
    return [name for name in ANALYSES if asked_for.get(name, True)]


def published_numbers(evidence: Evidence, analyses: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of the results that the evidence alone decides."""
    scale = analyses.get("calibration", ScaleAnalysis())
    return {
        "shares": naive_shares(evidence),
        **{name: analyses.get(name, {}) for name in ("correction", "groups", "comparison")},
        "lambda_grid": analyses.get("lambda_grid", {})
        | ({"scale": scale.grid} if scale.grid else {}),
        "calibration": scale.calibration,
    }
