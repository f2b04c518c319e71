"""A keyword file's two layouts: a keyword in each row, or a category in each column."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from goldcheck.errors import InputError
from goldcheck.study.variables import Variable
from goldcheck.tables.grid import listed, quoted
from goldcheck.tables.reading import read_table
from goldcheck.tables.spelling import fold

KEYWORD_COLUMNS = ("keyword", "keywords")

Entry = tuple[int, str, str]  # row, keyword, category


class Dictionary:
    def __init__(self, path: Path, variable: str, categories: Sequence[str], encoding: str | None):
        expect = [*KEYWORD_COLUMNS, "category", variable, *categories]
        self.table = table = read_table(path, expect=expect, encoding=encoding)
        self._codebook = {fold(category): category for category in categories}
        self._keyword_column = next(filter(None, map(table.find, KEYWORD_COLUMNS)), None)
        self.labels = list(table.frame.columns)  # the categories, as the file spells them
        if self._keyword_column:
            others = [header for header in table.frame.columns if header != self._keyword_column]
            fallback = others[0] if len(others) == 1 else "category"
            column = table.find(variable) or table.find("category") or fallback
            self.labels = list(table.column(column))

    def entries(self) -> Iterator[Entry]:
        """With each category as the codebook spells it."""
        return self._by_row(self._keyword_column) if self._keyword_column else self._by_column()

    def _by_row(self, column: str) -> Iterator[Entry]:
        keywords = self.table.frame[column]
        for row, keyword, label in zip(keywords.index, keywords, self.labels, strict=True):
            if not keyword.strip():
                continue
            if fold(label) not in self._codebook:
                fault = f"{quoted(label)} is not in the codebook" if label.strip() else "is blank"
                raise InputError(
                    f"{self.table.place(row)}: the category {fault}. "
                    f"Use one of {listed(self._codebook.values())}."
                )
            yield row, keyword.strip(), self._codebook[fold(label)]

    def _by_column(self) -> Iterator[Entry]:
        for header, cells in self.table.frame.items():
            category = self._codebook.get(fold(str(header)))
            if category is None:
                raise InputError(
                    f"{self.table.path.name}: the column {quoted(str(header))} is not a category "
                    "in the codebook. Name each column after one of "
                    f"{listed(self._codebook.values())}, or use the two columns 'category' and "
                    "'keyword'."
                )
            for row, keyword in zip(cells.index, cells.str.strip(), strict=True):
                if keyword not in {"", "NA"}:  # R fills the shorter columns with NA
                    yield row, keyword, category


def further_categories(
    path: Path, name: str, variable: Variable, encoding: str | None
) -> list[str]:
    """The categories that a dictionary names, and that a variable with no codebook lacks."""
    labels = Dictionary(path, name, list(variable.categories), encoding).labels
    new = {fold(label): label.strip() for label in labels if not variable.match(label)}
    return [new[key] for key in sorted(new) if key]
