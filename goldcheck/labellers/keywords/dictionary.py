"""A keyword file's two layouts: a keyword in each row, or a category in each column."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from goldcheck.errors import InputError
from goldcheck.study.variables import Variable
from goldcheck.tables.grid import listed, quoted
from goldcheck.tables.reading import Table, read_table
from goldcheck.tables.spelling import fold

KEYWORD_COLUMNS = ("keyword", "keywords")

Entry = tuple[int, str, str]  # row, keyword, category


@dataclass(frozen=True)
class Dictionary:
    table: Table
    long_form: pd.DataFrame | None  # keyword, label; None when each column is a category

    @property
    def labels(self) -> list[str]:
        """The categories, as the file spells them."""
        return list(self.table.frame.columns if self.long_form is None else self.long_form["label"])

    def entries(self, categories: Sequence[str]) -> Iterator[Entry]:
        """With each category as the codebook spells it."""
        codebook = {fold(category): category for category in categories}
        if self.long_form is None:
            return _wide_entries(self.table, codebook)
        return _long_entries(self.table, self.long_form, codebook)


def read_dictionary(
    path: Path, variable: str, categories: Sequence[str], encoding: str | None
) -> Dictionary:
    expect = [*KEYWORD_COLUMNS, "category", variable, *categories]
    table = read_table(path, expect=expect, encoding=encoding)
    keywords = next(filter(None, map(table.find, KEYWORD_COLUMNS)), None)
    if keywords is None:
        return Dictionary(table, None)
    others = [header for header in table.frame.columns if header != keywords]
    column = table.find(variable) or table.find("category")
    labels = table.column(column or (others[0] if len(others) == 1 else "category"))
    return Dictionary(table, pd.DataFrame({"keyword": table.frame[keywords], "label": labels}))


def further_categories(
    path: Path, name: str, variable: Variable, encoding: str | None
) -> list[str]:
    """The categories that a dictionary names, and that a variable with no codebook lacks."""
    labels = read_dictionary(path, name, list(variable.categories), encoding).labels
    new = {fold(label): label.strip() for label in labels if not variable.match(label)}
    return [new[key] for key in sorted(new) if key]


def _long_entries(table: Table, rows: pd.DataFrame, codebook: Mapping[str, str]) -> Iterator[Entry]:
    for row, keyword, label in rows.itertuples():
        if not keyword.strip():
            continue
        if fold(label) not in codebook:
            fault = f"{quoted(label)} is not in the codebook" if label.strip() else "is blank"
            raise InputError(
                f"{table.place(row)}: the category {fault}. Use one of {listed(codebook.values())}."
            )
        yield row, keyword.strip(), codebook[fold(label)]


def _wide_entries(table: Table, codebook: Mapping[str, str]) -> Iterator[Entry]:
    for header, cells in table.frame.items():
        category = codebook.get(fold(str(header)))
        if category is None:
            raise InputError(
                f"{table.path.name}: the column {quoted(str(header))} is not a category in the "
                f"codebook. Name each column after one of {listed(codebook.values())}, or use the "
                "two columns 'category' and 'keyword'."
            )
        for row, keyword in zip(cells.index, cells.str.strip(), strict=True):
            if keyword not in {"", "NA"}:  # R fills the shorter columns with NA
                yield row, keyword, category
