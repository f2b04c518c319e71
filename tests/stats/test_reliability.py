import itertools

import numpy as np
import pandas as pd
import pytest

from goldcheck.errors import InputError
from goldcheck.stats import krippendorff_alpha
from tests.shared_data import shared


def codings(seed, units=150):
    """Three coders copy a truth 80% of the time and else guess, so alpha is 0.8²."""
    rng = np.random.default_rng(seed)
    truth, guesses = rng.integers(4, size=(units, 1)), rng.integers(4, size=(units, 3))
    labels = pd.DataFrame(np.where(rng.random((units, 3)) < 0.8, truth, guesses))
    return labels.mask(rng.random((units, 3)) < 0.2)


@pytest.mark.parametrize(("level", "expected"), [("nominal", 0.6563), ("ordinal", 0.8137)])
def test_alpha_of_real_coders(level, expected):
    long = pd.read_csv(shared("coders_ecosent/codings.csv"))
    result = krippendorff_alpha(
        long.pivot(index="id", columns="coder", values="label"), level=level
    )
    assert result.alpha == pytest.approx(expected, abs=5e-5)
    assert result.n_units == 131


@pytest.mark.parametrize("level", ["nominal", "ordinal"])
def test_alpha_matches_the_coincidence_matrix(level):
    labels, pairs = codings(1), np.zeros((4, 4))
    for _, row in labels.iterrows():
        for c, k in itertools.permutations(row.dropna().astype(int), 2):
            pairs[c, k] += 1 / (row.count() - 1)
    n, distance = pairs.sum(axis=0), 1 - np.eye(4)
    if level == "ordinal":
        for c, k in itertools.combinations(range(4), 2):
            distance[c, k] = distance[k, c] = (n[c : k + 1].sum() - (n[c] + n[k]) / 2) ** 2
    expected = 1 - (n.sum() - 1) * (pairs * distance).sum() / (n @ distance @ n)
    # As text, these would sort in another order.
    renamed = labels.replace({0: -2, 1: -1, 2: 9, 3: 10})
    assert krippendorff_alpha(renamed, level=level, resamples=9).alpha == pytest.approx(expected)


def test_the_interval_covers():
    results = [krippendorff_alpha(codings(seed), resamples=400) for seed in range(300)]
    covered = np.mean([result.ci_lo <= 0.64 <= result.ci_hi for result in results])
    assert covered == pytest.approx(0.95, abs=3 * (0.95 * 0.05 / 300) ** 0.5)


@pytest.mark.parametrize(
    ("rows", "reason"),
    [([["a", None], ["", "b"]], "two coders"), ([], "two coders"), ([["a", "a"]], "the same")],
)
def test_undefined_alpha_says_why(rows, reason):
    result = krippendorff_alpha(pd.DataFrame(rows))
    assert result.to_dict()["alpha"] is None
    assert reason in str(result)


def test_ordinal_words_need_their_order():
    labels = pd.DataFrame([["low", "mid"], ["high", "high"], ["low", "low"]])
    with pytest.raises(InputError, match="needs the order"):
        krippendorff_alpha(labels, level="ordinal")
    ordered = krippendorff_alpha(labels, level="ordinal", categories=["low", "mid", "high"])
    assert ordered.alpha > krippendorff_alpha(labels).alpha


def test_an_id_column_is_no_coder():
    labels = pd.DataFrame({"id": [1, 2, 3], "first": [1, 2, 1], "second": [1, 2, 1]})
    assert krippendorff_alpha(labels).alpha == 1
