"""Reading the audit sheets that coders have filled in."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from goldcheck.errors import InputError
from goldcheck.study.gold import GoldFile, labelled_rows
from goldcheck.study.settings import Study
from goldcheck.study.tables import read_table

DISAGREEMENT = "disagreement"  # the column that marks a sheet of rulings


@dataclass(frozen=True)
class Sheet:
    """One coder's rows."""

    coder: str
    settles: bool
    rows: GoldFile


def read_sheets(
    study: Study, path: Path, coder: str | None, encoding: str | None
) -> Iterator[Sheet]:
    """A `coder` column splits the file. Without one, or a name, the file's path is the name."""
    table = read_table(path, expect=["id", *study.codebook.variables], encoding=encoding)
    columns = {name: name for name in study.codebook.variables}
    tables = {coder or _name_of(path, study.path.parent): table}
    if table.find("coder") and "coder" not in columns:
        names = table.column("coder").str.strip().replace("", next(iter(tables)))
        tables = {str(n): replace(table, frame=rows) for n, rows in table.frame.groupby(names)}
    id_name = "id" if table.find("id") else study.corpus.id
    settles = table.find(DISAGREEMENT) is not None and DISAGREEMENT not in columns
    parts = {name: labelled_rows(study, t, columns, "", id_name) for name, t in tables.items()}
    if all(rows.labels.empty for rows in parts.values()):
        raise InputError(f"{path}: no row has a label. Was the sheet saved after it was filled?")
    yield from (Sheet(name, settles, rows) for name, rows in parts.items() if len(rows.labels))


def _name_of(path: Path, folder: Path) -> str:
    """With its folder, since coders often return a sheet under the name that it had."""
    path, folder = path.resolve().with_suffix(""), folder.resolve()
    inside = path.is_relative_to(folder)
    return path.relative_to(folder if inside else path.parent.parent).as_posix()
