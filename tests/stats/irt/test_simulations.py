"""Seeded Monte Carlo studies. `python -m benchmarks.irt --coverage` runs long ones."""

import numpy as np
import pytest

from benchmarks.irt import LLMS, coverage
from goldcheck.errors import InputError
from goldcheck.stats import Design, scale_lambda_grid, simulate_design
from tests.stats.irt.references import frames


@pytest.mark.parametrize(
    ("llm", "missing", "lambdas"),
    [("perfect", 0, (0.7, 1)), ("useless", 0, (0, 0.1)), ("biased", 0, (0.4, 0.9)),
     ("biased", 0.15, (0.3, 0.9))],
)  # fmt: skip
def test_tuned_intervals_cover(llm, missing, lambdas):
    design = Design.from_options(items=6, n_generated=3_000, **LLMS[llm])
    found = coverage(design, range(100), missing)
    assert abs(found["tuned"].mean() - 0.95) < 4 * found["tuned"].sem() < 0.05
    assert lambdas[0] < found["lam"].mean() < lambdas[1]
    assert llm == "perfect" or found["naive"].mean() < 0.5


def test_the_published_design_shows_pooling_biased_and_the_estimator_not():
    grid = simulate_design()
    for name in ("bias_a", "bias_d"):
        assert (grid.curve[name].abs() < 4 * grid.curve[f"{name}_se"]).all()
    assert grid.naive_bias["bias"].tolist() == pytest.approx([-0.119, 0.248], abs=0.01)
    assert grid.best_lambda in (0.1, 0.2)
    assert "the published design" in repr(grid)


def test_results_depend_on_the_seed_and_not_on_the_workers():
    design = Design.from_options(items=4, n_generated=2_000, replications=4)
    one, three, other = (
        simulate_design(design, workers=workers, seed=seed).to_dict()
        for workers, seed in ((1, 1), (3, 1), (1, 2))
    )
    assert one == three
    assert one["curve"] != other["curve"]


def test_a_grid_from_an_audit_takes_its_human_only_fit_for_the_truth():
    observed, predicted, _ = frames(n=1_000, intercept_shift=0.5)
    grid = scale_lambda_grid(observed, predicted, 10**9, replications=20)
    assert (grid.curve["bias_d"].abs() < 4 * grid.curve["bias_d_se"]).all()
    assert grid.naive_bias["bias"][1] == pytest.approx(0.5, abs=0.1)
    assert 0.5 <= grid.best_lambda <= 0.9
    assert "simulation from this audit" in repr(grid)
    again = scale_lambda_grid(observed[::-1], predicted[::-1], 10**9, replications=20, workers=2)
    assert again.to_dict() == grid.to_dict()


def test_failed_fits_are_counted_and_disclosed():
    grid = simulate_design(Design.from_options(items=4, n=60, n_generated=500, replications=6))
    assert 0 < grid.curve["failed"].max() <= grid.failed_replications
    assert "did not converge" in repr(grid)


@pytest.mark.parametrize(
    "options", [{"items": 2}, {"n": 1}, {"agreement": 1.5}, {"slope_factor": np.nan}, {"n_quad": 2}]
)
def test_a_bad_design_names_its_option(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Design.from_options(**options)
