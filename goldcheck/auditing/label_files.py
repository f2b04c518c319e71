"""Reading human labels from a gold file."""

import difflib
from dataclasses import dataclass, replace

import pandas as pd

from goldcheck.corpus.reading import text_hashes
from goldcheck.errors import InputError
from goldcheck.study.settings import Study
from goldcheck.study.variables import Variable
from goldcheck.tables.grid import quoted
from goldcheck.tables.reading import Table, read_table

SPLITS = Variable(question="Which split?", categories={"dev": "", "test": ""})


@dataclass(frozen=True)
class GoldFile:
    """The rows that hold a label. Every series is indexed by row number."""

    table: Table
    labels: pd.DataFrame  # a column for each variable; missing where the cell is blank
    ids: "pd.Series[str] | None"
    texts: "pd.Series[str] | None"
    splits: "pd.Series[str] | None"
    n_unlabelled: int

    def text_hashes(self) -> "pd.Series[int]":
        """Missing where the file does not say which wording was labelled."""
        hashes = pd.Series(pd.NA, index=self.labels.index, dtype="Int64")
        if self.texts is not None:
            given = self.texts[self.texts.str.strip() != ""]
            hashes[given.index] = text_hashes(given)
        return hashes


def read_labels(table: Table, column: str, variable: Variable, setting: str) -> "pd.Series[str]":
    """A column of labels as the codebook spells them, missing where the cell is blank."""
    cells = table.column(column, setting).str.strip()
    spelling = {label: variable.match(label) for label in cells.unique() if label}
    for label, category in spelling.items():
        if category is None:
            nearest = difflib.get_close_matches(label[:80].lower(), variable.categories, n=1)
            remedy = f"Did you mean {nearest[0]!r}?" if nearest else "Correct it or blank it."
            raise InputError(
                f"{table.first_place(cells == label)}: {quoted(label)} in {column!r} "
                f"is not one of {_listed(variable)}. {remedy}"
            )
    return cells.map(spelling).astype("str")


def _listed(variable: Variable) -> str:
    few = len(variable.categories) <= 6
    return ", ".join(variable.categories) if few else "the codebook's categories"


def read_gold(study: Study) -> GoldFile | None:
    settings = study.gold
    if settings.path is None:
        return None
    columns = {name: settings.columns.get(name, name) for name in study.codebook.variables}
    table = read_table(
        settings.path,
        expect=list(columns.values()),
        encoding=settings.encoding,
        sheet=settings.sheet,
    )
    return labelled_rows(study, table, columns, "[gold] columns", study.corpus.id)


def labelled_rows(
    study: Study, table: Table, columns: dict[str, str], setting: str, id_name: str | None
) -> GoldFile:
    variables = study.codebook.variables
    labels = pd.DataFrame(
        {
            name: read_labels(table, column, variables[name], setting)
            for name, column in columns.items()
        }
    )
    labelled = labels.notna().any(axis="columns")
    table = replace(table, frame=table.frame[labelled])
    id_column = id_name and table.find(id_name)
    text_column = table.find(study.corpus.text) or table.find("text")
    if not id_column and not text_column:
        wanted = " or ".join(repr(name) for name in (id_name, study.corpus.text) if name)
        raise InputError(f"{table.path}: add the column {wanted}, to link labels to the corpus.")
    return GoldFile(
        table=table,
        labels=labels[labelled],
        ids=table.ids(id_column, setting and "[corpus] id") if id_column else None,
        texts=table.column(text_column) if text_column else None,
        splits=read_labels(table, "split", SPLITS, "") if table.find("split") else None,
        n_unlabelled=int((~labelled).sum()),
    )
