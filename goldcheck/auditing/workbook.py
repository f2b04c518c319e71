"""The sheet that a coder fills in."""

from pathlib import Path

import pandas as pd

from goldcheck.errors import InputError
from goldcheck.study.codebook import Codebook
from goldcheck.tables.writing import add_worksheet, workbook, write_table


def write_sheet(rows: pd.DataFrame, codebook: Codebook, path: Path) -> None:
    """`rows` starts with id and text, and gains an empty column for each variable."""
    table = rows.assign(**dict.fromkeys(codebook.variables, ""))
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
            source = f"=Codebook!$B${first + 1}:$B${first + len(variable.choices)}"
            sheet.data_validation(
                1, column, len(table), column, {"validate": "list", "source": source}
            )
            first += 1 + len(variable.choices)


def _codebook_table(codebook: Codebook) -> pd.DataFrame:
    rows = []
    for name, variable in codebook.variables.items():
        rows.append((name, "", variable.question))
        rows += [("", category, meaning) for category, meaning in variable.choices.items()]
    rows += [("Rule", "", rule) for rule in (f"Each text is {codebook.unit}.", *codebook.rules)]
    return pd.DataFrame(rows, columns=["Question or rule", "Answer", "Meaning"])
