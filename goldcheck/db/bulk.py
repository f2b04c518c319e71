"""Moving large tables in and out in pieces, so that memory stays near the frame's own size."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy import Connection

ROWS_TO_FETCH, ROWS_AT_A_TIME = 500, 50_000


def read_frame(
    connection: Connection, query: sa.Select[*tuple[Any, ...]], dtypes: Mapping[str, Any]
) -> pd.DataFrame:
    """`dtypes` names the query's columns in order."""
    # From the driver's cursor, in small pieces: SQLAlchemy's rows, and the garbage collection that
    # many live ones cause, take three times as long.
    pieces = [pa.table(dict.fromkeys(dtypes, ()))]
    with connection.execute(query) as result:
        while rows := result.cursor.fetchmany(ROWS_TO_FETCH):
            pieces.append(pa.table(dict(zip(dtypes, zip(*rows, strict=True), strict=True))))
    table = pa.concat_tables(pieces, promote_options="default").combine_chunks()
    frame: pd.DataFrame = table.to_pandas()
    return frame.astype(dtypes)


def write_frame(connection: Connection, statement: sa.Executable, frame: pd.DataFrame) -> None:
    """Run `statement` for each row, with missing cells as NULL."""
    names = list(frame.columns)
    for start in range(0, len(frame), ROWS_AT_A_TIME):
        part = frame.iloc[start : start + ROWS_AT_A_TIME]
        columns = (part[name].astype(object).where(part[name].notna(), None) for name in names)
        rows = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
        connection.execute(statement, rows)
