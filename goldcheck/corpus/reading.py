"""Reading the corpus into units."""

import glob
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from itertools import chain
from pathlib import Path

import numpy as np
import orjson
import pandas as pd
from numpy.typing import NDArray

from goldcheck.corpus.label_columns import model_labels
from goldcheck.corpus.periods import group_names
from goldcheck.errors import InputError
from goldcheck.stats import normalise_text
from goldcheck.study.hashing import hash64
from goldcheck.study.settings import Study
from goldcheck.tables.reading import Table, read_table

MAX_TEXT_CHARACTERS = 2_000_000


@dataclass(frozen=True)
class Corpus:
    units: pd.DataFrame  # key, text, text_hash, fields (the stored columns, as a JSON object)
    n_blank: int


def text_hashes(texts: "pd.Series[str]") -> NDArray[np.int64]:
    """Saving a file with other line ends or spacing leaves these as they were."""
    pieces = (texts.iloc[start : start + 10_000] for start in range(0, len(texts), 10_000))
    each = chain.from_iterable(piece.str.replace("\0", " ").to_numpy() for piece in pieces)
    return np.fromiter(map(hash64, map(normalise_text, each)), np.int64, len(texts))


def text_key(text_hash: int) -> str:
    return f"{text_hash % 2**64:016x}"


def text_keys(hashes: "pd.Series[int]") -> list[str]:
    """Keys for a corpus without ids. Repeated texts stay separate: the second is "<hash>-2"."""
    repeats = hashes.groupby(hashes.to_numpy()).cumcount()
    return [
        f"{text_key(text_hash)}-{n + 1}" if n else text_key(text_hash)
        for text_hash, n in zip(hashes, repeats, strict=True)
    ]


def read_corpus(study: Study) -> Corpus:
    tables, n_blank = read_corpus_tables(study)
    units = pd.concat(
        [_units_of(table, study) for table in tables],
        keys=range(len(tables)),
        names=["file", "row"],
    )
    if study.corpus.id is None:
        units["key"] = text_keys(units["text_hash"])
    elif len(tables) > 1 and (repeated := units["key"].duplicated()).any():
        key = units["key"][repeated].iloc[0]
        places = [tables[file].place(row) for file, row in units.index[units["key"] == key][:2]]
        raise InputError(
            f"{places[1]}: the id {key!r} is also at {places[0]}. Give each unit its own id."
        )
    if units.empty:
        raise InputError(f"{study.corpus.path}: there are no texts in {study.corpus.text!r}.")
    for grouping in study.corpus.by:
        if grouping.period:
            group_names(field_values(units["fields"], grouping.column), grouping)
    return Corpus(units.reset_index(drop=True), n_blank)


def read_corpus_tables(study: Study) -> tuple[list[Table], int]:
    """Each corpus file without its blank texts, and how many of those there were."""
    settings = study.corpus
    expect = [name for name in (settings.text, settings.id) if name]
    tables, n_blank = [], 0
    for path in _corpus_files(study):
        table = read_table(path, expect=expect, encoding=settings.encoding, sheet=settings.sheet)
        blank = table.column(settings.text, "[corpus] text").str.strip() == ""
        n_blank += int(blank.sum())
        tables.append(replace(table, frame=table.frame[~blank]))
    return tables, n_blank


def refuse_as_output(study: Study, path: Path) -> None:
    """Nothing is written over an input, or where the next run would take it for the corpus."""
    path, folder = path.resolve(), study.path.parent.resolve()
    inputs = (study.gold.path, study.baseline and study.baseline.keywords, study.corpus.path)
    pattern = str(study.corpus.path.resolve())
    caught = path.match(pattern) or ("**" in pattern and fnmatch(path, pattern.replace("**/", "*")))
    if (
        path in [file.resolve() for file in inputs if file]
        or (path.exists() and path.is_relative_to(folder / "audits"))
        or (caught and not _is_our_own(path, folder))
    ):
        raise InputError(f"{path} is, or would be read as, an input of the study. Choose another.")


def _is_our_own(path: Path, folder: Path) -> bool:
    return any(path.is_relative_to(folder / name) for name in ("results", "audits"))


def _corpus_files(study: Study) -> list[Path]:
    pattern = study.corpus.path
    if pattern.is_file():
        return [pattern]
    folder = study.path.parent
    inside = pattern.is_relative_to(folder)
    not_corpus = {study.gold.path, study.baseline and study.baseline.keywords}
    found = glob.glob(  # noqa: PTH207 (Path.glob takes no absolute pattern)
        str(pattern.relative_to(folder) if inside else pattern), root_dir=folder, recursive=True
    )
    files = [
        path
        for path in sorted(folder / name for name in found)
        if path.is_file()
        and path not in not_corpus
        and not path.name.startswith("~$")  # Excel's lock file
        and not _is_our_own(path, folder)
    ]
    if not files:
        raise InputError(f"{pattern}: no such file. Check [corpus] path in {study.path.name}.")
    return files


def _units_of(table: Table, study: Study) -> pd.DataFrame:
    texts = table.column(study.corpus.text).str.replace("\0", " ")
    if (too_long := texts.str.len() > MAX_TEXT_CHARACTERS).any():
        raise InputError(
            f"{table.first_place(too_long)}: the text is over the limit of "
            f"{MAX_TEXT_CHARACTERS:,} characters. Split it into smaller units."
        )
    units = pd.DataFrame({"text": texts, "text_hash": text_hashes(texts), "fields": "{}"})
    if study.corpus.id is not None:
        units["key"] = table.ids(study.corpus.id, "[corpus] id")
    if columns := study.stored_columns:
        values = (table.column(name, setting).str.strip() for name, setting in columns.items())
        units["fields"] = [
            orjson.dumps(dict(zip(columns, row, strict=True))).decode()
            for row in zip(*values, strict=True)
        ]
    imported = list(study.model.columns.items()) if study.model.provider == "column" else []
    if study.baseline and study.baseline.column:
        imported.append((study.baseline.variable, study.baseline.column))
    for name, column in imported:  # a wrong column is refused before anything is stored
        model_labels(table, column, study.codebook.variables[name], columns[column])
    return units


def field_values(fields: "pd.Series[str]", column: str) -> "pd.Series[str]":
    """One stored column, taken from each unit's JSON object."""
    codes, distinct = pd.factorize(fields)
    values = pd.array([orjson.loads(entry).get(column, "") for entry in distinct], dtype="str")
    return pd.Series(values.take(codes), index=fields.index)
