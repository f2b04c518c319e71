"""Filling in audit sheets as a coder does."""

import openpyxl

from tests.studies import read_csv, write_csv


def true_topic(row):
    return row["text"].split()[0]


def read_sheet(path):
    if path.suffix == ".csv":
        return read_csv(path)
    header, *rows = openpyxl.load_workbook(path)["Labels"].values
    return [dict(zip(header, row, strict=True)) for row in rows]


def fill(path, label=true_topic, to=None, variable="topic"):
    """Returns the filled copy. `label` gives a row's label, or None to leave it blank."""
    to = to or path.with_stem(f"{path.stem}-filled")
    to.parent.mkdir(exist_ok=True)
    rows = [row | {variable: label(row)} for row in read_sheet(path)]
    if to.suffix == ".csv":
        write_csv(to, rows)
        return to
    book = openpyxl.load_workbook(path)
    for number, row in enumerate(rows, 2):
        book["Labels"].cell(number, list(row).index(variable) + 1, row[variable])
    book.save(to)
    return to
