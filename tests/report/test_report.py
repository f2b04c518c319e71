"""What the report and the summary say, for the results of real runs."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from goldcheck.analysis.agreement import compare
from goldcheck.analysis.gather import gather_evidence
from goldcheck.analysis.notices import Notice
from goldcheck.coding.job import start_job
from goldcheck.exports.publish import publish
from goldcheck.report.html import render_report
from goldcheck.study.loading import load_study
from tests.report.reading import Page, findings, in_order, summary
from tests.stub import answer, error
from tests.studies import edit, make_study, run_plain, write_csv


def imported(folder, pairs, categories=None, audited=None, variables=("topic",), **changes):
    """The results for (gold, model) pairs, of which the first `audited` are the audit."""
    spec = {"question": "Which?", "residual": None, "categories": categories}
    spec = {key: value for key, value in spec.items() if value}
    path = make_study(
        folder,
        codebook={"variables": None},
        model={"provider": "column", "columns": None},
        baseline=None,
    )
    edit(
        path,
        codebook={"variables": dict.fromkeys(variables, spec)},
        model={"columns": dict.fromkeys(variables, "llm")},
        **changes,
    )
    corpus = [{"id": n, "text": f"text {n}", "llm": model} for n, (_, model) in enumerate(pairs)]
    gold = [{"id": n, **dict.fromkeys(variables, label)} for n, (label, _) in enumerate(pairs)]
    write_csv(folder / "corpus.csv", corpus)
    write_csv(folder / "gold.csv", gold[:audited])
    return run_plain(path)


# The model says yes to 75%, and the truth is 50%.
TOO_KEEN = [("yes", "yes"), ("yes", "yes"), ("no", "yes"), ("no", "no")] * 100


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    simulate = {"accuracy": 0.7, "favours": {"topic": "tax"}, "no_answer_rate": 0.05}
    path = make_study(
        tmp_path_factory.mktemp("full"),
        n=600,
        audited=200,
        model={"simulate": simulate},
        gold={"labelled_by": "a script", "independent_of": ["model"]},
    )
    return run_plain(path)


def test_notices_come_first_then_findings_then_the_evidence(full):
    assert Page(full).text.startswith("Provisional: the gold labels are a draft")
    assert in_order(
        Page(full).text,
        "Simulated: these labels",
        "The largest correction",
        "Naive and corrected shares",
        "Agreement with gold",
        "Confusion matrix",
        "Bias and error over λ",
        "Failures by reason",
        "1 new look and 0 recomputations",
        full.protocol["hash"],
        "Labelled by a script",
        "not independent of the baseline",
    )
    assert in_order(summary(full), "Provisional", "Simulated", "largest correction", "Report: ")


def test_the_report_and_the_summary_give_the_same_findings(full):
    page, printed, (sentences,) = Page(full), summary(full), findings(full).values()
    assert len(sentences) == 6
    assert all(sentence in page.text and sentence in printed for sentence in sentences)
    assert printed.rstrip().endswith("latest/report.html")


def test_the_tables_hold_the_results(full):
    text, correction = Page(full).text, full.correction["topic"].to_dict()
    for row, whole in zip(correction["table"], correction["whole_corpus"], strict=True):
        limits = "{share_corrected:.1%} {ci_lo:.1%} to {ci_hi:.1%}"
        assert f"{row['category']} {row['share_naive']:.1%} {limits.format(**row)}" in text
        assert limits.format(**whole) in text
    comparison = full.comparison["topic"].to_dict()
    for who in ("model", "baseline"):
        assert "{correct}/{n}".format(**comparison[who]["agreement"]) in text
        for row in comparison[who]["table"][:1]:
            assert "{n_predicted} {precision:.1%} {recall:.1%}".format(**row) in text
    assert "10,000 resamples, seed 1" in text
    assert " ".join(full.protocol["instructions"].split()) in text


def test_the_page_is_self_contained(full):
    tags = Page(full).tags
    assert not {"script", "link", "iframe", "details"} & {tag for tag, _ in tags}
    assert any("default-src 'none'" in attrs.get("content", "") for _, attrs in tags)
    images = [attrs for tag, attrs in tags if tag == "img"]
    assert len(images) == 4
    assert all(image["src"].startswith("data:") and image["alt"] for image in images)
    anchors = {f"#{attrs['id']}" for _, attrs in tags if "id" in attrs}
    assert {attrs["href"] for _, attrs in tags if "href" in attrs} <= anchors


def test_threads_render_the_same_page(full):
    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(render_report, [replace(full), replace(full)])) == {render_report(full)}


def test_a_yes_no_variable_has_one_finding_about_yes(tmp_path):
    results = imported(tmp_path, TOO_KEEN, audited=100, variables=("first", "second"))
    assert list(findings(results)) == ["first", "second"]
    correction, bias, *_ = findings(results)["second"]
    assert "“yes” to 75.0% of the 400 labelled units" in correction
    assert "audit of 100, the share is 50.0%" in correction
    assert bias.endswith("It overcounts “yes”.")
    page = Page(results)
    assert in_order(page.text, "imported", "There is no baseline", "Variable: first", ": second")
    assert "better labeller" not in page.text
    assert {"50", "25"} <= set(page.plot_texts()[2])


def test_errors_that_cancel_are_not_called_bias(tmp_path):
    pairs = [("yes", "yes"), ("yes", "no"), ("no", "yes"), ("no", "no")] * 100
    text = Page(imported(tmp_path, pairs, audited=100)).text
    assert "no clear bias" in text
    assert "lies outside" not in text


def test_a_census_claims_no_sampling_error(tmp_path):
    text = Page(imported(tmp_path, TOO_KEEN)).text
    assert "Gold covers them all, and its share is 50.0%" in text
    assert "none is best" in text
    assert "lies outside" not in text


def test_many_categories_are_capped_and_allow_for_chance(tmp_path):
    names, rng = [f"c{n:03}" for n in range(100)], random.Random(1)
    pairs = [(name, name if rng.random() < 0.8 else "c099") for name in rng.choices(names, k=2000)]
    results = imported(tmp_path, pairs, names, audited=500)
    page = Page(results)
    assert "overcounts “c099”" in page.text
    assert "of 100 categories, by more than chance explains" in page.text
    assert all(name in page.text for name in names)
    drawn = set(page.plot_texts()[0]) & set(names)
    assert (len(drawn), "c099" in drawn) == (80, True)
    assert "Only the 80 largest corrections are drawn" in page.text
    assert len(summary(results).splitlines()) < 30


def test_undefined_values_are_named(tmp_path):
    text = Page(imported(tmp_path, [("yes", "yes")] * 20, audited=1)).text
    assert "its kappa is undefined" in text
    assert "no 0 0 – –" in text
    assert not {"None", "nan", "nan%"} & set(text.split())


@pytest.mark.parametrize(
    ("gold", "reason"),
    [(None, "There are no gold labels"), ({"sample": "other"}, "not a random sample")],
)
def test_without_an_audit_the_shares_are_called_uncorrected(tmp_path, gold, reason):
    results = imported(tmp_path, TOO_KEEN, audited=100, gold=gold)
    for text in (Page(results).text, summary(results)):
        assert "“yes” to 75.0%" in text
        assert in_order(text, "These shares are uncorrected", reason)
        assert "Corrected" not in text


def test_a_partial_run_says_so_above_the_scores_and_draws_no_verdict(tmp_path, stub):
    stub.respond = lambda request: answer(request) if request.number <= 2 else error(401)
    results = run_plain(make_study(tmp_path, stub.url, model={"concurrency": 1}))
    text = Page(results).text
    assert text.startswith("Partial run: results on 20 of 40 units")
    assert in_order(text[text.index("Agreement with gold") :], "No verdict is drawn", "20/20")
    for shown in (text, summary(results)):
        assert in_order(shown, "No verdict is drawn", "agreement with gold is 100.0%")
        assert "AI-generated" in shown
        assert "McNemar" not in shown
        assert "unknown" in shown
        assert "$0" not in shown
    assert "Batches of run 1: 3." in text


def test_a_command_in_a_notice_is_set_as_code(full):
    notice = Notice("partial", "`goldcheck rerun` sends `<b>` & the rest.")
    html = render_report(replace(full, notices=[notice]))
    assert "<code>goldcheck rerun</code> sends <code>&lt;b&gt;</code> &amp; the rest." in html


def test_a_run_with_nothing_scorable_has_no_results_and_no_provenance(tmp_path, stub):
    stub.respond = lambda _: error(401)
    results = run_plain(make_study(tmp_path, stub.url))
    page = Page(results)
    assert page.text.startswith("No unit has a usable label")
    assert results.run.table["meaning"].iloc[0] in page.text
    assert page.plot_texts() == []
    assert "AI-generated" not in page.html + summary(results)


def test_a_model_that_answers_for_no_audited_unit_still_gets_a_report(tmp_path, stub):
    def label(text):
        return {"topic": "tax"} if int(text.split()[-1]) >= 10 else {}

    stub.respond = lambda request: answer(request, label)
    page = Page(run_plain(make_study(tmp_path, stub.url, audited=10)))
    assert "agreement with gold is 0.0%" in page.text
    assert "(no answer)" in page.plot_texts()[2]


def test_a_failed_analysis_leaves_the_others_standing(tmp_path):
    path = make_study(tmp_path, audited=20)
    run_plain(path)
    with start_job(load_study(path), lambda _: True, None) as job:
        evidence = gather_evidence(job)
        done = {"comparison": compare(evidence)}
        results = publish(job, evidence, done, {"correction": "MemoryError"})
    text = Page(results).text
    assert text.startswith("The correction failed (MemoryError)")
    assert in_order(text, "uncorrected", "Confusion matrix", "1 new look and 1 recomputation.")


@pytest.mark.filterwarnings("error::UserWarning")
def test_names_stay_text_in_the_page_the_plots_and_the_terminal(tmp_path):
    names = [
        "<b>x</b> & y",
        r"$5 to $\frac{",
        "医療",
        "صحة",
        "[/red]",
        "a\x1bb",
        "long " * 30 + "end",
    ]
    pairs = list(zip(names * 6, names * 5 + names[::-1], strict=True))
    results = imported(tmp_path, pairs, names, variables=("<u>items",), name="<script>1</script>")
    page = Page(results)
    assert not {"script", "u"} & {tag for tag, _ in page.tags}
    assert all(name in page.text for name in [*names, "<script>1</script>"])
    shares, _, confusion = page.plot_texts()
    assert set(names[:5]) <= set(shares) & set(confusion)
    assert any(text.startswith("long") and text.endswith("end") and "…" in text for text in shares)
    printed = summary(results)
    assert "[/red]" in printed
    assert "\x1b" not in printed
