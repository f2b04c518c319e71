import numpy as np
import pytest

from goldcheck.errors import InputError
from goldcheck.stats import plan_audit
from tests.stats.simulation import arrivals, estimates


def widths(corpus, n, replications=200, seed=1):
    shares = estimates(corpus.audits(n, replications, seed))["difference"]
    return (shares.ci_hi - shares.ci_lo).max(axis=1)


@pytest.mark.parametrize("n_corpus", [600, 50_000])
def test_a_stated_accuracy_plans_just_enough(n_corpus):
    corpus = arrivals([n_corpus], [0.5], 0.85, 0.15)
    plan = plan_audit(0.08, n_corpus=n_corpus, accuracy=np.mean(corpus.gold == corpus.model))
    found = widths(corpus, plan.n_test)
    assert 0.75 < np.mean(found <= 0.08) < 0.95
    assert np.median(found) > 0.9 * 0.08


def test_pilots_plan_cautiously():
    corpus, rng, found = arrivals([20_000], [0.4], 0.6, 0.05), np.random.default_rng(1), []
    for seed in range(60):
        rows = corpus.draw([150], rng)
        plan = plan_audit(0.08, n_corpus=20_000, gold=corpus.gold[rows], model=corpus.model[rows])
        found.extend(widths(corpus, plan.n_test, 10, seed))
    assert np.mean(np.array(found) <= 0.08) > 0.75
    assert np.median(found) > 0.8 * 0.08


def test_the_worst_category_sets_the_size_and_a_perfect_pilot_is_not_trusted():
    plan = plan_audit(0.05, n_corpus=10**6, gold=list("aabbc" * 8), model=list("abbac" * 8))
    assert plan.n_test == plan.table.n_test[0] > plan.table.n_test[2] > 200
    assert plan.table.width.max() == pytest.approx(0.05, rel=0.001)


def test_a_plan_never_exceeds_the_corpus():
    assert plan_audit(0.001, n_corpus=50, accuracy=0.5).n_test == 50
    assert plan_audit(0.5, n_corpus=1, accuracy=0.5).n_test == 1


@pytest.mark.filterwarnings("error")
def test_a_perfect_model_in_a_huge_corpus_still_needs_an_audit():
    plan = plan_audit(0.01, n_corpus=10**9, accuracy=1.0)
    assert plan.table.width[0] == pytest.approx(0.01, rel=0.002)
    assert plan.table.width[0] <= 0.01


@pytest.mark.parametrize(
    ("width", "options", "message"),
    [
        (5, {"accuracy": 0.8}, "width is 5"),
        (0.1, {"accuracy": 80}, "accuracy is 80"),
        (0.1, {}, "Give either"),
        (0.1, {"gold": ["a"], "model": ["a"], "accuracy": 0.8}, "Give either"),
    ],
)
def test_refusals(width, options, message):
    with pytest.raises(InputError, match=message):
        plan_audit(width, n_corpus=100, **options)
