"""Reading the audit sheets that coders have filled in."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from goldcheck.auditing.label_files import GoldFile, labelled_rows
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
    rows: GoldFile


def read_sheets(
    study: Study, path: Path, coder: str | None, encoding: str | None
) -> Iterator[Sheet]:
    """A `coder` column splits the file. Without one, or a name, the file's path is the name."""
    table = read_table(path, expect=["id", *study.codebook.variables], encoding=encoding)
    columns = {name: name for name in study.codebook.variables}
    settles = table.find(DISAGREEMENT) is not None and DISAGREEMENT not in columns
    guess = _name_of(path, study.path.parent)
    tables = {RULINGS if settles else coder or guess: table}
    if table.find("coder") and "coder" not in columns and not settles:
        names = table.column("coder").str.strip().replace("", coder or guess)
        tables = {str(n): replace(table, frame=rows) for n, rows in table.frame.groupby(names)}
    id_name = "id" if table.find("id") else study.corpus.id
    parts = {name: labelled_rows(study, t, columns, "", id_name) for name, t in tables.items()}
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
