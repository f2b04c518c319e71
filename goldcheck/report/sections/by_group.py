"""Shares by group or period, cut down to what a page can hold."""

import math
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from goldcheck.analysis.results import Results
from goldcheck.report.blocks import Heading, Notes, Paragraph, Plot, Table
from goldcheck.report.numbers import interval, intervals, number, percent, points, rows_of
from goldcheck.report.parts import Artifact, Findings, InTerminal, Part
from goldcheck.report.plotting import BLUE, ORANGE, WIDTH, Panel, rule, short_name
from goldcheck.report.text import Span, Text
from goldcheck.stats import GroupShares
from goldcheck.stats.inputs import ROUNDING
from goldcheck.stats.result import counted, level
from goldcheck.stats.shares.differences import ABOUT
from goldcheck.stats.shares.groups import BLANK
from goldcheck.study.settings import Grouping

ALL_CATEGORIES_UP_TO = 6
CATEGORIES_PICKED = 4
MOST_GROUPS = 24
MOST_DIFFERENCES = 10
PERIOD = re.compile(r"(\d+)(?:-([WQ]?)(\d+))?")
IN_A_YEAR = {"W": 53, "Q": 4, "": 12}
PANEL_HEIGHT = 1.6
ROOMY_PERIODS = 40
MOST_TICKS = 4
CLEAR = (
    "Each interval holds for its own difference. A clear one still excludes zero after "
    "Bonferroni's adjustment for all the study's comparisons."
)


def section(results: Results, name: str) -> Iterator[Part]:
    views = group_views(results, name)
    pilot = ", in the pilot" if results.run.is_pilot else ""
    for view in views:
        yield Findings(list(view.findings()))
        uncorrected = "" if view.audited else ", uncorrected"
        yield Heading(["Shares by ", Span("name", view.by), pilot, uncorrected])
        caption = "Each panel has its own scale."
        if view.audited:
            caption += (
                " Each period is corrected with its own audited units, and has no corrected share "
                "if they are too few."
            )
        trend = Plot(view.trend_plot, f"Shares of {name} over time.", caption)
        shown: list[Plot | Table | Notes] = [trend] if view.has_trend else []
        shown += view.tables()
        yield from shown
        yield Artifact("groups", [Heading(f"Shares of {name} by {view.by}"), *shown])
    if by := " and by ".join(view.by for view in views):
        yield InTerminal(Paragraph(f"The report has the shares by {by}."))


def group_views(results: Results, name: str) -> list["GroupView"]:
    groupings = {grouping.name: grouping for grouping in results.study.by}
    return [GroupView(shares, groupings[by]) for by, shares in results.groups.get(name, {}).items()]


class GroupView:
    """One variable's shares by one grouping. Without an audit, it has only the model's own."""

    def __init__(self, result: GroupShares, grouping: Grouping) -> None:
        self.result, table = result, result.table
        self.by = f"{grouping.period} ({grouping.column})" if grouping.period else grouping.column
        self.noun = "period" if result.ordered else "group"
        self.audited = bool(table["n_corpus"].any())
        self.groups = table.drop_duplicates("group")  # a row for each, with its counts
        self.has_trend = result.ordered and (self.groups["group"] != BLANK).sum() > 1
        names = self.all_categories = table["category"].unique().tolist()
        if len(names) == 2:  # one mirrors the other
            names = self.all_categories = ["yes" if "yes" in names else names[0]]
        if len(names) > ALL_CATEGORIES_UP_TO:
            # Chosen by the naive shares, so that the audit's noise has no say in what is shown.
            kept = _variation(table).reindex(names).nlargest(CATEGORIES_PICKED).index
            names = [name for name in names if name in kept]
        self.categories = {name: table[table["category"] == name] for name in names}
        differences = result.differences[result.differences["category"].isin(self.all_categories)]
        self.differences = differences.assign(clarity=_clarity).sort_values(
            ["clear", "clarity"], ascending=False, kind="stable"
        )

    def findings(self) -> Iterator[str]:
        few, groups = len(self.result.too_few), counted(len(self.groups), self.noun)
        lacking = f"few units were audited to correct {few:,} of {groups}."
        if len(self.differences):
            yield f"Shares by {self.by}: {self._contrast()}" + (f" Too {lacking}" if few else "")
        elif self.audited and few:
            yield f"Shares by {self.by}: too {lacking}"

    def _contrast(self) -> str:
        total, about = len(self.differences), ABOUT[self.result.inference]
        clear = rows_of(self.differences[self.differences["clear"]])
        if not clear:
            found = f"no clear difference {about}, in {counted(total, 'comparison')}"
            if self.result.ordered:
                return f"{found} of a period with the next, or the last with the first."
            return f"{found}."
        row = clear[0]
        sentence = (
            f"“{row.category}” in “{row.group}” differs from “{row.versus}” by "
            f"{points(row.difference)} points ({level(self.result.conf)} interval "
            f"{interval(row.ci_lo, row.ci_hi, points)}), {about}."
        )
        tally = f" Clear after adjusting for their number: {len(clear):,} of {total:,} comparisons."
        return sentence + tally * (total > 1)

    def tables(self) -> Iterator[Table | Notes]:
        yield self._share_table()
        yield Notes([*self._notes(), *(self.result.notes if self.audited else ())])
        what = f"between corrected shares, {ABOUT[self.result.inference]}"
        caption, total = f"Differences {what}", len(self.differences)
        if total > MOST_DIFFERENCES:
            caption = (
                f"The {MOST_DIFFERENCES} clearest of {total:,} differences {what}. Picked "
                "that way, they tend to overstate."
            )
        if total:
            shown = self.differences.head(MOST_DIFFERENCES)
            table = Table.named("Category", shown["category"], caption, "short")
            table.add(self.noun.capitalize(), [Span("name", group) for group in shown["group"]])
            table.add("Against", [Span("name", group) for group in shown["versus"]])
            table.add("Difference, points", shown["difference"].map(points))
            table.add(f"{level(self.result.conf)} interval", intervals(shown, points))
            table.add("Clear", ["yes" if clear else "no" for clear in shown["clear"]])
            table.text_columns = (1, 2, 5)
            yield table
            yield Notes([CLEAR])

    def _share_table(self) -> Table:
        places = np.arange(len(self.groups))[::-1]  # the last periods, or the largest groups
        if not self.result.ordered:
            places = np.argsort(-_sizes(self.groups).to_numpy(), kind="stable")
        places = np.sort(places[:MOST_GROUPS])
        groups, partly = self.groups.iloc[places], self.groups["n_unaudited"].any()
        table = Table.named(self.noun.capitalize(), groups["group"], style="by-group")
        if self.audited:
            conf, estimator = level(self.result.conf), self.result.estimator
            table.caption = f"Corrected shares, with {conf} intervals ({estimator} estimator)"
            table.add("Covered" if partly else "Units", groups["n_corpus"].map(number))
            few = dict.fromkeys(self.result.too_few, Span("small", "too few"))
            audited = [(number(row.n_audit), few.get(row.group, "")) for row in rows_of(groups)]
            table.add("Audited", audited)
        if partly or not self.audited:
            table.add("Not covered" if self.audited else "Units", groups["n_unaudited"].map(number))
        for name, shares in self.categories.items():
            table.add(name, _share_cells(shares.iloc[places]))
        return table

    def _notes(self) -> Iterator[str]:
        if not self.audited:
            yield "No audit corrects these shares. They carry whatever bias the model has."
        elif self.result.too_few:
            yield "A share marked naive is the model's own, and is not corrected."
        if self.audited and self.groups["n_unaudited"].any():
            yield "Units that are not covered by an audit enter no corrected share."
        cuts = []
        if len(self.all_categories) > len(self.categories):
            cuts.append(
                f"the {len(self.categories)} of {len(self.all_categories):,} categories whose "
                "naive shares vary most"
            )
        if len(self.groups) > MOST_GROUPS:
            which = "last" if self.result.ordered else "largest"
            cuts.append(f"the {which} {MOST_GROUPS} of {counted(len(self.groups), self.noun)}")
        if cuts:
            yield f"The table has {', and '.join(cuts)}. results.json has them all."

    def trend_plot(self) -> Figure:
        """A panel for each category."""
        across = min(len(self.categories), 2)
        down, width = math.ceil(len(self.categories) / across), WIDTH / across
        figure = Figure((WIDTH, down * PANEL_HEIGHT + 0.3))
        for place, (name, table) in enumerate(self.categories.items()):
            row, side = divmod(place, across)
            bottom = (down - row - 1) * PANEL_HEIGHT + 0.3
            panel = Panel(figure, side * width + 0.5, bottom, width - 0.8, PANEL_HEIGHT - 0.6)
            _draw_trend(panel, table[table["group"] != BLANK], self.result.conf)
            panel.add_heading(short_name(name))
            if place == 0:
                panel.add_legend()
        return figure


def _share_cells(table: pd.DataFrame) -> Iterator[Text]:
    for row in rows_of(table):
        if math.isnan(row.share_corrected):
            yield percent(row.share_naive), Span("small", "naive")
        else:
            yield percent(row.share_corrected), Span("small", interval(row.ci_lo, row.ci_hi))


def _sizes(table: pd.DataFrame) -> "pd.Series[int]":
    """The units behind each naive share."""
    return table["n_corpus"].where(table["n_corpus"] > 0, table["n_unaudited"])


def _variation(table: pd.DataFrame) -> "pd.Series[float]":
    """By category, Pearson's chi-square for equal naive shares in all groups. Rounded, for ties."""
    known = table.dropna(subset="share_naive")
    n, share, category = _sizes(known), known["share_naive"], known["category"]
    mean = (n * share).groupby(category).sum() / n.groupby(category).sum()
    spread = (n * (share - category.map(mean)) ** 2).groupby(category).sum()
    return (spread / (mean * (1 - mean))).fillna(-1).round(9)


def _clarity(table: pd.DataFrame) -> "pd.Series[float]":
    """Each difference over its margin towards zero: above 1, the interval excludes zero."""
    difference = table["difference"]
    margin = (difference - table["ci_lo"]).where(difference > 0, table["ci_hi"] - difference)
    return (difference.abs() / (margin + ROUNDING)).fillna(0)


def _draw_trend(panel: Panel, table: pd.DataFrame, conf: float) -> None:
    times = np.array([_time(period) for period in table["group"]])
    dot, line = (3.5, 1.2) if len(table) <= ROOMY_PERIODS else (1.2, 0.4)
    naive, label = table["share_naive"], "Naive: the model's own"
    panel.plot(times, naive, "D-", ms=dot, lw=line * 0.7, mfc="white", color=ORANGE, label=label)
    if table["share_corrected"].notna().any():
        label = f"Corrected, with {level(conf)} interval"
        panel.vlines(times, table["ci_lo"], table["ci_hi"], BLUE, lw=line, alpha=0.6)
        panel.plot(times, table["share_corrected"], "o", ms=dot, color=BLUE, label=label)
    # Spread evenly over time, so that the names never overlap.
    marks = [0]
    for place in range(1, len(table)):
        if times[place] - times[marks[-1]] >= np.ptp(times) / (MOST_TICKS - 0.1):
            marks.append(place)
    panel.set_xticks(times[marks], table["group"].iloc[marks])
    panel.set_ylim(bottom=min(panel.get_ylim()[0], 0))
    rule(panel.yaxis, 4, percent=True)


def _time(period: str) -> float:
    """In years, so that a period without texts leaves a gap."""
    year, kind, count = PERIOD.findall(period)[0]
    return int(year) + (int(count or 1) - 1) / IN_A_YEAR[kind]
