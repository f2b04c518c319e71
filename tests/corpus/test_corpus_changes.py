"""A corpus, gold file or protocol that changes between runs."""

from datetime import UTC, datetime

import pytest

from goldcheck.coding.selection import Rerun
from goldcheck.errors import InputError, NotConfirmedError
from goldcheck.exports.status import study_status
from goldcheck.study.codebook import Codebook
from goldcheck.study.loading import load_study
from tests.stub import answer
from tests.studies import (
    corpus_rows,
    edit,
    gold_rows,
    latest,
    make_study,
    query,
    read_csv,
    run_plain,
    write_csv,
)


@pytest.fixture
def study(tmp_path, stub, database):
    """A finished study of 60 units, 30 of them audited."""
    path = make_study(tmp_path, stub.url, n=60, audited=30, database=database)
    run_plain(path)
    stub.forget()
    return path


def events(results, *names):
    return [entry["event"] for entry in results.ledger if entry["event"] in names]


def test_new_units_are_sent_alone_and_stay_out_of_the_corrected_shares(study, stub):
    write_csv(study.with_name("corpus.csv"), corpus_rows(range(75)))
    correction = run_plain(study).correction["topic"]
    assert sorted(stub.texts) == sorted(row["text"] for row in corpus_rows(range(60, 75)))
    assert (correction.n_corpus, correction.n_unaudited) == (60, 15)
    assert query(study, "SELECT ingest_id, count(*) FROM units GROUP BY 1 ORDER BY 1") == [
        (1, 60),
        (2, 15),
    ]


def test_an_edited_text_is_coded_again_and_its_gold_label_is_stale(study, stub):
    rows = corpus_rows(range(60))
    rows[0]["text"], rows[1]["text"] = "tax after all", f"  {rows[1]['text']}\r\n"
    write_csv(study.with_name("corpus.csv"), rows)
    for _ in range(2):
        results = run_plain(study)
        assert stub.texts == ["tax after all"]
        assert (results.gold["stale_ids"], results.correction["topic"].n_audit) == (["000"], 29)
    assert read_csv(latest(study, "labels.csv"))[0]["topic"] == "tax"
    write_csv(study.with_name("corpus.csv"), corpus_rows(range(60)))
    assert (run_plain(study).correction["topic"].n_audit, stub.count) == (30, 1)
    assert read_csv(latest(study, "labels.csv"))[0]["topic"] == "health"


def test_a_withdrawn_unit_leaves_the_shares_and_returns_for_free(study, stub):
    write_csv(study.with_name("corpus.csv"), corpus_rows(range(5, 60)))
    correction = run_plain(study).correction["topic"]
    assert (correction.n_corpus, correction.n_audit) == (55, 25)
    write_csv(study.with_name("corpus.csv"), corpus_rows(range(60)))
    assert (run_plain(study).correction["topic"].n_corpus, stub.count) == (60, 0)


def test_renumbered_ids_are_refused_before_the_corpus_is_paid_for_again(study, stub):
    rows = [row | {"id": str(int(row["id"]))} for row in corpus_rows(range(60))]
    write_csv(study.with_name("corpus.csv"), rows)
    with pytest.raises(InputError, match="60 of the 60 stored texts now have another id"):
        run_plain(study)
    assert stub.count == 0


def test_another_study_cannot_take_over_the_database(study):
    with pytest.raises(InputError, match="holds the study 'test'"):
        run_plain(edit(study, name="second"))


def test_a_changed_protocol_needs_agreement_and_the_old_labels_keep(study, stub):
    edit(study, model={"batch_size": 20})
    with pytest.raises(NotConfirmedError, match="60 units in 3 requests"):
        run_plain(study, yes=False)
    assert (stub.count, query(study, "SELECT count(*) FROM protocols")) == (0, [(1,)])
    assert events(run_plain(study), "new_look", "recomputation") == ["new_look"] * 2
    back = run_plain(edit(study, model={"batch_size": None}), yes=False)
    assert (stub.count, events(back, "recomputation")) == (3, ["recomputation"])


def test_an_upgrade_that_rewords_the_prompt_keeps_the_locked_protocol(study, stub, monkeypatch):
    monkeypatch.setattr(Codebook, "instructions", lambda _: "A newer prompt.")
    write_csv(study.with_name("corpus.csv"), corpus_rows(range(61)))
    run_plain(study, yes=False)
    assert len(stub.texts) == 1
    assert "Which topic?" in stub.requests[0].body["messages"][0]["content"]


def test_other_gold_labels_or_keywords_are_a_new_look(study):
    write_csv(study.with_name("keywords.csv"), [{"category": "tax", "keyword": "tax"}])
    run_plain(study)
    write_csv(study.with_name("gold.csv"), gold_rows(range(29)))
    run_plain(study)
    write_csv(study.with_name("gold.csv"), gold_rows(reversed(range(29))))
    looks = events(run_plain(study), "new_look", "recomputation")
    assert looks == ["new_look", "new_look", "new_look", "recomputation"]


def test_no_later_setting_moves_a_split_and_dev_labels_are_not_scored(tmp_path):
    study = make_study(tmp_path, n=200, gold={"test_share": 0.5})
    first = run_plain(study)
    splits = query(study, "SELECT key, split FROM units")
    assert 72 <= first.gold["n_test"] == first.comparison["topic"].excerpts_scored <= 128
    assert first.correction["topic"].n_audit == first.gold["n_test"]
    write_csv(tmp_path / "gold.csv", [row | {"split": "Test"} for row in gold_rows(range(200))])
    second = run_plain(edit(study, seed=2, gold={"test_share": 1}))
    assert query(study, "SELECT key, split FROM units") == splits
    assert second.gold["n_split_kept"] == first.gold["n_dev"]


def test_labels_that_appear_after_growth_need_drawn_from(tmp_path):
    study = make_study(tmp_path, n=60, gold=None)
    run_plain(study)
    write_csv(tmp_path / "corpus.csv", corpus_rows(range(90)))
    run_plain(study)
    with pytest.raises(InputError, match=r"Set \[gold\] drawn_from"):
        run_plain(edit(study, gold={"path": "gold.csv", "sample": "random"}))
    results = run_plain(edit(study, gold={"drawn_from": datetime.now(UTC).date()}))
    assert results.correction["topic"].n_unaudited == 30


def test_an_edited_label_column_is_imported_again(tmp_path):
    study = make_study(tmp_path, model={"provider": "column"})
    run_plain(study)
    rows = corpus_rows(range(40))
    rows[0]["truth"], rows[1]["truth"], rows[2]["truth"] = " TAX", "", "INVALID"
    write_csv(tmp_path / "corpus.csv", rows)
    results = run_plain(study, yes=False)
    assert results.run.failures == {"invalid_label": 1, "item_skipped": 1}
    assert "no usable answer for 2 of 40" in results.notices[-1].text
    first = read_csv(latest(study, "labels.csv"))[0]
    assert (first["topic"], first["source"]) == ("tax", "imported")


def test_a_rerun_reads_the_files_as_they_are_now(study):
    write_csv(study.with_name("gold.csv"), gold_rows(range(20)))
    edit(study, baseline={"keywords": None, "column": "truth"})
    comparison = run_plain(study, Rerun()).comparison["topic"]
    assert (comparison.baseline.agreement.correct, comparison.excerpts_scored) == (20, 20)


def test_rewording_much_of_the_corpus_needs_agreement(study, stub):
    rows = [row | {"text": f"{row['text']}!"} for row in corpus_rows(range(60))]
    write_csv(study.with_name("corpus.csv"), rows)
    edit(study, gold=None)
    with pytest.raises(NotConfirmedError, match="60 coded units have changed"):
        run_plain(study, yes=False)
    with pytest.raises(InputError, match="use `goldcheck run`"):
        run_plain(study, Rerun())
    write_csv(study.with_name("corpus.csv"), corpus_rows(range(60)))
    with pytest.raises(NotConfirmedError, match="60 coded units have changed"):
        run_plain(edit(study, corpus={"text": "truth"}), yes=False)
    assert stub.count == 0


def test_a_corpus_that_gains_ids_keeps_its_labels(tmp_path, stub):
    study = make_study(tmp_path, stub.url, corpus={"id": None}, gold=None)
    rows = corpus_rows(range(40))
    write_csv(tmp_path / "corpus.csv", [*rows, rows[0] | {"id": "twin"}])
    run_plain(study)
    assert run_plain(edit(study, corpus={"id": "id"})).run.answered == len(stub.texts) == 41
    assert read_csv(latest(study, "labels.csv"))[-1]["id"] == "twin"


def test_a_change_of_the_served_model_is_reported_with_each_version_s_units(study, stub):
    stub.respond = lambda request: answer(request, model="stub-2027-02")
    write_csv(study.with_name("corpus.csv"), corpus_rows(range(75)))
    results = run_plain(study)
    served = [(m["model"], m["units"], m["first_run"]) for m in results.run.served_models]
    assert served == [("stub", 60, 1), ("stub-2027-02", 15, 2)]
    [warning] = [notice.text for notice in results.notices if "has changed" in notice.text]
    assert "stub-2027-02 labelled 15 units" in warning
    assert warning in study_status(load_study(study))["notes"]
