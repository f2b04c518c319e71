"""Which categories a human label was chosen from. It is outdated if they lacked one of today's.

A label is for the codebook with which its unit first went to a coder, unless its row bears the
mark of another.
"""

import pandas as pd
from sqlalchemy import Connection

from goldcheck.db.codebooks import Categories, load_codebooks, record_codebook, record_offers
from goldcheck.study.codebook import Codebook
from goldcheck.study.hashing import fingerprint


def mark_of(codebook: Codebook) -> str:
    return _mark(_categories(codebook))


def offer_units(connection: Connection, codebook: Codebook, units: pd.Index) -> bool:
    """Records that coders get these units. True if their rows need today's mark."""
    today = record_codebook(connection, _categories(codebook))
    return bool((record_offers(connection, units, today) != today).any())


def with_codebooks(connection: Connection, codebook: Codebook, rows: pd.DataFrame) -> pd.DataFrame:
    """Turns the `mark` of each label into a `codebook_id`."""
    today = record_codebook(connection, _categories(codebook))
    first = record_offers(connection, pd.Index(rows["unit_id"].unique()), today)
    marked = {_mark(categories): n for n, categories in load_codebooks(connection).items()}
    numbers = rows["mark"].map(marked).fillna(rows["unit_id"].map(first))
    return rows.drop(columns="mark").assign(codebook_id=numbers.astype("int64"))


def are_outdated(connection: Connection, codebook: Codebook, labels: pd.DataFrame) -> pd.Series:
    """For labels as spelt today. That a category was used does not show since when it was had."""
    known, outdated = load_codebooks(connection), ~labels["is_valid"]
    for _, rows in labels.groupby(["codebook_id", "variable"]):
        number, name = rows[["codebook_id", "variable"]].iloc[0]
        variable = codebook.variables[name]
        # A variable that is younger than the sheet had the categories that it came with.
        had = (then[name] for n, then in known.items() if n >= number and name in then)
        offered = set(map(variable.match, next(had, variable.choices)))
        if not offered.issuperset(variable.choices):
            outdated[rows.index] = True
    return outdated


def _categories(codebook: Codebook) -> Categories:
    return {name: sorted(variable.choices) for name, variable in codebook.variables.items()}


def _mark(categories: Categories) -> str:
    return f"cb-{fingerprint(sorted(categories.items()))[:8]}"
