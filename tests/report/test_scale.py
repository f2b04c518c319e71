"""A scale in the report, the terminal and the Markdown pages."""

import pytest

from goldcheck.report.markdown import pages
from goldcheck.report.sections.scale_grid import scale_lambda_plot
from tests.report.reading import Page, findings, in_order, summary
from tests.scales import scale_frames, scale_study
from tests.studies import run_plain

ODD = r"<b>$x_{[/red]"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    tables = [frame.rename(columns={"q4": ODD}) for frame in scale_frames()]
    return run_plain(scale_study(tmp_path_factory.mktemp("scale"), tables))


def test_the_section_holds_the_results_and_stands_for_its_items(results):
    page, printed = Page(results), summary(results)
    assert in_order(page.text, "are calibrated", "Item parameters", "risk over λ", "item by item")
    assert "Variable:" not in page.text
    assert "There are no results" not in page.text
    (sentences,) = findings(results).values()
    assert all(sentence in page.text and sentence in printed for sentence in sentences)
    for row in results.calibration.to_dict()["table"]:
        cells = "{item} {a:z.2f} ({se_a:.2f}) {d:z.2f} ({se_d:.2f}) {a_human:z.2f}, {d_human:z.2f}"
        assert cells.format(**row) in page.text
        assert cells.format(**row) in " ".join(printed.split())
    yes = results.correction["q2"].table.set_index("category").loc["yes"]
    assert "q2 {share_naive:.1%} {share_corrected:.1%} {ci_lo:.1%}".format(**yes) in page.text
    assert ODD in page.plot_texts()[0]
    assert "<b>$" not in page.html


def test_the_lambda_plot_draws_the_naive_bias_and_each_optimum(results):
    grid = results.lambda_grid["scale"]
    bias, risk = scale_lambda_plot(grid).axes
    dashed = [line.get_ydata()[0] for line in bias.lines if line.get_linestyle() == "--"]
    assert dashed == grid.naive_bias["bias"].tolist()
    ticks = [segment[0, 0] for segment in risk.collections[-1].get_segments()]
    assert ticks == [lam for lam in grid.best_lambda_by_replication if lam is not None]


def test_the_markdown_pages(results):
    found = pages(results)
    assert found["lambda"].count("data:image") == 1
    assert "simulation from this audit" in found["lambda"]
    assert "| q1 | " in found["scale"]


def test_a_scale_without_a_fit_still_shows_its_items(tmp_path):
    results = run_plain(scale_study(tmp_path, gold=None))
    for text in (Page(results).text, summary(results)):
        assert "not calibrated" in text
        assert "Yes, naive" in text
        assert "theta" not in text


def test_an_item_with_a_baseline_keeps_its_own_section(tmp_path):
    path = scale_study(tmp_path, baseline={"variable": "q1", "column": "q2"})
    text = Page(run_plain(path)).text
    assert (text.count("Variable:"), "Variable: q1" in text) == (1, True)
