"""Shares by group and by period."""

import pandas as pd
import pytest

from goldcheck.corpus.periods import group_names
from goldcheck.errors import InputError
from goldcheck.study.settings import Grouping
from tests.studies import corpus_rows, edit, make_study, run_plain, write_csv


def periods(cells, period="month", **options):
    grouping = Grouping(column="date", period=period, **options)
    return group_names(pd.Series(cells, dtype="str"), grouping).fillna("").tolist()


@pytest.mark.parametrize(
    ("period", "expected"),
    [("week", "2026-W53"), ("month", "2027-01"), ("quarter", "2027-Q1"), ("year", "2027")],
)
def test_a_date_falls_in_its_period_as_it_is_written(period, expected):
    cells = ["2027-01-01", "2027-01-01T00:30:00+09:00", "2027-01-02 23:59", ""]
    assert periods(cells, period) == [expected] * 3 + [""]


@pytest.mark.parametrize(
    "cells",
    [["03/04/2027", "25/04/2027"], ["4/3/2027", "4/25/2027"], ["3.4.2027"], ["April 3, 2027"]],
)
def test_dates_that_read_in_one_way_only_are_read(cells):
    assert set(periods(cells)) == {"2027-04"}


def test_dates_that_read_in_two_ways_or_in_none_are_refused():
    with pytest.raises(InputError, match="read in two ways"):
        periods(["03/04/2027"])
    assert periods(["03/04/2027"], format="%d/%m/%Y") == ["2027-04"]
    with pytest.raises(InputError, match="'soon', which is not a date"):
        periods(["2027-01-01", "soon"])
    with pytest.raises(InputError, match="46023, a spreadsheet's number"):
        periods(["46023"])


def test_groups_get_corrected_shares_only_where_enough_was_audited(tmp_path):
    by = ["party", {"column": "date", "period": "quarter"}]
    study = make_study(
        tmp_path, n=300, audited=105, corpus={"by": by}, model={"provider": "column"}
    )
    rows = [
        row | {"party": "ab"[n % 2], "date": f"2027-{n // 100 * 3 + 1:02}-15"}
        for n, row in enumerate(corpus_rows(range(300)))
    ]
    write_csv(tmp_path / "corpus.csv", rows)
    groups = run_plain(study).groups["topic"]
    assert groups["party"].table["share_corrected"].tolist() == pytest.approx([1 / 3] * 6)
    assert len(groups["party"].differences) == 3
    assert groups["date by quarter"].too_few == ("2027-Q2", "2027-Q3")
    unaudited = run_plain(edit(study, gold=None)).groups["topic"]["party"].table
    assert unaudited["share_naive"].tolist() == pytest.approx([1 / 3] * 6)
    assert unaudited["share_corrected"].isna().all()
