"""Drawing audits, taking them back, and what the analyses then claim."""

from datetime import UTC, date, datetime

import openpyxl
import pytest

from goldcheck import audit
from goldcheck.errors import InputError
from tests.commands import goldcheck, json_of
from tests.growing import audit_a_rising_topic
from tests.sheets import fill, read_sheet, true_topic
from tests.studies import (
    TOPICS,
    corpus_rows,
    edit,
    gold_rows,
    make_study,
    query,
    run_plain,
    write_csv,
)

IMPORTED = {"provider": "column"}


@pytest.fixture
def study(tmp_path):
    return make_study(tmp_path, n=600, gold={"path": None, "sample": None}, model=IMPORTED)


def grow(study, n):
    write_csv(study.with_name("corpus.csv"), corpus_rows(range(n)))


def audit_all(study, *arguments, **options):
    drawn = audit.draw(study, *arguments, **options)
    if drawn.sheet:
        audit.add(study, fill(drawn.sheet))
    return drawn


def said(results):
    return " ".join(notice.text for notice in results.notices)


def test_a_sheet_is_blind_and_shuffled_and_has_drop_downs(study):
    run_plain(study)
    drawn = json_of("audit", "draw", study, "--n", 50)
    sheet = study.parent / "audits" / "audit-1.xlsx"
    assert (drawn["sheet"], drawn["n_drawn"], drawn["n_frame"]) == (str(sheet), 50, 600)
    rows = read_sheet(sheet)
    assert (list(rows[0]), {row["topic"] for row in rows}) == (["id", "text", "topic"], {None})
    assert [row["id"] for row in rows] != sorted(row["id"] for row in rows)
    book = openpyxl.load_workbook(sheet)
    [rule] = book["Labels"].data_validations.dataValidation
    choices = book["Codebook"][rule.formula1.partition("!")[2].replace("$", "")]
    assert (str(rule.sqref), [cell.value for (cell,) in choices]) == (
        "C2:C51",
        [*TOPICS, "uncodable"],
    )


def test_arrivals_enter_the_shares_only_once_their_sheet_is_back(tmp_path, database):
    study = make_study(tmp_path, n=600, gold=None, model=IMPORTED, database=database)
    first = audit_all(study, 120)
    grow(study, 900)
    for _ in range(2):  # before the draw, and while its sheet is out
        results = run_plain(study)
        correction = results.correction["topic"]
        assert (correction.n_corpus, correction.n_unaudited) == (600, 300)
        assert "`goldcheck audit draw`" in said(results)
        second = audit.draw(study)
    assert second.audit is None  # the same units again, as for a sheet that was lost
    assert 40 <= second.n_on_sheet <= 80
    assert audit.add(study, fill(second.sheet)).complete
    results = run_plain(study)
    correction = results.correction["topic"]
    assert (correction.n_corpus, correction.n_unaudited, correction.n_strata) == (900, 0, 1)
    assert correction.n_audit == results.gold["n_test"] > first.n_test
    assert (results.gold["version"], results.gold["n_awaited"]) == (2, 0)


def test_a_rising_topic_is_claimed_only_after_its_audit_and_is_then_covered(tmp_path):
    outcomes = [audit_a_rising_topic(tmp_path / str(seed), seed) for seed in range(3)]
    assert outcomes == [(False, True)] * 3


@pytest.mark.parametrize("from_file", [False, True])
def test_small_arrivals_pool_into_one_stratum(tmp_path, from_file):
    gold = {} if from_file else {"path": None}
    study = make_study(tmp_path, n=300, audited=30, gold=gold, model=IMPORTED)
    run_plain(study) if from_file else audit_all(study, 30)
    sizes = []
    for n in range(305, 335, 5):
        grow(study, n)
        sizes.append(audit_all(study).n_drawn)
    assert min(sizes) == 0 < max(sizes)
    correction = run_plain(study).correction["topic"]
    assert (correction.n_corpus, correction.n_strata) == (330, 1)
    assert correction.n_audit == 30 + sum(sizes)


def test_strata_give_each_label_ten_test_units_and_every_analysis_their_weights(study):
    rows = corpus_rows(range(600))
    for number, row in enumerate(rows):  # the model is wrong wherever it says "tax", and only there
        said = "tax" if number < 30 else "none" if number < 34 else "health"
        row.update(truth=said, text=f"{'health' if said == 'tax' else said} {number}")
    write_csv(study.with_name("corpus.csv"), rows)
    with pytest.raises(InputError, match="Finish `goldcheck run` first"):
        audit.draw(study, 40, stratify=True)
    run_plain(study)
    drawn = audit_all(study, 40, stratify=True)
    assert drawn.table["test"].tolist() == [38, 4, 10]
    results = run_plain(study)
    shares = results.correction["topic"].table["share_corrected"].tolist()
    assert shares == pytest.approx([596 / 600, 0, 4 / 600])
    assert results.comparison["topic"].model.agreement.estimate == pytest.approx(570 / 600)
    assert results.lambda_grid["topic"].n_strata == 3
    write_csv(study.with_name("corpus.csv"), rows + corpus_rows(range(600, 660)))
    run_plain(study)
    assert audit_all(study).table["drawn"].tolist()[1] == 20  # the rate of each label goes on
    assert run_plain(study).correction["topic"].n_strata == 3


def test_a_top_up_draws_other_units_and_keeps_one_stratum(study):
    first, more = audit_all(study, 50), audit_all(study, 70)
    assert not {r["id"] for r in read_sheet(first.sheet)} & {
        r["id"] for r in read_sheet(more.sheet)
    }
    grow(study, 1200)
    assert 90 < audit_all(study).n_drawn < 150
    assert run_plain(study).correction["topic"].n_strata == 1


def test_disagreements_are_provisional_until_they_are_settled(study):
    sheet = audit.draw(study, 60).sheet
    disputed = {row["id"] for row in read_sheet(sheet)[:6]}

    def second_opinion(row):
        return TOPICS[TOPICS.index(true_topic(row)) - (row["id"] in disputed)]

    copies = [study.parent / name / sheet.name for name in ("first", "second")]
    added = audit.add(study, fill(sheet, to=copies[0]), fill(sheet, second_opinion, copies[1]))
    assert (added.n_gold, added.n_unsettled, added.complete) == (54, 6, False)
    assert added.alpha["topic"].ci_lo < added.alpha["topic"].alpha < 0.87
    assert {row["id"] for row in read_sheet(added.disagreements)} == disputed
    results = run_plain(study)
    assert results.correction["topic"].n_audit == 60
    assert "disagreement on 6 units is unsettled" in said(results)
    rival = fill(added.disagreements, second_opinion, study.with_name("rival.csv"))
    with pytest.raises(InputError, match="Two sheets of rulings"):
        audit.add(study, fill(added.disagreements), rival)
    settled = audit.add(study, fill(added.disagreements))
    assert (settled.complete, settled.alpha["topic"].alpha) == (True, added.alpha["topic"].alpha)
    results = run_plain(study)
    assert (results.correction["topic"].accuracy_audit, results.gold["n_coders"]) == (1, 2)
    assert query(study, "SELECT count(*) FROM codings") == [(126,)]
    assert [e["details"]["version"] for e in results.ledger if e["event"] == "gold_stored"] == [
        1,
        2,
    ]


def test_a_half_finished_sheet_is_reported_and_can_be_finished(study):
    sheet = audit.draw(study, 40).sheet
    half = {row["id"] for row in read_sheet(sheet)[:25]}
    done = goldcheck(
        "audit",
        "add",
        study,
        fill(sheet, lambda r: f"{true_topic(r).upper()} " * (r["id"] in half)),
    )
    assert "a label is missing for 15 units" in done.stdout
    assert "missing for 15 of the 40 drawn units" in said(run_plain(study))
    with pytest.raises(InputError, match="100% of its labels match"):
        audit.add(study, fill(sheet, to=study.with_name("final.xlsx")))
    with pytest.raises(InputError, match="if it is theirs, and else"):
        audit.add(study, fill(sheet, lambda _: "tax"))
    added = audit.add(study, fill(sheet))
    assert (added.complete, added.table["new"][0], added.alpha) == (True, 15, {})
    assert run_plain(study).correction["topic"].accuracy_audit == 1


def test_a_variable_that_the_first_sheet_lacked_speaks_only_for_later_units(study):
    audit_all(study, 60)
    variables = {"urgent": {"question": "Urgent?"}}
    edit(study, codebook={"variables": variables}, model={"columns": {"urgent": "flag"}})
    write_csv(study.with_name("corpus.csv"), [r | {"flag": "0"} for r in corpus_rows(range(900))])
    audit.add(study, fill(fill(audit.draw(study).sheet), lambda _: "y", variable="urgent"))
    correction = run_plain(study).correction
    assert (correction["topic"].n_corpus, correction["urgent"].n_corpus) == (900, 300)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda rows: [*rows, {"id": "x", "text": "", "topic": "tax"}], "row 12: no audit"),
        (lambda rows: [rows[0] | {"text": rows[1]["text"]}], "belongs to another id"),
        (lambda rows: [rows[0] | {"topic": "taxes"}], "Did you mean 'tax'"),
        (lambda rows: [row | {"topic": ""} for row in rows], "no row has a label"),
    ],
)
def test_a_damaged_sheet_is_refused_whole(study, damage, message):
    filled = fill(audit.draw(study, 10, out=study.with_name("sheet.csv")).sheet)
    write_csv(filled, damage(read_sheet(filled)))
    with pytest.raises(InputError, match=message):
        audit.add(study, filled)
    assert query(study, "SELECT count(*) FROM codings") == [(0,)]


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_formulas_stay_text_and_ids_that_a_spreadsheet_changed_still_link(study, ending):
    rows = [
        {"id": "-7x", "text": "=1+1", "truth": "tax"},
        {"id": "1234567890123456789", "text": "{=2+2}", "truth": "tax"},
    ]
    write_csv(study.with_name("corpus.csv"), rows)
    sheet = audit.draw(study, out=study.with_name(f"sheet.{ending}")).sheet
    if ending == "xlsx":
        assert {c.data_type for c in openpyxl.load_workbook(sheet)["Labels"]["B"]} == {"s"}
    else:
        assert "'=1+1" in sheet.read_text()
    filled = fill(sheet, lambda _: "tax", study.with_name("filled.csv"))
    filled.write_text(filled.read_text().replace("1234567890123456789", "1.23457E+18"))
    assert audit.add(study, filled).n_gold == 2
    with pytest.raises(InputError, match="may hold someone's labels"):
        audit.draw(make_study(study.parent / "other", gold=None), out=sheet)


def test_an_edit_that_costs_the_audit_a_label_takes_the_edited_units_out(study):
    first = read_sheet(audit_all(study, 100).sheet)
    rows = corpus_rows(range(600))
    for row in rows[:120]:
        row["text"] += " (amended)"
    write_csv(study.with_name("corpus.csv"), rows)
    assert run_plain(study).correction["topic"].n_unaudited == 120
    again = audit_all(study)  # the same units, in their new wording
    assert (again.audit, again.n_on_sheet) == (None, sum(r["id"] < "120" for r in first))
    results = run_plain(study)
    assert (results.correction["topic"].n_corpus, results.gold["n_stale"]) == (600, 0)


def test_file_rows_for_later_arrivals_are_a_stratum_of_their_own(tmp_path):
    study = make_study(tmp_path, n=90, audited=45, model=IMPORTED)
    run_plain(study)
    grow(study, 300)
    write_csv(tmp_path / "gold.csv", gold_rows([*range(45), *range(90, 102)]))
    with pytest.raises(InputError, match=r"Set \[gold\] drawn_from"):
        run_plain(study)
    results = run_plain(edit(study, gold={"drawn_from": datetime.now(UTC).date()}))
    assert [(s["units"], s["test"]) for s in results.gold["strata"]] == [(90, 45), (210, 12)]
    assert results.comparison["topic"].weighted


def test_labels_chosen_some_other_way_stay_out_of_a_drawn_audit(study):
    drawn = audit.draw(edit(study, gold={"path": "gold.csv", "sample": "other"}), 50)
    assert run_plain(study).correction == {}  # the sheet is still out
    audit.add(study, fill(drawn.sheet))
    results = run_plain(study)
    assert results.correction["topic"].n_audit == drawn.n_test
    assert (results.comparison["topic"].excerpts_scored, results.gold["n_undrawn"]) == (50, 550)


def test_an_audit_unlike_the_corpus_is_flagged(tmp_path):
    study = make_study(tmp_path, n=600, model=IMPORTED)
    write_csv(tmp_path / "gold.csv", gold_rows(range(0, 180, 3)))
    assert "does not look like a random sample" in said(run_plain(study))


def test_a_plan_comes_from_a_stated_accuracy_or_the_dev_split(tmp_path):
    study = make_study(tmp_path, n=3000, audited=200, gold={"test_share": 0.5})
    assert "--accuracy" in goldcheck("audit", "plan", study).stderr
    stated = json_of("audit", "plan", study, "--accuracy", 0.8)
    assert stated["n_draw"] == 2 * stated["n_test"]
    assert not (tmp_path / "goldcheck.db").exists()
    looks = len(run_plain(study).ledger)
    plan = audit.plan(study, 0.1)
    assert 70 < plan.variables["topic"].n_pilot < 130
    assert plan.n_test < audit.plan(study, 0.05).n_test
    assert query(study, "SELECT count(*) FROM ledger") == [(looks,)]


def test_units_whose_split_was_set_by_hand_stay_out_of_the_frame(study):
    hard_cases = [row | {"split": "dev"} for row in gold_rows(range(0, 300, 3))]
    write_csv(study.with_name("gold.csv"), hard_cases)
    drawn = audit_all(edit(study, gold={"path": "gold.csv", "sample": "other"}), 90)
    assert (drawn.n_frame, drawn.n_split_by_hand) == (500, 100)
    results = run_plain(study)
    assert results.correction["topic"].n_unaudited == 100
    assert ("set by hand" in said(results), "audit draw" in said(results)) == (True, False)
    write_csv(study.with_name("gold.csv"), [r | {"split": "dev"} for r in gold_rows(range(50))])
    with pytest.raises(InputError, match="no longer be drawn fairly"):
        audit.draw(study, 10)


def test_arrivals_do_not_pool_with_units_whose_top_up_is_still_out(study):
    audit_all(study, 60)
    more = audit.draw(study, 60)
    grow(study, 900)
    audit_all(study)
    assert run_plain(study).correction["topic"].n_strata == 2
    audit.add(study, fill(more.sheet))
    results = run_plain(study)
    assert (results.correction["topic"].n_strata, results.gold["n_coders"]) == (1, 1)


def test_a_label_with_few_units_has_them_all_in_the_test_split(study):
    rows = [
        row | {"truth": "tax" if row["id"] < "004" else "none"} for row in corpus_rows(range(99))
    ]
    write_csv(study.with_name("corpus.csv"), rows)
    run_plain(edit(study, gold={"test_share": 0.2}))
    assert audit_all(study, 20, stratify=True).table["test"].tolist() == [10, 4]
    assert run_plain(study).correction["topic"].n_unaudited == 0


def test_a_draw_can_be_cancelled_until_it_is_labelled(study):
    audit.draw(study, 500)
    assert json_of("audit", "cancel", study) == {"audit": 1, "n_drawn": 500}
    audit_all(study, 60)
    audit.draw(study, 200)
    audit.cancel(study)
    assert query(study, "SELECT test_chance FROM chances") == [(0.1,)]
    assert run_plain(study).gold["n_awaited"] == 0
    with pytest.raises(InputError, match="Labels have been added for audit 2"):
        audit.cancel(study)


def test_a_date_before_the_first_reading_is_not_taken_on_trust(tmp_path):
    study = make_study(tmp_path, n=600, audited=60, gold={"drawn_from": date(2020, 1, 1)})
    with pytest.raises(InputError, match="span only 10%"):
        run_plain(study)
    write_csv(tmp_path / "gold.csv", gold_rows(range(0, 600, 10)))
    assert "before goldcheck first read the corpus" in said(run_plain(study))


def test_a_top_up_of_a_short_corpus_leaves_the_missing_units_their_own_weight(study):
    rows = [  # the model misses the topic in the first fifth, and only there
        {"id": n, "text": f"{'health' if n < 200 else 'none'} {n}", "truth": "none"}
        for n in range(1000)
    ]
    write_csv(study.with_name("corpus.csv"), rows)
    audit_all(study, 100)
    write_csv(study.with_name("corpus.csv"), rows[:200])
    sheet = audit.draw(study, 75).sheet
    write_csv(study.with_name("corpus.csv"), rows)
    audit.add(study, fill(sheet))
    correction = run_plain(study).correction["topic"]
    assert (correction.n_corpus, correction.n_strata) == (1000, 2)
    assert correction.table["share_corrected"][0] == pytest.approx(0.2)


def test_a_few_units_that_missed_a_top_up_are_covered_by_the_next_draw(study):
    drawn = {row["id"] for row in read_sheet(audit_all(study, 30).sheet)}
    missing = [row for row in corpus_rows(range(600)) if row["id"] not in drawn][:3]
    write_csv(
        study.with_name("corpus.csv"), [r for r in corpus_rows(range(600)) if r not in missing]
    )
    audit_all(study, 30)
    grow(study, 600)
    assert run_plain(study).correction["topic"].n_unaudited == 3
    assert audit_all(study).n_frame == 3
    correction = run_plain(study).correction["topic"]
    assert (correction.n_unaudited, correction.n_strata) == (0, 1)


def rare_tax(folder, **gold):
    study = make_study(folder, n=1, gold={"path": None, "test_share": 0.3} | gold, model=IMPORTED)
    rows = [
        row | {"truth": "tax" if row["id"] < "016" else "none"} for row in corpus_rows(range(200))
    ]
    write_csv(folder / "corpus.csv", rows)
    return study


def test_a_cancelled_draw_leaves_no_split_behind(tmp_path):
    cancelled, fresh = rare_tax(tmp_path / "cancelled"), rare_tax(tmp_path / "fresh")
    run_plain(cancelled)
    assert audit.draw(cancelled, 20, stratify=True).table["test"].tolist()[1] == 16
    audit.cancel(cancelled)
    for study in (cancelled, fresh):
        audit.draw(study, 150)
    splits = "SELECT key, split FROM units ORDER BY key"
    assert query(cancelled, splits) == query(fresh, splits)


def test_units_whose_split_was_fixed_at_other_odds_are_a_stratum_of_their_own(tmp_path):
    study = rare_tax(tmp_path, path="gold.csv", sample="other")
    write_csv(tmp_path / "gold.csv", gold_rows(range(100)))
    run_plain(study)
    audit_all(edit(study, gold={"test_share": 1}), 120)
    early, late = run_plain(study).gold["strata"]
    assert (early["units"], late["units"], late["test_rate"]) == (100, 100, 0.6)
    assert early["test_rate"] == early["test"] / 100 < 0.3


def test_a_top_up_at_other_odds_than_the_gold_file_s_splits_is_refused(tmp_path):
    study = rare_tax(tmp_path, path="gold.csv", sample="other")
    write_csv(tmp_path / "gold.csv", gold_rows(range(100)))
    audit_all(study, 60)
    with pytest.raises(InputError, match=r"another \[gold\] test_share"):
        audit.draw(edit(study, gold={"test_share": 1}), 30)


def test_a_gold_file_that_appears_while_the_corpus_is_short_still_speaks_for_all(tmp_path):
    study = make_study(tmp_path, n=600, gold=None, model=IMPORTED)
    run_plain(study)
    write_csv(tmp_path / "gold.csv", gold_rows(range(0, 600, 10)))
    grow(study, 100)
    run_plain(edit(study, gold={"path": "gold.csv", "sample": "random", "test_share": 1}))
    grow(study, 600)
    strata = run_plain(study).gold["strata"]
    assert [(stratum["units"], stratum["test"]) for stratum in strata] == [(500, 50), (100, 10)]


def test_a_plan_promises_no_more_test_labels_than_the_corpus_gives(tmp_path):
    study = make_study(tmp_path, n=300, gold={"path": None, "test_share": 0.5})
    plan = audit.plan(study, 0.05, accuracy=0.8)
    assert (plan.n_draw, "out of reach" in str(plan)) == (300, True)
    assert plan.n_needed > plan.n_test == audit.draw(study, plan.n_draw).n_test


def test_a_coder_may_be_called_id(study):
    sheet = fill(audit.draw(study, 20).sheet)
    audit.add(study, sheet, coder="id")
    assert audit.add(study, sheet, coder="text").alpha["topic"].n_coders == 2


def test_a_gold_file_that_replaces_a_cancelled_draw_gets_no_forced_split(tmp_path):
    cancelled, fresh = rare_tax(tmp_path / "cancelled"), rare_tax(tmp_path / "fresh")
    run_plain(cancelled)
    audit.draw(cancelled, 20, stratify=True)
    for study in (cancelled, fresh):
        write_csv(study.with_name("gold.csv"), gold_rows(range(0, 200, 2)))
        run_plain(edit(study, gold={"path": "gold.csv"}))
    audit.cancel(cancelled)
    assert run_plain(cancelled).table.equals(run_plain(fresh).table)


@pytest.mark.parametrize(
    ("split", "strata"), [("dev", [(500, 250)]), ("", [(100, 50), (500, 250)])]
)
def test_a_random_file_sets_apart_the_splits_that_an_earlier_one_fixed(study, split, strata):
    write_csv(study.with_name("gold.csv"), [r | {"split": split} for r in gold_rows(range(100))])
    run_plain(edit(study, gold={"path": "gold.csv", "sample": "other", "test_share": 0.2}))
    write_csv(study.with_name("gold.csv"), gold_rows(range(0, 600, 2)))
    results = run_plain(edit(study, gold={"sample": "random", "test_share": 1}))
    assert [(stratum["units"], stratum["drawn"]) for stratum in results.gold["strata"]] == strata


def test_a_file_with_splits_that_is_declared_random_after_all_is_an_audit(study):
    write_csv(
        study.with_name("gold.csv"), [r | {"split": "test"} for r in gold_rows(range(0, 600, 7))]
    )
    run_plain(edit(study, gold={"path": "gold.csv", "sample": "other"}))
    assert run_plain(edit(study, gold={"sample": "random"})).correction["topic"].n_corpus == 600


def test_rows_that_a_random_file_loses_block_no_top_up(tmp_path):
    study = make_study(tmp_path, n=300, gold={"test_share": 0.1}, model=IMPORTED)
    rows = [row | {"split": "test"} for row in gold_rows(range(0, 300, 5))]
    for kept in (rows, rows[2:]):
        write_csv(tmp_path / "gold.csv", kept)
        run_plain(study)
    assert audit.draw(study, 30).n_drawn == 30


def test_a_tiny_stratum_neither_takes_a_top_up_s_place_nor_sets_the_rate(study):
    drawn = {row["id"] for row in read_sheet(audit_all(study, 30).sheet)}
    gone = next(row for row in corpus_rows(range(600)) if row["id"] not in drawn)
    write_csv(study.with_name("corpus.csv"), [r for r in corpus_rows(range(600)) if r != gone])
    audit_all(study, 30)
    grow(study, 600)
    assert audit_all(study, 60).n_drawn == 60
    grow(study, 602)
    audit_all(study, 5)
    grow(study, 1602)
    assert 150 < audit.draw(study).n_drawn < 250


def test_texts_that_a_csv_sheet_guards_keep_their_wording(study):
    rows = [row | {"text": f"@{row['text']}"} for row in corpus_rows(range(40))]
    write_csv(study.with_name("corpus.csv"), rows)
    old = fill(audit.draw(study, out=study.with_name("a.csv")).sheet, lambda _: "tax")
    write_csv(study.with_name("corpus.csv"), [row | {"text": f"{row['text']}!"} for row in rows])
    new = fill(audit.draw(study, out=study.with_name("b.csv")).sheet, lambda _: "none")
    added = audit.add(study, old)
    assert (added.n_gold, added.n_unlabelled, added.complete) == (0, 40, False)
    write_csv(old, [{"id": row["id"], "topic": "tax"} for row in rows])
    with pytest.raises(InputError, match="does not show which wording"):
        audit.add(study, old)
    results = run_plain(edit(study, gold={"path": new.name, "sample": "other"}))
    assert (results.gold["n_stale"], results.gold["n_test"]) == (0, 40)
