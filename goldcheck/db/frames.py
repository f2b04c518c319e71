"""Moving large tables in and out in pieces, so that memory stays near the frame's own size."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import sqlalchemy as sa
from sqlalchemy import Connection

ROWS_AT_A_TIME = 50_000


def read_frame(
    connection: Connection, query: sa.Select[*tuple[Any, ...]], dtypes: Mapping[str, Any]
) -> pd.DataFrame:
    """`dtypes` names the query's columns in order."""
    result = connection.execute(query.execution_options(yield_per=ROWS_AT_A_TIME))

    def piece(columns: Any) -> pd.DataFrame:
        typed = zip(dtypes.items(), columns, strict=True)
        return pd.DataFrame({name: pd.array(list(cells), dtype) for (name, dtype), cells in typed})

    pieces = [piece(zip(*rows, strict=True)) for rows in result.partitions()]
    return pd.concat(pieces, ignore_index=True) if pieces else piece([()] * len(dtypes))


def write_frame(connection: Connection, statement: sa.Executable, frame: pd.DataFrame) -> None:
    """Run `statement` for each row, with missing cells as NULL."""
    names = list(frame.columns)
    for start in range(0, len(frame), ROWS_AT_A_TIME):
        part = frame.iloc[start : start + ROWS_AT_A_TIME]
        columns = (part[name].astype(object).where(part[name].notna(), None) for name in names)
        rows = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
        connection.execute(statement, rows)
