"""Keyword rules for a variable that has no codebook, whose dictionary may add categories."""

from pathlib import Path

from goldcheck.labellers.keywords import _KEYWORD_COLUMNS
from goldcheck.study.codebook import Variable
from goldcheck.study.labels import fold
from goldcheck.study.tables import read_table


def further_categories(
    path: Path, name: str, variable: Variable, encoding: str | None
) -> list[str]:
    """The categories that a dictionary names and the variable lacks."""
    expect = [*_KEYWORD_COLUMNS, "category", name, *variable.categories]
    table = read_table(path, expect=expect, encoding=encoding)
    named = list(table.frame.columns)
    if keywords := next(filter(None, map(table.find, _KEYWORD_COLUMNS)), None):
        named.remove(keywords)
        column = table.find(name) or table.find("category")
        named = list(table.column(column or (named[0] if len(named) == 1 else "category")))
    new = {fold(label): label.strip() for label in named if not variable.match(label)}
    return [new[key] for key in sorted(new) if key]
