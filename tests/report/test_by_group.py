"""Shares by group and period in the report."""

import re
from datetime import date, timedelta

import pytest

from goldcheck.report.markdown import pages
from goldcheck.report.sections.by_group import group_views
from tests.report.reading import Page, everywhere, in_order, summary
from tests.studies import TOPICS, edit, make_study, run_plain, write_csv


def grouped(folder, units, audited, categories=TOPICS, column="party", period="month", **changes):
    """The results for (label, group, date) rows. The model is right on every one."""
    path = make_study(
        folder,
        corpus={"by": [column, {"column": "date", "period": period}]},
        codebook={"variables": {"topic": {"categories": categories, "residual": None}}},
        model={"provider": "column"},
        baseline=None,
        **changes,
    )
    rows = [
        {"id": n, "text": f"text {n}", "truth": label, column: group, "date": day}
        for n, (label, group, day) in enumerate(units)
    ]
    write_csv(folder / "corpus.csv", rows)
    write_csv(folder / "gold.csv", [{"id": n, "topic": units[n][0]} for n in audited])
    return run_plain(path)


UNITS = [
    *[("health", "a", "2026-01-09")] * 75,
    *[("tax", "a", "2026-01-09")] * 25,
    *[("health", "b", "2026-02-09")] * 25,
    *[("none", "b", "2026-02-09")] * 75,
    *[("tax", "c", "2026-06-09")] * 15,
    *[("none", "c", "")] * 5,
]


def test_groups_have_shares_and_differences_and_a_thin_one_has_neither(tmp_path):
    results = grouped(tmp_path, UNITS, range(0, 210, 2))
    party, text = results.groups["topic"]["party"].to_dict(), Page(results).text
    assert "a 100 50 75.0% {ci_lo:.1%} to {ci_hi:.1%}".format(**party["table"][0]) in text
    assert "c 20 5 too few 0.0% naive 75.0% naive 25.0% naive" in text
    health = party["differences"][0]
    assert f"health b a -50.0 {100 * health['ci_lo']:+.1f} to {100 * health['ci_hi']:+.1f}" in text
    for shown in (text, summary(results)):
        assert "“none” in “b” differs from “a” by +75.0 points" in shown
        assert "Too few units were audited to correct 1 of 3 groups" in shown
    assert "| c | 20 | 5 (too few) | 0.0% (naive) |" in pages(results)["groups"].replace("\\", "")

    by_party, by_month = group_views(results, "topic")
    assert not by_party.has_trend
    naive, corrected = by_month.trend_plot().axes[0].lines
    assert 12 * (naive.get_xdata() - 2026) == pytest.approx([0, 1, 5])
    assert corrected.get_ydata() == pytest.approx([0.75, 0.25, float("nan")], nan_ok=True)


@pytest.mark.parametrize(("n_columns", "named"), [(1, True), (20, False)])
def test_a_narrow_difference_is_no_finding_among_many(tmp_path, n_columns, named):
    columns = [f"side{n}" for n in range(n_columns)]
    topic = {"categories": ["health", "none"]}
    path = make_study(
        tmp_path,
        corpus={"by": columns},
        codebook={"variables": {"topic": topic}},
        model={"provider": "column"},
        baseline=None,
    )
    labels = ["health"] * 30 + ["none"] * 124 + ["health"] * 46
    rows = [{"id": n, "text": n, "truth": label} for n, label in enumerate(labels)]
    write_csv(
        tmp_path / "corpus.csv", [r | dict.fromkeys(columns, "ab"[r["id"] // 100]) for r in rows]
    )
    write_csv(tmp_path / "gold.csv", [{"id": row["id"], "topic": row["truth"]} for row in rows])
    text = Page(run_plain(path)).text
    assert ("differs from “a” by +16.0 points" in text) == named
    assert ("no clear difference in the population" in text) != named
    text = Page(run_plain(edit(path, inference="corpus"))).text
    assert "by +16.0 points (95% interval +16.0 to +16.0), in this corpus alone" in text


def test_a_period_is_named_from_its_settings(tmp_path):
    text = Page(grouped(tmp_path, UNITS, range(0, 210, 2), column="led by week")).text
    assert in_order(text, "Shares by led by week:", "Shares by month (date):")


def test_without_an_audit_the_groups_are_called_uncorrected(tmp_path):
    page = Page(grouped(tmp_path, UNITS, [0], gold=None))
    assert "a 100 75.0% naive 25.0% naive" in page.text
    assert "No audit corrects these shares" in page.text
    assert not re.search("Corrected|oo few", page.text + str(page.plot_texts()))


def test_many_categories_and_periods_are_cut_to_a_page(tmp_path):
    names = [f"c{n:02}" for n in range(77)]
    units = [
        (
            "c50" if n > 900 else names[n % 77],
            f"g{n % 30}",
            date(2020, 1, 6) + timedelta(n // 5 * 7),
        )
        for n in range(1000)
    ]
    results = grouped(tmp_path, units, range(500), names, period="week")
    page = Page(results)
    assert "the 4 of 77 categories whose naive shares vary most" in page.text
    assert "the last 24 of 200 periods" in page.text
    assert "the largest 24 of 30 groups" in page.text
    assert "The 10 clearest of 2,233 differences" in page.text
    assert "c50" in page.plot_texts()[1]
    assert sum("-W" in text for text in page.plot_texts()[1]) <= 4 * 4


@pytest.mark.filterwarnings("error::UserWarning")
def test_users_names_stay_text(tmp_path):
    names = [r"$\frac{ x$", "<i>`x`</i>", "![a](b)|[/red]"]
    odd = dict(zip(TOPICS, names, strict=True)) | dict(zip("cab", names, strict=True))
    units = [(odd[label], odd[group], day) for label, group, day in UNITS]
    column, gold = "<u>[/b] *side*", {"labelled_by": "<em>[me](x)"}
    results = grouped(tmp_path, units, range(0, 210, 2), names, column, gold=gold)
    page = Page(results)
    assert not {"i", "u", "em"} & {tag for tag, _ in page.tags}
    assert set(names) <= set(page.plot_texts()[1])
    assert f"Shares by {column}" in page.text
    assert all(name in shown for name in [*names, column] for shown in everywhere(results))
    markdown = re.sub(
        r"\\.|!\[[^\]]+\]\(data:[^)]+\)|(?m:^\*\*|\*\*$)", "", "\n".join(pages(results).values())
    )
    assert not set("<[`$*") & set(markdown)
