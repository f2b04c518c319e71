"""Columns of labels in plain files, read as a study reads them but with no codebook needed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from goldcheck.auditing.label_files import SPLITS, read_labels
from goldcheck.errors import InputError
from goldcheck.stats.result import counted, named
from goldcheck.study.codebook import MAX_CATEGORIES
from goldcheck.study.variables import YES_NO, Variable
from goldcheck.tables.grid import quoted
from goldcheck.tables.reading import Table, read_table
from goldcheck.tables.spelling import fold, yes_no

# How statistical packages and spreadsheets write a gap.
_GAPS = {"na", "n/a", "#n/a", "<na>", "nan", "null", "."}


@dataclass(frozen=True)
class Reading:
    """How to read the files. A column that is not named is used if it has the usual name."""

    id: str | None = None
    text: str | None = None
    encoding: str | None = None

    def column(self, path: Path, role: str, name: str | None) -> "LabelColumn":
        expect = [*([name] if name else [role, "label"]), self.id or "id", self.text or "text"]
        return LabelColumn.of(read_table(path, expect=expect, encoding=self.encoding), role, name)

    def texts(self, table: Table) -> "pd.Series[str] | None":
        header = table.find(self.text or "text")
        return table.frame[header] if header else None

    def keys(self, gold: Table, other: Table) -> tuple[pd.DataFrame, pd.DataFrame]:
        """For each table, a frame with the one column that links them."""
        tables = (gold, other)
        if self.id or all(table.find("id") for table in tables):
            first, second = (table.ids(self.id or "id", "--id").to_frame("id") for table in tables)
        elif self.text or all(table.find("text") for table in tables):
            first, second = (
                t.column(self.text or "text", "--text").to_frame("text") for t in tables
            )
        else:
            raise InputError(
                f"{gold.path.name} and {other.path.name} share no 'id' or 'text' column to link "
                "by. Name one with --id or --text."
            )
        return first, second


@dataclass(frozen=True)
class LabelColumn:
    """The labels of one `role`: gold, model or baseline."""

    table: Table
    header: str
    role: str

    @classmethod
    def of(cls, table: Table, role: str, name: str | None, usual: str = "label") -> "LabelColumn":
        cells = table.column(name or table.find(role) or usual, f"--{role}-column")
        if cells.str.strip().eq("").all():
            raise InputError(f"{table.path.name} has no labels in {quoted(str(cells.name))}.")
        return cls(table, str(cells.name), role)

    def __str__(self) -> str:
        return f"{quoted(self.header)} of {self.table.path.name}"

    @property
    def cells(self) -> "pd.Series[str]":
        return self.table.frame[self.header].str.strip()

    def spellings(self) -> Counter[str]:
        return Counter({str(k): int(n) for k, n in self.cells.value_counts().items() if k})

    def labelled(self) -> "LabelColumn":
        """Only the rows that hold a label."""
        return replace(self, table=replace(self.table, frame=self.table.frame[self.cells != ""]))

    def answers(self, variable: Variable, notes: list[str]) -> "pd.Series[str]":
        """A few strays are no answer, with a note. A majority means the wrong column or codes."""
        counts = self.spellings()
        spelling = {label: variable.match(label) for label in counts}
        strays = [label for label, category in spelling.items() if category is None]
        n_strays = sum(counts[label] for label in strays)
        if n_strays > counts.total() / 2:
            raise InputError(
                f"Most labels in {self}, such as {quoted(strays[0])}, are not categories. "
                f"Check --{self.role}-column and --categories."
            )
        if strays:
            notes.append(
                f"In {self}, {counted(n_strays, 'label')} outside the categories "
                f"({named(sorted(strays))}) counted as no answer."
            )
        return self.cells.map(spelling).astype("str")


def read_truth(gold: LabelColumn, variable: Variable, notes: list[str]) -> pd.DataFrame:
    """The labelled rows' `label`, and `split` if the file has one."""
    table = gold.labelled().table
    if blank := len(gold.table.frame) - len(table.frame):
        notes.append(
            f"{counted(blank, 'row')} with no label in {gold} went unused. If they were drawn "
            "and skipped as hard, the results are biased."
        )
    truth = read_labels(table, gold.header, variable, "").to_frame("label")
    if table.find("split"):
        truth["split"] = read_labels(table, "split", SPLITS, "")
        if (gaps := truth["split"].isna()).any():
            raise InputError(f"{table.first_place(gaps)}: the split is blank. Write dev or test.")
        if n_dev := int(truth["split"].eq("dev").sum()):
            notes.append(f"{counted(n_dev, 'row')} of the dev split went unused.")
    return truth


def read_strata(table: Table, name: str | None) -> "pd.Series[str] | None":
    if not (name or table.find("stratum")):
        return None
    cells = table.column(name or "stratum", "--stratum")
    folded = cells.map({cell: fold(cell) for cell in cells.unique()})
    return folded.mask(folded.isin(["", "na"]))


def find_variable(
    gold: LabelColumn, others: Sequence[LabelColumn], categories: str | None, notes: list[str]
) -> Variable:
    """The categories as listed, with commas between, or else the labels that the files use."""
    if categories is not None:
        names = [name.strip() for name in categories.split(",") if name.strip()]
        if len(set(map(fold, names))) < max(len(names), 2):
            raise InputError("--categories needs two or more names, all different, between commas.")
        return Variable(question="?", categories=dict.fromkeys(names, ""))
    if gap := next((label for label in gold.spellings() if fold(label) in _GAPS), None):
        raise InputError(
            f"{gold.table.first_place(gold.cells == gap)}: {quoted(gap)} could be a category or a "
            "missing label. Blank it, or list the categories with --categories."
        )
    spellings = [_by_fold(column) for column in (gold, *others)]
    if _is_yes_no(spellings):
        return Variable(question="?", categories=dict(YES_NO))
    used: dict[str, str] = {}
    for column, own in zip((gold, *others), spellings, strict=True):
        if own.keys().isdisjoint(spellings[0]):
            raise InputError(
                f"No label in {column} is among those in {gold}: {named(list(own.values()))} "
                f"against {named(list(spellings[0].values()))}. Use the same names in both."
            )
        used = own | used
    if not 2 <= len(used) <= MAX_CATEGORIES:
        raise InputError(
            f"The files use {counted(len(used), 'label')}, and a variable has 2 to "
            f"{MAX_CATEGORIES:,}. Check the label columns, or list them with --categories."
        )
    notes.extend(_one_sided(spellings))
    return Variable(question="?", categories={used[key]: "" for key in sorted(used)})


def _by_fold(column: LabelColumn) -> dict[str, str]:
    """Each label's most common spelling. A code saved as 1.0 is 1."""
    found: dict[str, str] = {}
    for label, _ in sorted(column.spellings().items(), key=lambda item: (-item[1], item[0])):
        if (key := fold(label)) and key not in _GAPS:
            found.setdefault(key, key if key.lstrip("+-").isdigit() else " ".join(label.split()))
    return found


def _is_yes_no(spellings: Sequence[dict[str, str]]) -> bool:
    """Codes that are all numbers stay codes."""
    everything = {key for own in spellings for key in own}
    return (
        all(map(yes_no, spellings[0]))
        and any(yes_no(key) and not key.isdigit() for key in everything)
        and not any(key.isdigit() and not yes_no(key) for key in everything)
    )


def _one_sided(spellings: Sequence[dict[str, str]]) -> Iterator[str]:
    gold, *others = spellings
    theirs = {key: name for own in others for key, name in own.items()}
    for who, own, rest in (("Only gold uses", gold, theirs), ("Gold never uses", theirs, gold)):
        if alone := sorted(own[key] for key in own.keys() - rest.keys()):
            yield f"{who} {named(alone)}. If that is a slip, correct it or give --categories."
