"""The studies that `init` and `demo` write are valid, reproducible and never overwrite a file."""

import re
import tomllib

import pandas as pd
import pytest

from goldcheck.errors import InputError
from goldcheck.labellers.keywords.rules import read_keywords
from goldcheck.report.sections.by_group import group_views
from goldcheck.study.loading import load_study
from goldcheck.study.templates import TEMPLATES, write_demo, write_study
from goldcheck.tuning.candidates import candidates
from tests.studies import run_plain

DEMO_FILES = {"study.toml", "corpus.csv", "gold.csv", "keywords.csv", "README.md"}


def read_toml(path):
    return tomllib.loads(path.read_text(encoding="utf-8"))


def snapshot(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return write_demo(tmp_path_factory.mktemp("demo"))


@pytest.fixture(scope="module")
def corpus(demo):
    return pd.read_csv(demo.parent / "corpus.csv")


@pytest.mark.parametrize("name", ['a "quoted" \\ name', "two\nlines\x7f", "étude 🗳", "{{ seed }}"])
def test_the_study_is_named_after_its_folder(tmp_path, name):
    assert read_toml(write_study(tmp_path / "new" / name))["name"] == name


def commented_blocks(text):
    """Each run of lines that are settings behind a "# "."""
    return list(re.finditer(r"(?m)(?:^# (?:\[|\w+ = ).*\n)+", text))


def uncommented(text, blocks):
    for block in reversed(blocks):
        text = text[: block.start()] + re.sub("(?m)^# ", "", block[0]) + text[block.end() :]
    return text


@pytest.mark.parametrize("template", TEMPLATES)
def test_each_commented_block_gives_a_valid_study_and_so_do_all_at_once(tmp_path, template):
    path = write_study(tmp_path, template)
    text, plain = path.read_text(encoding="utf-8"), load_study(path)
    assert (plain.gold.path, plain.tune, plain.corpus.by) == (None, (), ())
    blocks = commented_blocks(text)
    for chosen in [*([block] for block in blocks), blocks]:
        path.write_text(uncommented(text, chosen), encoding="utf-8")
        study = load_study(path)
        assert study.model_dump() != plain.model_dump()
        assert len(candidates(study)) == 1 + len(study.tune)
    assert (study.gold.sample, study.corpus.by[1].period, len(study.tune)) == ("random", "month", 2)
    assert all([study.model.mask, study.model.max_words, study.model.max_cost, study.baseline])


def test_each_other_provider_gives_a_valid_study(tmp_path):
    path = write_study(tmp_path)
    text, providers = path.read_text(encoding="utf-8"), []
    own = re.search(r"(?m)^provider = .*\n.*\n.*\n", text)[0]
    for block in re.findall(r"(?m)(?:^#   \w+ = .*\n)+", text):
        path.write_text(text.replace(own, block.replace("#   ", "")), encoding="utf-8")
        providers.append(load_study(path).model.provider)
    assert providers == ["anthropic", "openai", "column"]


def test_the_demo_shows_a_real_trend_and_can_be_tuned(tmp_path):
    path = write_demo(tmp_path)
    results = run_plain(path)
    _, quarters = group_views(results, "topic")
    assert (len(quarters.groups), quarters.result.too_few) == (8, ())
    assert "immigration" in quarters.categories
    assert results.gold["n_dev"] > 200
    assert len(candidates(load_study(path))) == 2


@pytest.mark.parametrize("taken", ["study.toml", "keywords.csv"])
@pytest.mark.parametrize("write", [write_demo, lambda path: write_study(path, "policy-topics")])
def test_nothing_is_written_when_a_name_is_taken(tmp_path, write, taken):
    (tmp_path / taken).write_text("mine")
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match=f"{taken} already exists"):
        write(tmp_path)
    assert snapshot(tmp_path) == before


def test_bad_arguments_are_input_errors(tmp_path):
    with pytest.raises(InputError, match=", ".join(TEMPLATES)):
        write_study(tmp_path, "policy")
    with pytest.raises(InputError, match="at least one unit"):
        write_demo(tmp_path, n_units=0)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write to"):
        write_study(tmp_path / "file")


def test_writing_the_demo_again_leaves_it_alone(demo):
    before = snapshot(demo.parent)
    assert set(before) == DEMO_FILES
    assert write_demo(demo.parent) == demo
    assert snapshot(demo.parent) == before


def test_another_seed_gives_another_corpus(tmp_path, corpus):
    write_demo(tmp_path, seed=1)
    assert (pd.read_csv(tmp_path / "corpus.csv").text != corpus.text).mean() > 0.99


@pytest.mark.parametrize(("n_units", "n_gold"), [(1, 1), (50, 50), (30_000, 800)])
def test_the_demo_comes_in_any_size(tmp_path, n_units, n_gold):
    write_demo(tmp_path, n_units=n_units)
    assert pd.read_csv(tmp_path / "corpus.csv").text.count() == n_units
    assert len(pd.read_csv(tmp_path / "gold.csv")) == n_gold


def test_codebook_corpus_and_keywords_have_the_same_topics(tmp_path, demo, corpus):
    codebook = read_toml(write_study(tmp_path, "policy-topics"))["codebook"]
    with_scale = read_toml(demo)["codebook"]
    assert codebook == with_scale | {"variables": {"topic": with_scale["variables"]["topic"]}}
    topics = set(codebook["variables"]["topic"]["categories"])
    assert (len(topics), len(codebook["rules"])) == (22, 5)
    assert set(corpus.true_topic) == topics
    assert set(pd.read_csv(tmp_path / "keywords.csv").category) == topics - {"none"}


def test_the_corpus_is_distinct_skewed_and_varies_by_date_and_party(corpus):
    assert corpus.id.nunique() == corpus.text.nunique() == 4000
    assert 0.37 < (corpus.true_topic == "none").mean() < 0.43
    immigration = corpus.true_topic == "immigration"
    first_year, second_year = immigration.groupby(corpus.date.str[:4]).mean()
    assert second_year > 1.5 * first_year
    party_a, party_b = immigration.groupby(corpus.party).mean()
    assert party_b > 1.2 * party_a


def test_gold_is_the_truth_for_a_sample_from_the_whole_corpus(demo, corpus):
    gold = pd.read_csv(demo.parent / "gold.csv").merge(corpus, on="id", validate="1:1")
    assert len(gold) == 800
    for name in read_toml(demo)["codebook"]["variables"]:
        assert (gold[name] == gold[f"true_{name}"]).all()
    assert 0.44 < (gold.date < "2026").mean() < 0.56


def test_the_keyword_rules_are_a_fair_but_fallible_baseline(demo, corpus):
    rules = read_keywords(
        demo.parent / "keywords.csv",
        variable="topic",
        categories=sorted(set(corpus.true_topic)),
        residual="none",
    )
    labels = corpus.text.map(rules.label)
    wrong = labels != corpus.true_topic
    assert 0.6 < 1 - wrong.mean() < 0.7
    assert (wrong & (labels == "none")).mean() > 0.05
    assert (wrong & (labels != "none")).mean() > 0.05


def test_the_scale_s_answers_show_in_the_text_and_share_a_trait(demo, corpus):
    words = {"stakes": "stakes are high", "hurry": "time is short", "appeal": "spread the word"}
    yes = {item: corpus[f"true_{item}"] == "yes" for item in read_toml(demo)["scale"]["items"]}
    for item, phrase in (words | {"exclaims": "!"}).items():
        assert (corpus.text.str.contains(phrase) == yes[item]).all()
    assert (pd.DataFrame(yes).corr() > 0.15).all(axis=None)
