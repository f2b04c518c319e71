"""A human label counts only for the categories that its coder had."""

import shutil
from pathlib import Path

import pytest

import goldcheck
from goldcheck import audit
from tests.auditing.test_format_0001 import copy_to_server
from tests.report.reading import everywhere
from tests.sheets import fill, read_sheet
from tests.studies import TOPICS, edit, make_study, read_csv, run_plain, write_csv

WITHOUT_TAX = ["health", "none"]
WITHHELD = "The corrected shares of topic are withheld: its categories have changed"


def offer(study, categories):
    return edit(study, codebook={"variables": {"topic": {"categories": categories}}})


def without_tax(row):
    return row["text"].split()[0].replace("tax", "none")


def shares(results):
    return results.correction["topic"].table.set_index("category")["share_corrected"].to_dict()


def study_of(folder, categories, **changes):
    settings = {"gold": {"path": None, "sample": None}, "model": {"provider": "column"}}
    return offer(make_study(folder, n=300, baseline=None, **settings | changes), categories)


@pytest.mark.parametrize("added", ["after the labels", "while the sheet is out"])
@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_an_added_category_is_corrected_only_once_the_same_units_are_relabelled(
    tmp_path, database, added, ending
):
    study = study_of(tmp_path, WITHOUT_TAX, database=database)
    first = audit.draw(study, 90, out=tmp_path / f"first.{ending}").sheet
    if added == "after the labels":
        audit.add(study, fill(first, without_tax), coder="a")
        assert "topic" in run_plain(study).correction
    offer(study, TOPICS)
    returned = audit.add(study, fill(first, without_tax), coder="a")
    assert (returned.n_outdated, returned.n_gold, returned.n_skipped) == ({"topic": 90}, 0, {})
    results = run_plain(study)
    assert results.correction == results.lambda_grid == results.comparison == {}
    assert all(WITHHELD in shown for shown in everywhere(results))
    assert goldcheck.verify(goldcheck.bundle(study)["path"]).verified

    again = audit.draw(study, out=tmp_path / f"again.{ending}").sheet
    rows = read_sheet(again)
    assert [row["id"] for row in rows] == [row["id"] for row in read_sheet(first)]
    half = fill(again, lambda row: row["text"].split()[0] if row in rows[:45] else None)
    audit.add(study, half, coder="b")
    assert "the 45 units to label again" in str(run_plain(study))
    returned = audit.add(study, fill(again), coder="b")
    assert (returned.complete, returned.n_unsettled) == (True, 0)
    audit.add(study, fill(first, without_tax), coder="b")  # an old sheet undoes nothing
    assert shares(run_plain(study)) == pytest.approx(dict.fromkeys(TOPICS, 1 / 3))


def test_a_relabelled_sheet_counts_though_nobody_chose_the_new_category(tmp_path):
    study = study_of(tmp_path, TOPICS)
    audit.add(study, fill(audit.draw(study, 90).sheet))
    offer(study, [*TOPICS, "sport"])
    audit.add(study, fill(audit.draw(study).sheet))
    assert shares(run_plain(study))["sport"] == 0


def test_order_spelling_meanings_and_an_unused_category_cost_no_label(tmp_path):
    study = study_of(tmp_path, [*TOPICS, "sport"])
    audit.add(study, fill(audit.draw(study, 90).sheet))
    offer(study, ["none", "Tax", "health"])
    assert run_plain(study).correction["topic"].n_audit == 90


def test_a_removed_category_needs_its_own_units_again_and_restoring_it_needs_none(tmp_path):
    study = study_of(tmp_path, TOPICS)
    sheet = audit.draw(study, 90).sheet
    audit.add(study, fill(sheet), coder="a")
    assert WITHHELD in str(run_plain(offer(study, WITHOUT_TAX)))
    again = audit.draw(study).sheet
    assert {row["text"].split()[0] for row in read_sheet(again)} == {"tax"}
    assert shares(run_plain(offer(study, TOPICS)))["tax"] == pytest.approx(1 / 3)
    assert audit.add(offer(study, WITHOUT_TAX), fill(again, without_tax), coder="a").complete


@pytest.mark.parametrize("remedy", ["the sheet", "a mark"])
def test_a_gold_file_is_tied_to_the_categories_that_it_came_with(tmp_path, remedy):
    study, gold = study_of(tmp_path, TOPICS, audited=90, gold={}), tmp_path / "gold.csv"
    run_plain(study)
    results = run_plain(offer(study, [*TOPICS, "sport"]))
    assert (results.correction, results.gold.n_outdated) == ({}, {"topic": 90})
    if remedy == "the sheet":
        audit.add(study, fill(audit.draw(study).sheet))
    else:
        assert f"holds {results.gold.codebook_mark}" in str(results)
        write_csv(gold, [row | {"codebook": results.gold.codebook_mark} for row in read_csv(gold)])
    assert run_plain(study).correction["topic"].n_audit == 90


def test_another_variable_keeps_its_correction(tmp_path):
    other = {"question": "Which?", "categories": TOPICS}
    model = {"provider": "column", "columns": {"other": "truth"}}
    study = study_of(tmp_path, WITHOUT_TAX, codebook={"variables": {"other": other}}, model=model)
    audit.add(study, fill(fill(audit.draw(study, 90).sheet, without_tax), variable="other"))
    assert list(run_plain(offer(study, TOPICS)).correction) == ["other"]


def test_a_category_that_came_halfway_through_a_sheet_revives_no_earlier_label(tmp_path):
    study = study_of(tmp_path, WITHOUT_TAX)
    sheet = audit.draw(study, 90).sheet
    early = read_sheet(sheet)[:60]
    mixed = fill(sheet, lambda row: without_tax(row) if row in early else row["text"].split()[0])
    returned = audit.add(offer(study, TOPICS), mixed, coder="a")
    assert WITHHELD in str(run_plain(study))
    assert returned.codebook_mark in str(returned)
    rows = [row | {"codebook": returned.codebook_mark} for row in read_sheet(fill(sheet))]
    write_csv(tmp_path / "marked.csv", rows)
    audit.add(study, tmp_path / "marked.csv", coder="a")
    assert shares(run_plain(study))["tax"] == pytest.approx(1 / 3)


def test_a_category_that_no_coder_chose_is_named(tmp_path):
    study = study_of(tmp_path, TOPICS)
    audit.add(study, fill(audit.draw(study, 90).sheet, without_tax))
    assert "“tax” to" in str(run_plain(study)).partition("no coder chose it")[0]


@pytest.mark.parametrize(
    ("name", "is_withheld"),
    [
        ("run_after_labels", True),
        ("run_before_draw", True),
        ("sheet_was_out", True),
        ("gold_file", True),
        ("added_before_draw", False),
    ],
)
def test_a_category_that_was_added_under_format_0001(tmp_path, database, name, is_withheld):
    """The archive was made by that release, and is never made anew."""
    shutil.unpack_archive(Path(__file__).with_name("format-0001-categories.zip"), tmp_path)
    study = tmp_path / name / "study.toml"
    if "://" in database:
        copy_to_server(study, database)
    assert (WITHHELD in str(run_plain(study))) == is_withheld
    if is_withheld:
        audit.add(study, fill(audit.draw(study).sheet), coder="again")
    assert shares(run_plain(study))["tax"] == pytest.approx(1 / 3)
