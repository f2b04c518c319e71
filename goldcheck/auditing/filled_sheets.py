"""Reading the audit sheets that coders have filled in."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from goldcheck.auditing.label_files import LabelFile, labelled_rows
from goldcheck.corpus.label_columns import coder_labels
from goldcheck.errors import InputError
from goldcheck.study.settings import Study
from goldcheck.tables.reading import read_table

DISAGREEMENT = "disagreement"  # the column that marks a sheet of rulings
RULINGS = "(rulings)"
OUR_NAMES = re.compile(r"audit-\d+|still-to-label")


@dataclass(frozen=True)
class Sheet:
    """One coder's rows."""

    coder: str
    is_named: bool  # else the name is a guess, from the file's path
    settles: bool
    rows: LabelFile


def read_sheets(
    study: Study, path: Path, coder: str | None, encoding: str | None
) -> Iterator[Sheet]:
    """A `coder` column splits the file. Without one, or a name, the file's path is the name."""
    table = read_table(path, expect=["id", *study.codebook.variables], encoding=encoding)
    variables, guess = study.codebook.variables, _name_of(path, study.path.parent)
    settles = table.find(study.codebook.unused_name(DISAGREEMENT)) is not None
    tables = {RULINGS if settles else coder or guess: table}
    if not settles and (header := table.find(study.codebook.unused_name("coder"))):
        names = table.column(header).str.strip().replace("", coder or guess)
        tables = {str(n): replace(table, frame=rows) for n, rows in table.frame.groupby(names)}
    id_name, parts = "id" if table.find("id") else study.corpus.id, {}
    for who, own in tables.items():
        labels = coder_labels(own, variables, {})
        parts[who] = labelled_rows(own, labels, id_name, study.corpus.text)
    if all(rows.labels.empty for rows in parts.values()):
        raise InputError(f"{path}: no row has a label. Was the sheet saved after it was filled?")
    for name, rows in parts.items():
        if len(rows.labels):
            yield Sheet(name, name != guess or coder is not None, settles, rows)


def _name_of(path: Path, folder: Path) -> str:
    """With its folders, since coders often keep a sheet's name, and without the audit's number."""
    path, folder = path.resolve().with_suffix(""), folder.resolve()
    path = path.with_name(OUR_NAMES.sub("audit", path.name))
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
