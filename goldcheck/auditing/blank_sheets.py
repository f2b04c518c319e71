"""Writing the sheets that people label."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing.workbook import write_sheet
from goldcheck.corpus.reading import refuse_as_output
from goldcheck.db.units import load_texts
from goldcheck.errors import InputError
from goldcheck.study.hashing import draw
from goldcheck.study.settings import Study
from goldcheck.tables.writing import writing


def write_blind_sheet(
    connection: Connection,
    study: Study,
    units: pd.DataFrame,
    name: str,
    out: Path | None,
    **more_columns: "pd.Series[str]",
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
    units = units.iloc[np.argsort(draw(study.seed, "sheet", units["key"].tolist()))]
    texts = load_texts(connection, units.index.tolist())
    rows = pd.DataFrame({"id": units["key"], "text": [texts[unit][0] for unit in units.index]})
    with writing(out) as draft:
        write_sheet(rows.assign(**more_columns), study.codebook, draft)
    return out
