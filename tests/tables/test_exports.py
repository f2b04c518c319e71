"""CSV files that a spreadsheet cannot run, and that read back as they were."""

import csv
import io

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from goldcheck.exports.archive import read_csv
from goldcheck.tables.writing import guarded_csv

CELLS = st.none() | st.text("'=+-@\t\r\n ,\"aé", min_size=1, max_size=4)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(CELLS, min_size=1, max_size=4))
def test_no_cell_is_a_formula_and_every_cell_reads_back(cells):
    table = pd.DataFrame({"id": "x", "=name": pd.Series(cells, dtype="str")})
    content = guarded_csv(table)
    for row in csv.reader(io.StringIO(content.decode(), newline="")):
        assert not row[1].lstrip().startswith(("=", "+", "-", "@"))
    pd.testing.assert_frame_equal(read_csv(content), table)


def test_numbers_and_truth_values_stay_plain():
    table = pd.DataFrame({"code": ["-1", None], "theta": [-0.25, None], "scored": [True, False]})
    assert guarded_csv(table) == b"code,theta,scored\n-1,-0.25,True\n,,False\n"
