"""The assisted estimator in a study: which labels count, and what is published."""

import zipfile

import pytest

import goldcheck
from goldcheck import audit
from tests import commands
from tests.report.reading import Page
from tests.sheets import fill
from tests.stats.assisted_audits import generated
from tests.studies import edit, make_study, run_plain

FRAME = generated(900).assign(id=lambda frame: frame.index.astype(str))
FRAME["text"] += " " + FRAME["id"]
TRUTH = dict(zip(FRAME["text"], FRAME["human"], strict=True))
ASSISTED = {"path": None, "sample": None, "test_share": 0.7, "estimator": "assisted"}


def audited_study(folder, label=lambda row: TRUTH[row["text"]], **changes):
    settings = {
        "gold": ASSISTED | {"hints": ["confidence"]},
        "codebook": {"variables": {"topic": {"categories": ["c0", "c1", "c2"], "residual": None}}},
        "model": {"provider": "column", "columns": {"topic": "llm"}},
        "corpus": {"by": ["die"]},
    }
    study = edit(make_study(folder, baseline=None, **settings), **changes)
    FRAME.assign(llm=FRAME["llm"].mask(FRAME.index % 20 == 0)).to_csv(
        folder / "corpus.csv", index=False
    )
    audit.add(study, fill(audit.draw(study, 200).sheet, label))
    return study


def test_every_label_counts_and_the_test_split_keeps_its_numbers(tmp_path):
    study = audited_study(tmp_path)
    results = run_plain(study)
    ours, page = results.correction["topic"], Page(results).text
    assert (ours.n_audit, ours.n_corpus, results.gold.dev_labels) == (200, 900, "counted")
    assert results.groups["topic"]["die"].table["n_audit"].sum() == 3 * 200
    assert ours.table["share_corrected"].sum() == pytest.approx(1)
    assert "It counts the dev labels too" in page
    assert "Difference Tuned Assisted (headline)" in page
    assert "With the assisted estimator, the audit of 200" in page
    plain = run_plain(edit(study, gold={"estimator": "difference"}))
    theirs = plain.correction["topic"]
    assert ours.estimators["share_corrected"].equals(theirs.table["share_corrected"])
    assert results.comparison["topic"].to_dict() == plain.comparison["topic"].to_dict()
    assert (ours.table["se"] ** 2).sum() < (theirs.table["se"] ** 2).sum() / 2


@pytest.mark.parametrize("id_column", ["id", None])
def test_a_bundle_verifies_without_the_texts_and_changes_no_number(tmp_path, id_column):
    def label(row):
        return "uncodable" if row["text"].endswith("77") else TRUTH[row["text"]]

    study = audited_study(tmp_path, label, corpus={"id": id_column})
    before = run_plain(study).correction["topic"].table
    bundle = goldcheck.bundle(study)["path"]
    assert goldcheck.verify(bundle).verified
    with zipfile.ZipFile(bundle) as files:
        assert not any(b"theme" in files.read(name) for name in files.namelist())
    assert run_plain(study).correction["topic"].table.equals(before)


@pytest.mark.parametrize("reading", ["tune", "plan", "export and a new protocol", "test_share"])
def test_dev_labels_that_were_read_only_train(tmp_path, reading):
    study = audited_study(tmp_path)
    run_plain(study)
    if reading == "tune":
        assert commands.goldcheck("tune", study).returncode == 0
    elif reading == "plan":
        audit.plan(study, 0.1)
    elif reading == "test_share":
        edit(study, gold={"test_share": 0.5})
    else:
        goldcheck.export(study, gold=True)
        edit(study, codebook={"rules": ["Mind the theme."]})
    results = run_plain(study)
    assert results.correction["topic"].n_audit == results.gold.n_test < 200
    assert "The dev labels only train it" in Page(results).text


def test_a_split_that_the_user_set_does_not_count_and_correct_takes_hints(tmp_path):
    study, gold = audited_study(tmp_path), tmp_path / "gold.csv"
    rows = FRAME[:200].assign(topic=FRAME["human"], split=["dev", "test"] * 100)
    rows[["id", "topic", "split"]].to_csv(gold, index=False)
    edit(study, database="other.db", gold={"path": "gold.csv", "sample": "random"})
    assert run_plain(study).correction["topic"].n_audit == 100
    options = "--model-column", "llm", "--gold-column", "topic", "--by", "die"
    plain = commands.json_of("correct", tmp_path / "corpus.csv", gold, *options)
    options += "--estimator", "assisted", "--hint", "confidence"
    ours = commands.json_of("correct", tmp_path / "corpus.csv", gold, *options)
    assert (ours["n_audit"], ours["n_corpus"], ours["groups"]["estimator"]) == (
        100,
        900,
        "assisted",
    )
    assert ours["labels_worth"] > plain["labels_worth"] > 100
