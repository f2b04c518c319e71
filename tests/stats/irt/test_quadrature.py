"""The number of quadrature nodes follows the test's information."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from goldcheck.stats import (
    Design,
    calibrate,
    fit_2pl,
    scale_lambda_grid,
    simulate_2pl,
    simulate_design,
)
from tests.stats.irt.references import frames


def sharp_test(n_items, slope, seed):
    a, d = slope * np.linspace(0.7, 1.3, n_items), np.linspace(-1, 1, n_items)
    rng = np.random.default_rng(seed)
    return a, simulate_2pl(rng.standard_normal(1_000), pd.DataFrame({"a": a, "d": d}), rng=rng)


@pytest.mark.parametrize(("n_items", "slope"), [(100, 1.5), (40, 2), (10, 3), (20, 1)])
def test_the_default_agrees_with_many_more_nodes(n_items, slope):
    _, rows = sharp_test(n_items, slope, 0)
    default, fine = fit_2pl(rows), fit_2pl(rows, n_quad=2001)
    columns = ["a", "d", "se_a", "se_d"]
    assert_allclose(default.items[columns], fine.items[columns], atol=0.005)
    assert not default.notes


def test_a_given_number_is_used_with_a_note_if_too_few():
    _, rows = sharp_test(40, 2, 0)
    coarse = fit_2pl(rows, n_quad=31)
    assert (coarse.n_quad, "too few" in coarse.notes[0]) == (31, True)
    assert fit_2pl(frames()[0]).n_quad == 31


def test_calibrations_and_simulations_get_the_nodes_too():
    _, rows = sharp_test(12, 2.5, 0)
    needed = fit_2pl(rows).n_quad
    assert calibrate(rows, rows, sharp_test(12, 2.5, 1)[1]).fit.n_quad == needed > 31
    assert scale_lambda_grid(rows, rows, 1_000, replications=2).n_quad == needed
    assert (Design().n_quad, Design.from_options(items=5).n_quad) == (11, 31)
    steep = {"a": (3.0,) * 8, "n_generated": 500, "replications": 2}
    assert simulate_design(Design(**steep)).n_quad > 31
    assert "too few for a test" in simulate_design(Design(**steep, n_quad=11)).notes[-1]
