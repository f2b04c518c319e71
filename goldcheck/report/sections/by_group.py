"""Shares by group or period, cut down to what a page can hold."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from goldcheck.report.numbers import Cells, Record, interval, percent, points
from goldcheck.stats.result import counted, level
from goldcheck.stats.shares.groups import BLANK
from goldcheck.stats.shares.simple import ROUNDING
from goldcheck.stats.survey.intervals import critical_value

ALL_CATEGORIES_UP_TO = 6
CATEGORIES_PICKED = 4
MOST_GROUPS = 24
MOST_DIFFERENCES = 10


@dataclass(frozen=True)
class GroupView:
    """One entry of `groups`. Without an audit, it has only the model's own shares."""

    result: Record
    audited: bool

    @cached_property
    def by_category(self) -> dict[str, list[Record]]:
        """Each category's row for every group. Of two categories, one mirrors the other."""
        rows = defaultdict(list)
        for row in self.result["table"]:
            rows[row["category"]].append(row)
        if len(rows) == 2:
            kept = "yes" if "yes" in rows else next(iter(rows))
            return {kept: rows[kept]}
        return dict(rows)

    @cached_property
    def categories(self) -> list[str]:
        """Chosen by the naive shares, so that the audit's noise has no say in what is shown."""
        rows = self.by_category
        if len(rows) <= ALL_CATEGORIES_UP_TO:
            return list(rows)
        kept = sorted(rows, key=lambda name: -_variation(rows[name]))[:CATEGORIES_PICKED]
        return [name for name in rows if name in kept]

    @property
    def groups(self) -> list[Record]:
        """A row for each group, for its name and its counts."""
        return next(iter(self.by_category.values()))

    @property
    def has_trend(self) -> bool:
        return bool(self.result["ordered"]) and sum(g["group"] != BLANK for g in self.groups) > 1

    @cached_property
    def differences(self) -> list[Record]:
        """The clearest first."""
        rows = [row for row in self.result["differences"] if row["category"] in self.by_category]
        return sorted(rows, key=_clarity, reverse=True)

    @property
    def share_cells(self) -> Cells:
        counts = {"Units": "n_corpus", "Audited": "n_audit"}
        if not self.audited:
            counts = {"Units": "n_unaudited"}
        elif any(group["n_unaudited"] for group in self.groups):
            counts = {"Covered": "n_corpus", "Audited": "n_audit", "Not covered": "n_unaudited"}
        rows = [
            [
                self.groups[place]["group"],
                *(self._count(self.groups[place], key) for key in counts.values()),
                *(_share(self.by_category[name][place]) for name in self.categories),
            ]
            for place in self._places_shown()
        ]
        return Cells([self._noun.capitalize(), *counts, *self.categories], rows)

    @property
    def difference_cells(self) -> Cells:
        headers = ["Category", self._noun.capitalize(), "Against", "Difference, points"]
        rows = [
            [
                *(row[key] for key in ("category", "group", "versus")),
                points(row["difference"]),
                interval(row, "points"),
            ]
            for row in self.differences[:MOST_DIFFERENCES]
        ]
        return Cells([*headers, f"{level(self.result['conf'])} interval"], rows)

    @property
    def difference_caption(self) -> str:
        if len(self.differences) <= MOST_DIFFERENCES:
            return "Differences between corrected shares"
        return (
            f"The {MOST_DIFFERENCES} clearest of {len(self.differences):,} differences between "
            "corrected shares. Picked that way, they tend to overstate."
        )

    @property
    def notes(self) -> list[str]:
        return [*self._own_notes(), *(self.result["notes"] if self.audited else ())]

    def finding(self) -> str | None:
        if not self.audited:
            return None
        opening, few = f"Shares by {grouping_name(self.result)}:", len(self.result["too_few"])
        lacking = f"too few units were audited to correct {few:,} of {self._all_groups}."
        if not self.differences:
            return f"{opening} {lacking}" if few else None
        return f"{opening} {self._contrast()}" + (f" T{lacking[1:]}" if few else "")

    def _contrast(self) -> str:
        total, conf = len(self.differences), self.result["conf"]
        clear = [row for row in self.differences if _clarity(row) > 1]
        if not clear:
            found = f"no clear difference in {counted(total, 'comparison')}"
            if self.result["ordered"]:
                return f"{found} of a period with the next, or the last with the first."
            return f"{found}."
        row = clear[0]
        tally = (
            f"The interval excludes zero in {len(clear):,} of {total:,} comparisons; chance "
            f"alone does that in about {level(round(1 - conf, 9))}."
        )
        # The best of many is named only if it would roughly survive Bonferroni's correction.
        if _clarity(row) * critical_value(conf) < critical_value(1 - (1 - conf) / total):
            return f"no single difference stands out. {tally}"
        sentence = (
            f"“{row['category']}” in “{row['group']}” differs from “{row['versus']}” by "
            f"{points(row['difference'])} points ({level(conf)} interval "
            f"{interval(row, 'points')})"
        )
        return f"{sentence}, the clearest difference. {tally}" if total > 1 else f"{sentence}."

    def _own_notes(self) -> Iterator[str]:
        if not self.audited:
            yield "No audit corrects these shares. They carry whatever bias the model has."
        elif self.result["too_few"]:
            yield "A share marked naive is the model's own, and is not corrected."
        if self.audited and any(group["n_unaudited"] for group in self.groups):
            yield "Units that are not covered by an audit enter no corrected share."
        cuts = []
        if len(self.by_category) > len(self.categories):
            cuts.append(
                f"the {len(self.categories)} of {len(self.by_category):,} categories whose naive "
                "shares vary most"
            )
        if len(self.groups) > MOST_GROUPS:
            which = "last" if self.result["ordered"] else "largest"
            cuts.append(f"the {which} {MOST_GROUPS} of {self._all_groups}")
        if cuts:
            yield f"The table has {', and '.join(cuts)}. results.json has them all."

    @property
    def _noun(self) -> str:
        return "period" if self.result["ordered"] else "group"

    @property
    def _all_groups(self) -> str:
        return counted(len(self.groups), self._noun)

    def _places_shown(self) -> list[int]:
        places = list(range(len(self.groups)))
        if not self.result["ordered"]:
            places.sort(key=lambda place: (_size(self.groups[place]), -place))
        return sorted(places[-MOST_GROUPS:])

    def _count(self, group: Record, key: str) -> str:
        too_few = key == "n_audit" and group["group"] in self.result["too_few"]
        return f"{group[key]:,}" + ("\n(too few)" if too_few else "")


def group_views(results: Record, name: str) -> list[GroupView]:
    return [
        GroupView(result, audited=any(row["n_corpus"] for row in result["table"]))
        for result in results["groups"].get(name, {}).values()
    ]


def grouping_name(result: Record) -> str:
    """To follow "by": a column's name, or "month (date)" for the key "date by month"."""
    column, _, period = result["by"].rpartition(" by ")
    return f"{period} ({column})" if result["ordered"] else str(result["by"])


def _size(row: Record) -> int:
    """The units behind a naive share."""
    return int(row["n_corpus"] or row["n_unaudited"])


def _share(row: Record) -> str:
    if row["share_corrected"] is None:
        return f"{percent(row['share_naive'])}\n(naive)"
    return f"{percent(row['share_corrected'])}\n({interval(row)})"


def _variation(rows: list[Record]) -> float:
    """Pearson's chi-square for equal naive shares in all groups."""
    known = [(_size(row), row["share_naive"]) for row in rows if row["share_naive"] is not None]
    mean = sum(n * share for n, share in known) / (sum(n for n, _ in known) or 1)
    spread = sum(n * (share - mean) ** 2 for n, share in known)
    return float(spread / (mean * (1 - mean))) if 0 < mean < 1 else -1.0


def _clarity(row: Record) -> float:
    """A difference over its margin towards zero: above 1, the interval excludes zero."""
    if row["ci_lo"] is None or row["ci_hi"] is None:
        return 0.0
    difference = row["difference"]
    margin = difference - row["ci_lo"] if difference > 0 else row["ci_hi"] - difference
    return float(abs(difference) / (margin + ROUNDING))
