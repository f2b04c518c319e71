"""Corpus and gold files, good and bad."""

from datetime import date

import pytest

from goldcheck.errors import InputError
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

CORPUS, GOLD = corpus_rows(range(40)), gold_rows(range(40))


@pytest.mark.parametrize(
    ("file", "rows", "message"),
    [
        ("corpus.csv", [{"id": "1", "body": "a"}], r"corpus.csv.*'text'.*\[corpus\] text"),
        ("corpus.csv", [*CORPUS, CORPUS[3]], r"corpus.csv.*'003'"),
        ("corpus.csv", [{"id": "1", "text": " "}], "no texts"),
        ("gold.csv", [*GOLD, {"id": "9", "topic": "helth"}], "gold.csv, row 42.*mean 'health'"),
        ("gold.csv", [*GOLD, GOLD[3]], r"gold.csv.*'003'"),
        ("gold.csv", [{"id": "x1", "topic": "tax"}], "no row matches a unit of the corpus by id"),
        ("gold.csv", [{"unit": "1", "topic": "tax"}], "add the column 'id' or 'text'"),
        ("gold.csv", [row | {"split": "train"} for row in GOLD], "row 2.*not one of dev, test"),
        ("gold.csv", [row | {"text": "other"} for row in GOLD], "the texts differ"),
        ("keywords.csv", [{"category": "sport", "keyword": "a"}], "keywords.csv, row 2"),
    ],
)
def test_bad_input_is_named_and_nothing_is_sent_or_lost(tmp_path, stub, file, rows, message):
    study = make_study(tmp_path, stub.url)
    run_plain(study)
    tables = ("units", "labels", "gold_labels", "ledger", "runs", "ingests")
    before = [query(study, f"SELECT * FROM {table}") for table in tables]
    write_csv(tmp_path / "corpus.csv", corpus_rows(range(50)))
    write_csv(tmp_path / file, rows)
    with pytest.raises(InputError, match=message):
        run_plain(study)
    assert stub.count == 4
    assert [query(study, f"SELECT * FROM {table}") for table in tables] == before


def test_ids_stay_text_and_blank_texts_are_counted_and_skipped(tmp_path, stub):
    ids = ["007", "7", "NA", "none", "1e3", "-5", "=1+1"]
    study = make_study(tmp_path, stub.url, gold=None)
    blanks = [{"id": "blank", "text": " "}]
    write_csv(tmp_path / "corpus.csv", [{"id": key, "text": "none here"} for key in ids] + blanks)
    results = run_plain(study)
    assert (results.run.units, results.run.blank) == (7, 1)
    rows = read_csv(latest(study, "labels.csv"))
    assert [row["id"] for row in rows] == [*ids[:-1], "'=1+1"]
    assert list(rows[0].items())[1:] == [
        ("topic", "none"),
        ("outcome", "answered"),
        ("reason", "ok"),
        ("scored", "True"),
        ("source", "AI-generated"),
    ]


def test_without_ids_units_link_by_text_and_repeats_stay_separate(tmp_path):
    study = make_study(tmp_path, corpus={"id": None})
    write_csv(tmp_path / "corpus.csv", [*CORPUS, CORPUS[0], CORPUS[0]])
    gold = [{"text": f" {row['text']} ", "topic": row["truth"]} for row in CORPUS]
    write_csv(tmp_path / "gold.csv", gold)
    with pytest.raises(InputError, match=r"row 2: this text occurs more than once.*Supply an id"):
        run_plain(study)
    write_csv(tmp_path / "gold.csv", gold[1:])
    correction = run_plain(study).correction["topic"]
    assert (correction.n_corpus, correction.n_audit, correction.link_by) == (42, 39, "text")
    assert read_csv(latest(study, "labels.csv"))[1]["text"] == CORPUS[1]["text"]


def test_a_glob_joins_files_and_skips_the_study_s_other_tables(tmp_path):
    study = make_study(tmp_path / "study [1]", corpus={"path": "*.csv"})
    write_csv(study.with_name("more.csv"), corpus_rows(range(40, 50)))
    assert run_plain(study).run.units == 50
    write_csv(study.with_name("again.csv"), corpus_rows([45]))
    with pytest.raises(InputError, match=r"more.csv, row 7: the id '045' is also at .*again.csv"):
        run_plain(study)


def test_gold_from_elsewhere_is_coded_and_scored_but_enters_no_share(tmp_path, stub):
    study = make_study(tmp_path, stub.url, gold={"sample": "other"})
    elsewhere = [
        {"id": f"{n:03}", "text": f"tax elsewhere {n}", "topic": "tax"} for n in range(1, 6)
    ]
    shared = {"id": "000", "text": CORPUS[0]["text"], "topic": "health"}
    write_csv(tmp_path / "gold.csv", [shared, *elsewhere])
    results = run_plain(study)
    assert (len(stub.texts), results.comparison["topic"].model.agreement.correct) == (45, 6)
    assert (results.shares["topic"]["n"].sum(), results.correction) == (40, {})
    assert len(read_csv(latest(study, "labels.csv"))) == 40
    assert run_plain(edit(study, gold=None)).run.units == 40


def test_a_study_without_gold_or_baseline_says_what_it_left_out(tmp_path):
    results = run_plain(make_study(tmp_path / "a", gold=None))
    assert (results.exit_status, results.correction, results.comparison) == (0, {}, {})
    assert "no gold labels" in results.left_out[0]
    results = run_plain(make_study(tmp_path / "b", baseline=None))
    assert results.comparison["topic"].baseline is None
    assert "no baseline" in results.left_out[0]


def test_several_variables_are_coded_together_and_analysed_apart(tmp_path, stub):
    def label(text):
        number = int(text.split()[-1])
        return {"topic": text.split()[0], "odd": ["no", "yes"][number % 2] if number else "perhaps"}

    stub.respond = lambda request: answer(request, label)
    study = make_study(tmp_path, stub.url, codebook={"variables": {"odd": {"question": "Odd?"}}})
    odd = [row | {"Odd ": ["0", "Y"][n % 2] if n < 30 else ""} for n, row in enumerate(GOLD)]
    write_csv(tmp_path / "gold.csv", odd)
    results = run_plain(study)
    assert (stub.count, results.run.failures) == (4, {"invalid_label": 1})
    scores = {name: c.model.agreement for name, c in results.comparison.items()}
    assert [(s.correct, s.n) for s in scores.values()] == [(40, 40), (29, 30)]
    assert [c.n_parse_failures for c in results.correction.values()] == [0, 1]


def test_blank_gold_cells_are_reported_above_the_scores(tmp_path):
    study = make_study(tmp_path)
    write_csv(tmp_path / "gold.csv", GOLD[:25] + [row | {"topic": ""} for row in GOLD[25:]])
    assert any("topic is blank in 15 rows" in notice.text for notice in run_plain(study).notices)


def test_ids_that_a_spreadsheet_stripped_of_zeros_link_or_are_named(tmp_path):
    study = make_study(tmp_path)
    write_csv(tmp_path / "gold.csv", [row | {"id": int(row["id"])} for row in GOLD])
    assert run_plain(study).comparison["topic"].model.agreement.n == 40
    write_csv(tmp_path / "corpus.csv", [*CORPUS, CORPUS[0] | {"id": "1000"}])
    with pytest.raises(InputError, match=r"row 2: .* leading zeros"):
        run_plain(study)


def test_a_gold_column_named_id_does_not_stand_in_for_the_corpus_s_own(tmp_path):
    study = make_study(tmp_path, corpus={"id": "doc"}, model={"columns": None})
    write_csv(tmp_path / "corpus.csv", [{"doc": r["id"], "text": r["text"]} for r in CORPUS])
    with pytest.raises(InputError, match="add the column 'doc' or 'text'"):
        run_plain(study)
    assert not (tmp_path / "goldcheck.db").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"database": "mysql://host/name"}, "URL such as postgresql"),
        ({"database": "postgresql://me:hunter2@localhost/name"}, "belongs in .* PGPASSWORD"),
        ({"database": "no/such/folder.db"}, "existing folder"),
        ({"corpus": {"path": "~nobody-here/corpus.csv"}}, "no such file"),
        ({"model": {"base_url": "http://127.0.0.1/v\t1"}}, "give an address"),
        ({"model": {"max_output_tokens": 2**64}}, "max_output_tokens"),
        ({"model": {"timeout": float("inf")}}, "timeout"),
        ({"model": {"max_cost": 5}}, "max_cost needs this model's price"),
        ({"gold": {"drawn_from": date(2999, 1, 1)}}, "in the future"),
        ({"seed": 2**64}, "seed"),
    ],
)
def test_a_setting_that_cannot_work_is_named(tmp_path, stub, changes, message):
    with pytest.raises(InputError, match=message) as refusal:
        run_plain(make_study(tmp_path, stub.url, **changes))
    assert (stub.count, "hunter2" in str(refusal.value)) == (0, False)
