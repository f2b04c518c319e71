"""The methods paragraph says what was done, and nothing that was not."""

import pytest

from goldcheck.report.sections.methods import methods_paragraph
from tests.report.reading import Page
from tests.scales import scale_study
from tests.stub import answer, error
from tests.studies import make_study, run_plain


def paragraph_of(path):
    return methods_paragraph(run_plain(path))


def test_a_coded_and_audited_study_is_described_in_full(tmp_path, stub):
    gold = {"labelled_by": "a script", "status": "reviewed"}
    results = run_plain(make_study(tmp_path, stub.url, audited=30, gold=gold))
    paragraph, run = methods_paragraph(results), results.run.to_dict()
    for phrase in (
        "40 units and 1 variable: topic (3 categories)",
        "AI-generated, by stub through an OpenAI-compatible server",
        run["started_at"][:10],
        results.protocol["hash"][:12],
        f"version as {run['served_models'][0]['model']}.",
        "up to 10 in a request",
        "temperature = 0.0",
        "Every unit got an answer",
        "made by a script, for units that are declared to be a random sample",
        "30 test units",
        "No agreement between coders is on record",
        "the difference estimator (prediction",
        "describe the 40 labelled units, and rest on 30 audited units.",
        "95% Wilson interval",
        "a dictionary of 1 keyword on the same 30 units, by McNemar's exact test",
        f"goldcheck {run['version']}",
    ):
        assert phrase in paragraph
    assert not any(word in paragraph for word in ("draft", "weighted", "partial", "placeholder"))
    assert paragraph in Page(results).text


def test_the_dates_are_those_of_the_runs_that_coded(tmp_path):
    path = make_study(tmp_path)
    run_plain(path)
    results = run_plain(path)
    for entry in results.ledger:
        if entry["run_id"] == 1:
            entry["at"] = "2020-05-02" if entry["event"] == "run_finished" else "2020-05-01"
    assert "simulated between 2020-05-01 and 2020-05-02 and" in methods_paragraph(results)


@pytest.mark.parametrize(
    ("changes", "said", "unsaid"),
    [
        ({}, ["come from no real model", "[say who]", "a draft"], ["AI-generated", "server"]),
        (
            {"model": {"provider": "column", "name": "a classifier"}},
            ["attributed to a classifier", "made elsewhere"],
            ["AI-generated", "request", "simulated"],
        ),
        (
            {"gold": None},
            ["no gold labels", "are not corrected"],
            ["estimator", "kappa", "McNemar", "Gold labels were"],
        ),
        (
            {"gold": {"sample": "other"}},
            ["not a random sample", "are not corrected", "McNemar"],
            ["estimator", "declared to be"],
        ),
        ({"baseline": None}, ["kappa"], ["McNemar", "compared", "baseline"]),
    ],
)
def test_each_kind_of_study_gets_its_own_sentences(tmp_path, changes, said, unsaid):
    paragraph = paragraph_of(make_study(tmp_path, audited=20, **changes))
    assert [phrase for phrase in said if phrase not in paragraph] == []
    assert [phrase for phrase in unsaid if phrase in paragraph] == []


def test_a_partial_run_names_its_losses_and_no_test(tmp_path, stub):
    stub.respond = lambda request: answer(request) if request.number <= 2 else error(401)
    paragraph = paragraph_of(make_study(tmp_path, stub.url, model={"concurrency": 1}))
    assert "20 got an answer and 20 could not be coded. The run is partial." in paragraph
    assert "no verdict was drawn. The scores leave out 20 test units" in paragraph
    assert "McNemar" not in paragraph


def test_a_failed_run_has_no_paragraph_and_keeps_its_design(tmp_path, stub):
    stub.respond = lambda _: error(401)
    text = Page(run_plain(make_study(tmp_path, stub.url))).text
    assert "Methods" not in text
    assert "Declared to be a random sample" in text


@pytest.mark.parametrize(
    ("gold", "said"),
    [
        ({}, "with the mixed-subjects estimator"),
        ({"sample": "other"}, "alone (λ = 0)"),
        (None, "The scale was not calibrated"),
    ],
)
def test_a_scale_s_calibration_is_described(tmp_path, gold, said):
    assert said in paragraph_of(scale_study(tmp_path, gold=gold))
