"""The assisted estimator, and the assistant behind it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.kernel_ridge import KernelRidge
from statsmodels.discrete.conditional_models import ConditionalLogit

from goldcheck.errors import InputError
from goldcheck.stats import gold_correct, gold_correct_by
from goldcheck.stats.assistant import assist as assisting
from goldcheck.stats.assistant.assist import assist, reader_of
from goldcheck.stats.assistant.logit import Logit
from goldcheck.stats.assistant.ridge import Ridge
from goldcheck.stats.assistant.text import TextSpace
from goldcheck.stats.shares.estimators import Estimators, Shares
from goldcheck.stats.survey.sample import Sample
from tests.stats.assisted_audits import AssistedCorpus, generated
from tests.stats.simulation import coverage, nominal, squared_error

FRAME = generated(1_200)
NAMES = ["c0", "c1", "c2"]
GOLD, MODEL = (pd.Index(NAMES).get_indexer(FRAME[column]) for column in ("human", "llm"))


def audited(frame=FRAME, n=200):
    return frame.assign(human=frame["human"].where(frame.index < n))


def assisted(frame, **options):
    return gold_correct(frame, "human", label="llm", estimator="assisted", **options)


def predictions(human, rows=range(150)):
    sample = Sample.of(NAMES, MODEL, np.array(rows), human[rows])
    hints = dict(FRAME[["confidence", "die"]].items())
    found = assist([sample], reader_of(FRAME["text"]), hints, seed=1)[0].assistance
    return found.values[found.places]


def both_estimates(samples):
    found = [(e.difference, e.at(0)) for e in map(Estimators.of, samples)]
    return [Shares(*one) for one in np.transpose(found, (1, 2, 0, 3))]


@pytest.mark.parametrize("unit", [0, 7, 149])
def test_a_units_own_human_label_has_no_say_in_its_prediction(unit):
    changed = GOLD.copy()
    changed[unit] = (GOLD[unit] + 1) % 3
    before, after = predictions(GOLD), predictions(changed)
    assert after[unit].tolist() == before[unit].tolist()
    assert (after != before).any(axis=1).mean() > 0.8


def test_the_estimate_is_the_mean_of_the_corrected_weights():
    p, y = predictions(GOLD), np.eye(3)[GOLD[:150]]
    sample = Sample.of(NAMES, MODEL, np.arange(150), GOLD[:150])
    [sample] = assist(
        [sample], reader_of(FRAME["text"]), dict(FRAME[["confidence", "die"]].items()), seed=1
    )
    found = Estimators.of(sample).difference
    assert found.share_corrected == pytest.approx(p.mean(axis=0) + (y - p[:150]).mean(axis=0))
    variance = (1 - 150 / 1_200) * (y - p[:150]).var(axis=0, ddof=1) / 150
    assert found.se == pytest.approx(np.sqrt(variance))


def test_left_out_predictions_are_those_of_a_fit_without_the_unit():
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(30, 5)), rng.normal(size=(30, 2))
    y -= y.mean(axis=0)
    fit = Ridge(np.float32(x @ x.T), np.float32(y), 2)
    without = KernelRidge(alpha=2).fit(x[1:], y[1:]).predict(x[:1])
    assert fit.left_out[:1] == pytest.approx(without, abs=1e-4)


def test_the_slopes_are_those_of_a_conditional_logit_and_keep_their_floor():
    rng = np.random.default_rng(1)
    features = np.float32(rng.normal(size=(3, 1_500, 3)))
    labels = (np.tensordot([1, 2, -1], features, 1) + rng.gumbel(size=(1_500, 3))).argmax(axis=1)
    long = np.eye(3)[labels].ravel(), features.reshape(3, -1).T
    expected = ConditionalLogit(*long, groups=np.arange(4_500) // 3).fit().params
    slopes = Logit.fit(features, labels, np.zeros(3, bool)).coefficients[:3]
    assert slopes == pytest.approx(expected, abs=0.04)
    assert Logit.fit(features, labels, np.ones(3, bool)).coefficients[2] == 0


def test_similarity_follows_scikit_learns_tf_idf():
    texts, units = FRAME["text"][:200].tolist(), np.arange(200)
    kinds = {"ngram_range": (1, 2)}, {"analyzer": "char", "ngram_range": (3, 5)}
    vectors = [
        TfidfVectorizer(sublinear_tf=True, min_df=2, **k).fit_transform(texts) for k in kinds
    ]
    expected = sum((v @ v.T).toarray() for v in vectors)
    found, pairs = TextSpace(texts).similarity(units, units), np.triu_indices(200, 1)
    assert np.corrcoef(found[pairs], expected[pairs])[0, 1] > 0.95


@pytest.mark.parametrize(
    "texts", [["税金 は高い", "税金が", "病院", "病院へ"], ["Да  ЛЮДИ", "да люди!", "😀", "😀😀"]]
)
def test_texts_in_any_script_are_alike_where_they_share_terms(texts):
    found = TextSpace([*texts, "", "\ud800"]).similarity(np.arange(6), np.arange(6))
    assert min(found[0, 1], found[2, 3]) > found[0, 2]
    assert np.isfinite(found).all()


@pytest.mark.parametrize("sizes", [[100], [30, 90]], ids=["simple", "stratified"])
def test_intervals_cover_and_the_error_is_far_below_the_humans(sizes):
    corpus = AssistedCorpus(FRAME, ["confidence"])
    strata = 1 * (corpus.frame["die"] == "a").to_numpy() if len(sizes) > 1 else None
    ours, human = both_estimates(corpus.audits(sizes, 150, strata))
    assert coverage(ours, corpus.truth) == nominal(150)
    assert squared_error(human, corpus.truth) > 2 * squared_error(ours, corpus.truth)


def test_a_random_model_and_noise_cost_next_to_nothing():
    frame = FRAME.assign(human=FRAME["human"].sample(frac=1, random_state=2).array)
    corpus = AssistedCorpus(frame, ["noise", "die", "confidence"])
    ours, human = both_estimates(corpus.audits(80, 150))
    assert squared_error(ours, corpus.truth) < 1.1 * squared_error(human, corpus.truth)


def test_a_corpus_that_is_predicted_in_part_is_still_covered(monkeypatch):
    monkeypatch.setattr(assisting, "MOST_UNITS", 100)
    rng, samples = np.random.default_rng(1), []
    for seed in range(200):
        rows = rng.choice(1_200, 150, False)
        sample = Sample.of(NAMES, MODEL, rows, GOLD[rows])
        samples += assist([sample], None, {"truth": FRAME["human"]}, seed)
    assert len(samples[0].assistance.values) < 250
    assert coverage(both_estimates(samples)[0], np.bincount(GOLD) / 1_200) == nominal(200)


def test_one_frame_gives_what_two_do_and_the_other_estimators_keep_their_numbers():
    coded = FRAME.drop(columns="human").rename(columns={"llm": "label"}).assign(id=FRAME.index)
    gold = pd.DataFrame({"id": range(200), "label": FRAME["human"][:200]})
    one = assisted(audited().set_axis([5] * 1_200), hints=["confidence"])
    assert one.table.equals(
        gold_correct(coded, gold, estimator="assisted", hints=["confidence"]).table
    )
    plain = gold_correct(coded, gold)
    assert gold_correct(audited(), "human", label="llm").table.equals(plain.table)
    assert one.estimators["share_corrected"].equals(plain.table["share_corrected"])
    assert one.labels_worth > plain.labels_worth > 200
    assert "With the assisted estimator, the audit is worth" in str(one)


def test_units_with_no_model_label_stay_in_the_shares_and_in_their_groups():
    frame = audited(FRAME.assign(llm=FRAME["llm"].mask(FRAME["human"] == "c2")))
    result = assisted(frame)
    assert (result.n_corpus, result.n_audit, result.whole_corpus) == (1_200, 200, None)
    assert result.table["share_corrected"][2] == pytest.approx((GOLD == 2).mean(), abs=0.02)
    coded = frame.assign(label=frame["llm"], id=frame.index, half=frame.index % 2)
    gold = coded[:200].assign(label=frame["human"])
    table = gold_correct_by(coded, gold, "half", estimator="assisted").table
    assert table["n_corpus"].tolist() == [600] * 6


def test_dev_labels_teach_and_are_not_counted():
    splits = np.where(FRAME.index < 40, "test", "dev")
    taught, alone = assisted(audited(n=600).assign(split=splits)), assisted(audited(n=40))
    assert taught.n_audit == alone.n_audit == 40
    assert (taught.table["se"] ** 2).sum() < 0.9 * (alone.table["se"] ** 2).sum()


@pytest.mark.parametrize("n", [1, 2, 5, 1_200])
@pytest.mark.parametrize("columns", [["text"], []])
def test_any_size_of_audit_gives_shares_that_sum_to_one(n, columns):
    table = assisted(audited(n=n)[["human", "llm", *columns]]).table
    assert table["share_corrected"].sum() == pytest.approx(1)
    assert np.isfinite(table[["ci_lo", "ci_hi"]]).all(axis=None)
    if n == 1_200:
        assert table["ci_lo"].tolist() == pytest.approx(np.bincount(GOLD) / 1_200)


def test_a_model_that_never_errs_is_left_as_it_is():
    table = assisted(audited(FRAME.assign(llm=FRAME["human"]))).table
    assert table["share_corrected"].tolist() == pytest.approx(table["share_naive"].tolist())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hints": ["second"]}, "'second' is filled in differently"),
        ({"hints": ["human"]}, "besides the human's"),
        ({"hints": ["nope"]}, "'nope'"),
        ({"hints": ["noise"], "estimator": "tuned"}, "Only estimator"),
        ({"label": "human"}, "both in 'human'"),
        ({"label": "gpt"}, "no 'gpt' column"),
    ],
)
def test_bad_hints_and_columns_are_named(options, message):
    frame = audited().assign(second=lambda frame: frame["human"])
    with pytest.raises(InputError, match=message):
        gold_correct(frame, "human", **{"label": "llm", "estimator": "assisted"} | options)
