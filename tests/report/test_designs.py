"""Estimators, unaudited units, weights, pilots and masking, as the reader is told of them."""

from dataclasses import replace

import pytest

from goldcheck import audit
from goldcheck.analysis.gather import gather_evidence
from goldcheck.analysis.notices import Notice
from goldcheck.coding.selection import Pilot
from goldcheck.report.markdown import pages
from goldcheck.report.sections.methods import methods_paragraph
from goldcheck.report.sections.shares import estimator_notes
from tests.report.reading import Page, everywhere, in_order, summary
from tests.sheets import fill, true_topic
from tests.studies import corpus_rows, make_study, run_plain, write_csv

SIMULATE = {"accuracy": 0.7, "favours": {"topic": "tax"}, "no_answer_rate": 0.05}
WHOLE = ("Whole corpus", "whole-corpus", "of the corpus it")


@pytest.fixture(scope="module")
def stratified(tmp_path_factory):
    """Two coders who differ on 3 units and skip 2, and then 200 units that no audit covers."""
    gold = {"path": None, "sample": None, "estimator": "tuned", "labelled_by": "a script"}
    folder = tmp_path_factory.mktemp("stratified")
    path = make_study(folder, n=600, gold=gold, model={"simulate": SIMULATE})
    run_plain(path)
    sheet = audit.draw(path, 150, stratify=True).sheet
    first = iter([None] * 2)
    second = iter([None] * 2 + ["wrong"] * 3)

    def careless(row):
        label = next(second, true_topic(row))
        return ("tax" if true_topic(row) == "none" else "none") if label == "wrong" else label

    sheets = fill(sheet, lambda row: next(first, true_topic(row)))
    audit.add(path, sheets, fill(sheet, careless, to=folder / "other.csv"))
    write_csv(folder / "corpus.csv", corpus_rows(range(800)))
    return run_plain(path)


def test_the_four_estimators_stand_side_by_side(stratified):
    correction, text = stratified.correction["topic"].to_dict(), Page(stratified).text
    for row in correction["estimators"]:
        cells = [
            f"{row[f'share_{key}']:.1%} {row[f'ci_lo_{key}']:.1%} to {row[f'ci_hi_{key}']:.1%}"
            for key in ("human", "corrected", "tuned")
        ]
        assert f"{row['category']} {row['share_naive']:.1%} {' '.join(cells)}" in text
        line = f"{row['share_naive']:.1%} {row['share_tuned']:.1%} "
        line += "{ci_lo_tuned:.1%} to {ci_hi_tuned:.1%} {share_human:.1%} {share_corrected:.1%}"
        assert line.format(**row) in " ".join(summary(stratified).split())
    assert "Human-only Corrected Tuned (headline)" in text
    for shown in everywhere(stratified):
        assert "The headline shares use the tuned estimator" in shown
        assert f"as precise as about {correction['labels_worth']:,.0f} randomly" in shown
        assert "correction used here" not in shown
        assert "the correction in this report" not in shown


@pytest.mark.parametrize(
    ("total", "strata", "ending"),
    [(260.2, 1, "worth about 60 more."), (199, 1, "added nothing."), (260, 3, "and the strata.")],
)
def test_the_model_s_worth_is_the_gain_over_the_audit(stratified, total, strata, ending):
    changes = {"labels_worth": total, "n_audit": 200, "n_strata": strata}
    _, worth = estimator_notes(replace(stratified.correction["topic"], **changes))
    assert worth.endswith(ending)


def test_a_fault_of_the_stored_design_stands_above_the_results(tmp_path, monkeypatch):
    fault = "Audit 2 was drawn while the corpus was short."

    def faulty(job):
        evidence = gather_evidence(job)
        return replace(
            evidence, gold_details=replace(evidence.gold_details, design_faults=(fault,))
        )

    monkeypatch.setattr("goldcheck.flows.dag.gather_evidence", faulty)
    results = run_plain(make_study(tmp_path, audited=20))
    assert Notice("warning", fault) in results.notices
    assert all(in_order(shown, fault, "labelled units") for shown in everywhere(results))


def test_no_corrected_share_claims_the_units_that_no_audit_covers(stratified):
    correction = stratified.correction["topic"].to_dict()
    assert (correction["n_unaudited"], bool(correction["whole_corpus"])) == (200, True)
    for shown in everywhere(stratified):
        assert f"{correction['n_corpus']} labelled units that the audit speaks for" in shown
        assert f"{correction['unaudited'][1]['share_naive']:.1%}" in shown
        assert not any(claim in shown for claim in WHOLE)
    text = Page(stratified).text
    rows = " ".join("{category} {n} {share_naive:.1%}".format(**r) for r in correction["unaudited"])
    assert f"Unaudited units Naive, not corrected {rows}" in text
    assert "they leave out 200 units that no audit speaks for" in text


def test_weighted_scores_are_called_weighted(stratified):
    comparison, text = stratified.comparison["topic"].to_dict(), Page(stratified).text
    assert all("weighted by the sampling design" in shown for shown in everywhere(stratified))
    assert "Macro-F1 {model[macro_f1]:.2f} {baseline[macro_f1]:.2f}".format(**comparison) in text
    for phrase in ("before weighting", "not weighted", "by a weighted McNemar test"):
        assert phrase in text
    for phrase in ("Wilson", "McNemar's exact", "None", "unknown/"):
        assert phrase not in text


def test_the_gold_section_has_the_design_and_the_coders(stratified):
    gold, text = stratified.gold, Page(stratified).text
    assert "A random sample drawn by goldcheck, stratified by the model's label for topic" in text
    assert "eclared to be" not in text
    for row in gold["strata"]:
        rate = row["test"] / row["units"]
        assert "1 (drawn) {units} {drawn} {test} ".format(**row) + f"{rate:.1%}" in text
    assert "topic=(no answer)" in text
    assert f"A label for 2 of the {gold['n_drawn']} drawn units" in text
    paragraph = methods_paragraph(stratified)
    assert (
        "among 2 coders on {n_units} units, is {alpha:.2f}".format(**gold["alpha"]["topic"])
        in paragraph
    )
    assert "awaited for 2 units and the coders' disagreement on 3 units is unsettled" in paragraph
    assert "in 4 strata, weighted" in paragraph


def test_a_pilot_speaks_only_for_its_own_units(tmp_path):
    path = make_study(tmp_path, n=600, audited=300, model={"simulate": SIMULATE})
    results = run_plain(path, Pilot(200, 1))
    assert len(results.correction["topic"].whole_corpus)
    for shown in everywhere(results):
        assert "the pilot's" in shown
        assert not any(claim in shown for claim in WHOLE)
    assert "a random pilot sample of 200 units" in Page(results).text
    assert summary(results).rstrip().endswith("-pilot-1/report.html")


def test_masking_and_cuts_are_counted(tmp_path):
    model = {"mask": {"columns": ["speaker"], "names": ["remark number 7"]}, "max_words": 5}
    path = make_study(tmp_path, model=model)
    rows = [row | {"speaker": "Birch"} for row in corpus_rows(range(40))]
    rows[0]["text"] += " Birch"
    rows[1]["text"] += " and a tail"
    write_csv(tmp_path / "corpus.csv", rows)
    results = run_plain(path)
    text, paragraph = Page(results).text, methods_paragraph(results)
    assert "each unit's own “speaker”. Such a name was found in 2 units" in text
    assert "At most 5 words, which cut 1 unit" in text
    assert "replaced 1 listed name and each unit's own “speaker”, which changed 2" in paragraph
    assert "cut after 5 words, which shortened 1 unit" in paragraph
    assert "remark" not in "".join(pages(results).values())
