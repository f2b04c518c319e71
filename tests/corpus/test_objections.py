"""What a run does only with the user's agreement."""

import numpy as np
import pytest

from goldcheck import audit
from goldcheck.coding.job import check_unattended
from goldcheck.coding.selection import Rerun
from goldcheck.errors import InputError, NotConfirmedError
from goldcheck.study.loading import load_study
from tests.report.reading import everywhere
from tests.studies import corpus_rows, latest, make_study, query, run_plain, write_csv

ROWS = corpus_rows(range(300))


def coded(folder, url=None, **changes):
    study = make_study(folder, url, **{"n": 300, "gold": None, "baseline": None} | changes)
    run_plain(study)
    return study


def refusal(study):
    """The question, having checked that no way of running goes ahead or changes anything."""
    tables = "SELECT (SELECT count(*) FROM calls), (SELECT count(*) FROM ledger)"
    before = query(study, tables), latest(study, "results.json").read_bytes()
    with pytest.raises(NotConfirmedError) as refused:
        run_plain(study, yes=False)
    with pytest.raises(NotConfirmedError):
        check_unattended(load_study(study))
    with pytest.raises(InputError, match="use `goldcheck run`"):
        run_plain(study, Rerun())
    assert (query(study, tables), latest(study, "results.json").read_bytes()) == before
    return str(refused.value)


@pytest.mark.parametrize("drawn_meanwhile", [False, True])
def test_a_cut_corpus_is_published_only_by_agreement_and_says_so(tmp_path, drawn_meanwhile):
    study, corpus = coded(tmp_path), tmp_path / "corpus.csv"
    corpus.write_text(corpus.read_text().partition("number 59")[0] + "num,none\n")
    if drawn_meanwhile:
        audit.draw(study, 10)
    assert "had 300 units, and 240 have left it" in refusal(study)
    run_plain(study)
    results = run_plain(study, yes=False)
    assert (results.run.units, results.run.withdrawn) == (60, 240)
    assert all("leave out 240 units that the corpus" in shown for shown in everywhere(results))


def test_a_small_withdrawal_is_stated_and_a_restored_corpus_is_none(tmp_path):
    study = coded(tmp_path)
    write_csv(tmp_path / "corpus.csv", ROWS[:50])
    audit.draw(study, 10)
    write_csv(tmp_path / "corpus.csv", ROWS[1:])
    assert "leave out 1 unit that the corpus no longer has" in str(run_plain(study, yes=False))
    write_csv(tmp_path / "corpus.csv", ROWS)
    assert "no longer has" not in str(run_plain(study, yes=False))


def test_texts_without_ids_that_each_gain_a_full_stop(tmp_path, stub):
    study = coded(tmp_path, stub.url, corpus={"id": None})
    write_csv(tmp_path / "corpus.csv", [row | {"text": f"{row['text']}."} for row in ROWS])
    question = refusal(study)
    assert "300 are new, and may be the same ones" in question
    assert "This codes 300 units" in question


def test_ids_that_are_made_anew_after_rows_were_dropped(tmp_path, stub):
    study = coded(tmp_path, stub.url)
    kept = [row | {"id": f"new-{n}"} for n, row in enumerate(ROWS[36:])]
    write_csv(tmp_path / "corpus.csv", kept)
    assert "This codes 264 units" in refusal(study)


@pytest.mark.parametrize("is_paid", [True, False])
def test_a_copy_of_a_file_that_a_glob_picks_up(tmp_path, stub, is_paid):
    write_csv(tmp_path / "corpus-feb.csv", february := corpus_rows(range(300, 400)))
    study = coded(tmp_path, is_paid and stub.url, corpus={"id": None, "path": "corpus*.csv"})
    write_csv(tmp_path / "corpus-feb (conflicted copy).csv", february)
    write_csv(tmp_path / "corpus-mar.csv", corpus_rows(range(400, 500)))
    assert "100 of the 200 new units repeat other texts" in refusal(study)


def test_short_answers_that_repeat_by_nature_need_no_agreement(tmp_path):
    answers = np.random.default_rng(1).zipf(1.5, 1_500)
    rows = [{"id": n, "text": f"tax {answer}", "truth": "tax"} for n, answer in enumerate(answers)]
    study = make_study(tmp_path, gold=None)
    for size in (500, 1_000, 1_500):
        write_csv(tmp_path / "corpus.csv", rows[:size])
        assert run_plain(study, yes=False).run.answered == size


@pytest.mark.parametrize("change", ["edit", "withdraw"])
def test_a_small_change_that_strands_many_gold_labels(tmp_path, change):
    study = coded(tmp_path, audited=40, gold={})
    edited = [row | {"text": f"{row['text']}!"} for row in ROWS[:12]] * (change == "edit")
    write_csv(tmp_path / "corpus.csv", edited + ROWS[12:])
    assert "12 of the 40 units with gold labels" in refusal(study)


def test_a_preview_or_a_refusal_leaves_the_shards_of_a_killed_run_waiting(tmp_path):
    study = coded(tmp_path)
    query(study, "INSERT INTO shards VALUES (1, 1, 'waiting', '{}')")
    write_csv(tmp_path / "corpus.csv", ROWS[:50])
    refusal(study)
    assert query(study, "SELECT state FROM shards") == [("waiting",)]


def test_a_file_and_its_copy_that_arrive_together_among_many_others(tmp_path):
    study = coded(tmp_path, corpus={"id": None, "path": "corpus*.csv"})
    for name, rows in {"feb": (300, 400), "feb 2": (300, 400), "mar": (400, 2_000)}.items():
        write_csv(tmp_path / f"corpus-{name}.csv", corpus_rows(range(*rows)))
    assert "About 100 of the 1,800 new units" in refusal(study)
