"""Blank cells, uncodable texts and unsettled disagreements."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import goldcheck
from goldcheck import audit
from goldcheck.auditing.skips import passed_over
from tests import commands
from tests.report.reading import everywhere
from tests.sheets import fill, read_sheet, true_topic
from tests.studies import TOPICS, corpus_rows, edit, make_study, run_plain, write_csv


def study_of(folder, **changes):
    settings = {"gold": {"path": None, "sample": None}, "model": {"provider": "column"}}
    return make_study(folder, **{"n": 600, "baseline": None} | settings | changes)


def where_it_applies(otherwise):
    return lambda row: otherwise if true_topic(row) == "none" else true_topic(row)


def test_cells_left_blank_where_nothing_applies_withhold_the_correction(tmp_path):
    study = study_of(tmp_path, corpus={"by": ["truth"]})
    sheet = audit.draw(study, 200).sheet
    returned = audit.add(study, fill(sheet, where_it_applies(None)))
    n_blank = sum(true_topic(row) == "none" for row in read_sheet(sheet))
    assert n_blank - 3 <= returned.n_skipped["topic"] <= n_blank  # the last rows may be to come
    results = run_plain(study)
    assert results.correction == results.lambda_grid == {}
    assert results.groups["topic"]["truth"].table["share_corrected"].isna().all()
    assert results.gold.n_skipped == returned.n_skipped
    assert all("withheld: the coders skipped it" in shown for shown in everywhere(results))
    assert goldcheck.export(study, gold=True)["topic_inclusion"].isna().all()
    assert goldcheck.verify(goldcheck.bundle(study)["path"]).verified

    assert audit.add(study, fill(audit.draw(study).sheet, lambda _: "Uncodable ")).complete
    results = run_plain(study)
    table = results.correction["topic"].table.set_index("category")
    assert list(table.index) == [*TOPICS, "uncodable"]
    assert table["share_corrected"]["health"] == pytest.approx(1 / 3)
    assert table["ci_lo"]["uncodable"] < 1 / 3 < table["ci_hi"]["uncodable"]
    assert results.comparison["topic"].excerpts_scored == 200 - n_blank
    assert all(f"{n_blank} test units marked uncodable" in shown for shown in everywhere(results))
    assert goldcheck.verify(goldcheck.bundle(study)["path"]).verified


@pytest.mark.parametrize(
    ("done", "n_skipped"),
    [
        (range(100), 0),
        (range(197), 0),
        (range(100, 200), 0),
        ([*range(50), *range(100, 150)], 0),
        ([*range(40), *range(41, 100)], 1),
    ],
    ids=["first half", "nearly all", "second half", "two of four coders", "one skip"],
)
def test_an_unfinished_sheet_or_a_rare_skip_leaves_the_correction(tmp_path, done, n_skipped):
    study = study_of(tmp_path)
    sheet = audit.draw(study, 200).sheet
    ids = {read["id"] for place, read in enumerate(read_sheet(sheet)) if place in done}
    audit.add(study, fill(sheet, lambda row: true_topic(row) if row["id"] in ids else None))
    results = run_plain(study)
    assert results.gold.n_skipped.get("topic", 0) == n_skipped
    assert results.correction["topic"].n_audit == len(done)


def test_skips_are_counted_for_each_variable_and_a_mark_touches_no_other(tmp_path):
    other = {"question": "Which?", "categories": TOPICS}
    model = {"provider": "column", "columns": {"other": "truth"}}
    study = study_of(tmp_path, codebook={"variables": {"other": other}}, model=model)
    sheet = fill(audit.draw(study, 200).sheet, where_it_applies(None))
    assert [c.value for c in openpyxl.load_workbook(sheet)["Codebook"]["B"]].count("uncodable") == 2
    audit.add(study, fill(sheet, variable="other"), coder="a")
    results = run_plain(study)
    assert (list(results.gold.n_skipped), list(results.correction)) == (["topic"], ["other"])
    returned = audit.add(study, fill(audit.draw(study).sheet, lambda _: "uncodable"), coder="a")
    assert (returned.complete, returned.table["changed"].sum()) == (True, 0)
    assert run_plain(study).correction["other"].table.equals(results.correction["other"].table)


@pytest.mark.parametrize("order", ["id", "topic"])
def test_blank_rows_of_a_gold_file_are_skips_even_if_sorted_to_its_end(tmp_path, order):
    study, gold = study_of(tmp_path, gold={}), tmp_path / "gold.csv"
    rows = [{"id": r["id"], "topic": where_it_applies("")(r)} for r in corpus_rows(range(200))]
    write_csv(gold, sorted(rows, key=lambda row: row[order] or "z"))
    results = run_plain(study)
    assert (results.correction, results.gold.n_skipped) == ({}, {"topic": 66})
    options = "--model-column", "truth", "--gold-column", "topic"
    refused = commands.goldcheck("correct", tmp_path / "corpus.csv", gold, *options)
    assert (refused.returncode, "66 rows" in refused.stderr) == (2, True)
    write_csv(gold, [row | {"topic": row["topic"] or "uncodable"} for row in rows])
    listed = "--categories", ",".join(TOPICS)
    result = commands.json_of("correct", tmp_path / "corpus.csv", gold, *options, *listed)
    assert result["table"][-1]["share_corrected"] == pytest.approx(0.33)


def test_a_gold_file_that_lists_the_whole_corpus_has_no_skips(tmp_path):
    study = study_of(tmp_path, gold={})
    rows = corpus_rows(range(600))
    drawn = [{"id": r["id"], "topic": r["truth"] * (n % 5 == 0)} for n, r in enumerate(rows)]
    write_csv(tmp_path / "gold.csv", drawn)
    assert run_plain(study).correction["topic"].n_audit == 120


@pytest.mark.parametrize("rate", [0.02, 0.3, 0.76, 0.95])
def test_skips_at_any_rate_are_told_from_the_rest_of_a_sheet(rate):
    rng, found, made = np.random.default_rng(1), 0, 0
    for _ in range(30):
        empty = pd.Series(np.append(rng.random(299) < rate, [False] + [True] * 200))
        found, made = found + passed_over(empty).sum(), made + empty[:300].sum()
    assert found / made == pytest.approx(1, abs=0.1)


def test_an_unsettled_unit_takes_one_coders_label_so_the_hard_cases_stay(tmp_path):
    study = study_of(tmp_path)
    sheet = audit.draw(study, 600).sheet
    sheets = fill(sheet), fill(sheet, where_it_applies("tax"), tmp_path / "second.csv")
    returned = audit.add(study, *sheets)
    assert (returned.n_unsettled, returned.n_gold, returned.complete) == (200, 400, False)
    results = run_plain(study)
    assert results.correction["topic"].n_audit == 600
    wrong = 600 - results.comparison["topic"].model.agreement.correct
    assert wrong == pytest.approx(100, abs=4 * 50**0.5)
    assert all("chosen by the seed" in shown for shown in everywhere(results))
    assert goldcheck.verify(goldcheck.bundle(study)["path"]).verified
    assert run_plain(edit(study, seed=2)).gold.hash != results.gold.hash

    twin = study_of(tmp_path / "twin")
    audit.draw(twin, 600)
    audit.add(twin, *sheets[::-1])
    assert run_plain(twin).gold.hash == results.gold.hash
    audit.add(study, fill(returned.disagreements))
    assert run_plain(study).comparison["topic"].model.agreement.correct == 600


@pytest.mark.parametrize("rows", [range(300), range(600)], ids=["a stretch", "the whole corpus"])
def test_blank_rows_in_a_file_that_nobody_shuffled(tmp_path, rows):
    study = study_of(tmp_path, gold={})
    blank = range(100, 200) if len(rows) == 300 else range(2, 600, 3)
    labels = [
        {"id": r["id"], "topic": r["truth"] * (int(r["id"]) not in blank)}
        for r in corpus_rows(rows)
    ]
    write_csv(tmp_path / "gold.csv", labels)
    results = run_plain(study)
    assert results.correction == {}
    assert "the gold file" in next(n.text for n in results.notices if "withheld" in n.text)


def test_one_blank_in_a_census_withholds_nothing(tmp_path):
    study = study_of(tmp_path, n=300)
    sheet = audit.draw(study, 300).sheet
    audit.add(study, fill(sheet, lambda row: None if row["id"] == "007" else true_topic(row)))
    assert run_plain(study).correction["topic"].n_audit == 299
