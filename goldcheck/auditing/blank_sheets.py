"""Writing the sheets that people label."""

import itertools
from pathlib import Path

import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing.filled_sheets import DISAGREEMENT
from goldcheck.auditing.label_files import MARK
from goldcheck.auditing.offers import mark_of, offer_units
from goldcheck.auditing.sampling import sheet_order
from goldcheck.corpus.reading import refuse_as_output
from goldcheck.db.audits import add_sheet
from goldcheck.db.units import load_texts
from goldcheck.errors import InputError
from goldcheck.study.codebook import Codebook
from goldcheck.study.settings import Study
from goldcheck.tables.writing import add_worksheet, workbook, write_table, writing


def write_blind_sheet(
    connection: Connection,
    study: Study,
    units: pd.DataFrame,
    name: str,
    out: Path | None,
    disputes: "pd.Series[str] | None" = None,
) -> Path | None:
    """Shuffled, with no model label, stratum or split. Never over a file: it may hold labels."""
    if units.empty:
        return None
    if out is None:
        names = (f"{name}-{k}.xlsx" if k > 1 else f"{name}.xlsx" for k in itertools.count(1))
        paths = (study.path.parent / "audits" / file for file in names)
        out = next(path for path in paths if not path.exists())
    elif out.exists():
        raise InputError(f"{out} exists, and may hold someone's labels. Choose another `--out`.")
    refuse_as_output(study, out)
    units = units.iloc[sheet_order(study, units["key"])]
    texts = load_texts(connection, units.index.tolist())
    rows = pd.DataFrame({"id": units["key"], "text": [texts[unit][0] for unit in units.index]})
    if disputes is not None:
        rows[study.codebook.unused_name(DISAGREEMENT)] = disputes
    if offer_units(connection, study.codebook, units.index):
        rows[study.codebook.unused_name(MARK)] = mark_of(study.codebook)
    add_sheet(connection, units)
    with writing(out) as draft:
        _write_sheet(rows, study.codebook, draft)
    return out


def _write_sheet(rows: pd.DataFrame, codebook: Codebook, path: Path) -> None:
    """`rows` starts with id and text, and gains an empty column for each variable."""
    table = rows.reindex(columns=[*rows.columns, *codebook.variables], fill_value="")
    if path.suffix.lower() == ".csv":
        write_table(table, path, for_excel=True)
        return
    if path.suffix.lower() != ".xlsx":
        raise InputError("A sheet is an .xlsx or a .csv file. Change the ending of `--out`.")
    with workbook(path) as book:
        sheet = add_worksheet(book, "Labels", table)
        cell = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        sheet.set_column(0, len(table.columns) - 1, 22, cell)
        sheet.set_column(1, 1, 90, cell)
        add_worksheet(book, "Codebook", _codebook_table(codebook)).set_column(0, 2, 40, cell)
        first = 2
        for column, variable in enumerate(codebook.variables.values(), len(rows.columns)):
            # A range, since a list written out in the rule is limited to 255 characters.
            source = f"=Codebook!$B${first + 1}:$B${first + len(variable.coder_choices)}"
            sheet.data_validation(
                1, column, len(table), column, {"validate": "list", "source": source}
            )
            first += 1 + len(variable.coder_choices)


def _codebook_table(codebook: Codebook) -> pd.DataFrame:
    rows = []
    for name, variable in codebook.variables.items():
        rows.append((name, "", variable.question))
        rows += [("", category, meaning) for category, meaning in variable.coder_choices.items()]
    rows += [("Rule", "", rule) for rule in (f"Each text is {codebook.unit}.", *codebook.rules)]
    return pd.DataFrame(rows, columns=["Question or rule", "Answer", "Meaning"])
