"""Seeded coverage under each design. The full simulations are in benchmarks/coverage.py."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from tests.shared_data import shared
from tests.stats.simulation import (
    Corpus,
    arrivals,
    coverage,
    estimates,
    group_coverage,
    nominal,
    rising_topic,
    squared_error,
    width,
)


@cache
def real(name):
    return Corpus.of(pd.read_csv(shared(f"{name}/corpus.csv")))


@pytest.mark.parametrize("n", [200, 500])
def test_tuning_gains_on_a_weak_model_at_little_more_than_walds_width(n):
    corpus = real("politeness")
    found, wald = (estimates(corpus.audits(n, 2_000, interval=kind)) for kind in ("score", "wald"))
    errors = {name: squared_error(shares, corpus.truth) for name, shares in found.items()}
    assert errors["human"] / errors["tuned"] >= 1.15
    assert coverage(found["tuned"], corpus.truth) == nominal(2_000)
    for name in ("difference", "tuned"):
        assert 0.98 < width(found[name]) / width(wald[name]) <= 1.05


@pytest.mark.parametrize(("n", "by_label"), [(200, False), (500, False), (1_000, True)])
def test_the_worst_of_77_categories(n, by_label):
    corpus = real("banking77")
    corpus = corpus.by(corpus.model) if by_label else corpus
    found = estimates(corpus.audits(corpus.allocate(n), 1_000))
    for name in ("difference", "tuned"):
        assert coverage(found[name], corpus.truth).min() == nominal(1_000)
    human, tuned = (squared_error(found[name], corpus.truth) for name in ("human", "tuned"))
    assert tuned == pytest.approx(human) if by_label else tuned < human / 2


WEEKLY = arrivals([100] * 52, np.linspace(0.10, 0.25, 52))
WEAK = arrivals([5_000], [0.4], 0.7, 0.2)


@pytest.mark.parametrize(
    ("corpus", "audited"),
    [
        (rising_topic(), [200, 600]),
        (WEEKLY, [4] * 52),
        (WEAK.by(WEAK.model), [60, 200]),
        (arrivals([300, 5_000], [0.6, 0.3]), [300, 300]),
    ],
    ids=["rising topic", "weekly", "by label", "a census stratum"],
)
def test_strata(corpus, audited):
    for shares in estimates(corpus.audits(audited, 2_000)).values():
        assert coverage(shares, corpus.truth) == nominal(2_000)


def test_small_arrivals_drawn_at_one_rate_can_be_pooled():
    for shares in estimates(WEEKLY.bernoulli_audits(0.1, 2_000)).values():
        assert coverage(shares, WEEKLY.truth) == nominal(2_000)


@pytest.mark.parametrize("audited", [[200, 1], [200, 2], [200, 5]])
def test_a_thin_heavy_stratum_errs_on_the_wide_side(audited):
    corpus = rising_topic()
    shares = estimates(corpus.audits(audited, 1_000))["tuned"]
    assert coverage(shares, corpus.truth).min() >= 0.95


@pytest.mark.parametrize("audited", [[300, 200], [300, 16]], ids=["thick", "thin"])
def test_groups_that_cut_across_strata(audited):
    corpus = arrivals([4_000, 400], [0.3, 0.7], 0.6, 0.2)
    shares, differences = group_coverage(corpus, np.arange(4_400) % 3, audited, 500)
    assert shares == nominal(500)
    assert differences == nominal(500)
