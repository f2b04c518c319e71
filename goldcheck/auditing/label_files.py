"""Reading a file of human labels, and linking its rows to units."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import pandas as pd

from goldcheck.corpus.label_columns import coder_labels, human_labels
from goldcheck.corpus.reading import text_hashes
from goldcheck.errors import InputError
from goldcheck.stats.inputs import MISSING
from goldcheck.stats.linking import Keys, Link, find
from goldcheck.study.settings import Study
from goldcheck.study.variables import Variable
from goldcheck.tables.reading import Table, read_table
from goldcheck.tables.spelling import unused_name
from goldcheck.tables.writing import unguarded

MARK = "codebook"  # the column that says which categories a row was labelled with
WHOLE_CORPUS, SHORTEST_SORTED = 0.95, 10
SPLITS = Variable(question="Which split?", categories={"dev": "", "test": ""})
# A spreadsheet keeps 15 digits of a number, and shows fewer.
SCIENTIFIC, PADDED = r"[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+", r"[0-9]{15}0+"


@dataclass(frozen=True)
class LabelFile:
    """The rows that hold a label. Every series is indexed by row number."""

    table: Table
    labels: pd.DataFrame  # a column for each variable; missing where the cell is blank
    ids: "pd.Series[str] | None"
    texts: "pd.Series[str] | None"
    splits: "pd.Series[str] | None"
    marks: "pd.Series[str]"  # of the codebook that a row was labelled with, or empty
    empty: "pd.Series[bool]"  # for all the file's rows

    @property
    def n_unlabelled(self) -> int:
        return int(self.empty.sum())

    def n_skipped_rows(self, n_units: int) -> int:
        """A file of the whole corpus is empty where a unit was not drawn."""
        is_corpus = len(self.empty) >= WHOLE_CORPUS * n_units
        return 0 if is_corpus else self._n_skipped(self.empty)

    @property
    def unfinished(self) -> list[str]:
        """The variables that lack labels only because nobody has reached those rows."""
        blank = self.labels.isna()
        return [
            str(name) for name in blank if blank[name].any() and not self._n_skipped(blank[name])
        ]

    def _n_skipped(self, blank: "pd.Series[bool]") -> int:
        """A file's order need not be random, so only blanks at its end are no skips.

        Even those are, if sorting by label has put them there.
        """
        for _, labels in self.labels.items():
            n_runs = labels.dropna().ne(labels.dropna().shift()).sum()
            if 1 < n_runs == labels.nunique() < labels.count() / SHORTEST_SORTED:
                return int(blank.sum())
        return int((blank & (~blank[::-1]).cummax()).sum())

    def text_hashes(self, known: "pd.Series[int]") -> "pd.Series[int]":
        """Missing where the file does not say which wording was labelled.

        A leading apostrophe is a CSV file's guard against formulas, unless a `known` text has it.
        """
        hashes = pd.Series(pd.NA, index=self.labels.index, dtype="Int64")
        if self.texts is not None:
            given = self.texts[self.texts.str.strip() != ""]
            hashes[given.index] = text_hashes(given)
            unknown = given[~hashes[given.index].isin(known)]
            hashes[unknown.index] = text_hashes(unguarded(unknown))
        return hashes

    def keys(self, known_ids: "pd.Series[str] | None", texts: pd.Series | None) -> Keys:
        """With whatever saving did to the ids undone, so far as the units' own ids show it."""
        rows = self.labels.index
        keys = Keys(self.table.path.name, None, texts, lambda at: self.table.place(rows[at]))
        if self.ids is None or known_ids is None:
            return keys
        ids = self.ids.mask(find(self.ids, known_ids) == MISSING, unguarded(self.ids))
        numbers = (find(ids, known_ids) == MISSING) & ids.str.isdigit()
        if numbers.any() and known_ids.str.isdigit().all() and known_ids.str.len().nunique() == 1:
            ids = ids.mask(numbers, ids.str.zfill(len(known_ids.iloc[0])))
        elif numbers.any():
            keys.refuse(
                numbers & ids.str.lstrip("0").isin(known_ids.str.lstrip("0")),
                "this id is in the corpus only with other leading zeros, which spreadsheets drop. "
                "Save the ids as text in both files.",
            )
        return replace(keys, ids=ids)

    def long_labels(self, link: Link, units: pd.DataFrame, hashes: pd.Series) -> pd.DataFrame:
        """A row for each label of a linked unit: unit_id, text_hash, mark, variable, label."""
        linked = link.positions != MISSING
        index = pd.MultiIndex.from_arrays(
            [units.index[link.positions[linked]], hashes[linked], self.marks[linked]],
            names=["unit_id", "text_hash", "mark"],
        )
        by_variable = {name: c[linked].set_axis(index) for name, c in self.labels.items()}
        labels: pd.Series = pd.concat(by_variable, names=["variable"])
        return labels.dropna().reset_index(name="label")


def check_ids(keys: Keys, known_ids: "pd.Series[str] | None", remedy: str) -> None:
    """`remedy` says how to link by text instead."""
    if keys.ids is not None and known_ids is not None:
        keys.refuse(
            _look_rounded(keys.ids) & (find(keys.ids, known_ids) == MISSING),
            "a spreadsheet has rounded this id. Save the ids as text in a new copy, or link by "
            f"text: {remedy}.",
        )
        keys.refuse(keys.ids.duplicated(), "an earlier row labels the same unit. Keep one of them.")


def read_gold(study: Study) -> LabelFile | None:
    settings, variables = study.gold, study.codebook.variables
    if settings.path is None:
        return None
    columns = {name: settings.columns.get(name, name) for name in variables}
    table = read_table(
        settings.path, expect=[*columns.values()], encoding=settings.encoding, sheet=settings.sheet
    )
    labels = coder_labels(table, variables, columns, "[gold] columns")
    return labelled_rows(table, labels, study.corpus.id, study.corpus.text)


def labelled_rows(
    table: Table,
    labels: Mapping[str, pd.Series],
    id_name: str | None,
    text_name: str,
    *,
    linked: bool = True,
) -> LabelFile:
    """`labels` are columns of the table, by variable. None of those is also its id or text.

    A file that may not be `linked` to another needs neither, and its ids are not checked.
    """
    frame = pd.DataFrame(labels)
    labelled = frame.notna().any(axis="columns")
    others = table.frame[labelled].drop(columns=[column.name for column in labels.values()])
    table = replace(table, frame=others)
    id_column = id_name and table.find(id_name)
    rest = replace(table, frame=others.drop(columns=[id_column] if id_column else []))
    text_column = rest.find(text_name) or rest.find("text")
    if linked and not id_column and not text_column:
        wanted = " or ".join(repr(name) for name in (id_name, text_name) if name)
        raise InputError(f"{table.path}: add the column {wanted}, to link labels to the corpus.")
    ids = table.column(id_column).str.strip() if id_column else None
    if linked and id_column and not _look_rounded(table.column(id_column)).any():  # those repeat
        ids = table.ids(id_column)
    mark = rest.find(unused_name(MARK, labels, "_goldcheck"))
    return LabelFile(
        table=table,
        labels=frame[labelled],
        ids=ids,
        texts=table.column(text_column) if text_column else None,
        splits=human_labels(table, "split", SPLITS) if rest.find("split") else None,
        marks=rest.column(mark).str.strip() if mark else pd.Series("", others.index),
        empty=~labelled,
    )


def _look_rounded(ids: "pd.Series[str]") -> "pd.Series[bool]":
    padded = ids.str.fullmatch(PADDED)
    all_padded = bool(padded[ids.str.fullmatch("[0-9]{16,}")].all())
    return ids.str.fullmatch(SCIENTIFIC) | (padded & all_padded)
