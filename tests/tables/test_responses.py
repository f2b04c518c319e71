"""Reading files of item responses."""

import numpy as np
import pandas as pd
import pytest

from goldcheck.errors import InputError
from goldcheck.tables.responses import read_parameters, read_responses


@pytest.fixture
def read(tmp_path):
    def read(*texts, **options):
        paths = [tmp_path / f"{name}.csv" for name in ("obs", "pred", "gen")[: len(texts)]]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text, encoding="utf-8")
        return read_responses(paths, **options)

    return read


def rows(frame):
    return ["".join("." if np.isnan(x) else f"{x:.0f}" for x in row) for row in frame.to_numpy()]


def test_the_usual_spellings(read):
    (frame,) = read("a;b;c\nYes;no;\n1.0;0.0;NA\n TRUE ;False;.\ny;N;#N/A\n1,0;0,00;nan\n")
    assert rows(frame) == ["10."] * 5


def test_columns_match_by_name_and_ids_stay_text(read):
    observed, predicted, generated = read(
        "ID,Item 1,item 2\n007,1,0\n7,0,0\n",
        "item_2,id,ITEM 1\n1,7,0\n0,007,1\n",
        "item 2,item 1\n1,0\n",
    )
    assert list(observed) == list(predicted) == list(generated) == ["Item 1", "item 2"]
    assert (list(observed.index), list(predicted.index)) == (["007", "7"], ["7", "007"])
    assert (rows(predicted), rows(generated)) == (["01", "10"], ["01"])


@pytest.mark.parametrize("header", ["", "Unnamed: 0"])
def test_saved_row_numbers_are_no_item(read, header):
    (frame,) = read(f'"{header}","a","b"\n"1",1,0\n"2",0,NA\n')
    assert (list(frame), rows(frame)) == (["a", "b"], ["10", "0."])


def test_options_choose_the_id_and_the_items(read):
    text = "who,age,a,b\nx,31,1,0\ny,45,0,1\n"
    frames = read(text, text, "b,a,note\n1,1,hm\n", id_column="who", items=["A", "b"])
    assert [list(frame) for frame in frames] == [["a", "b"]] * 3
    assert list(frames[1].index) == ["x", "y"]


def test_without_ids_an_empty_row_keeps_its_place(read):
    observed, predicted, _ = read(
        "a,b\n1,1\n,\n1,0\n0,0\n", "a,b\n1,1\n0,1\n,\n0,0\n", "a,b\n1,1\n"
    )
    assert (rows(observed), rows(predicted)) == (["11", "..", "10", "00"], ["11", "01", "..", "00"])


def test_an_empty_row_that_only_separates_is_dropped(read):
    observed, predicted, _ = read("a,b\n1,1\n,\n1,0\n", "a,b\n1,1\n0,1\n", "a,b\n1,1\n")
    assert (rows(observed), rows(predicted)) == (["11", "10"], ["11", "01"])


def test_spreadsheets_and_parquet(tmp_path):
    frame = pd.DataFrame({"id": [1, 2], "a": [True, False], "b": [np.nan, 1.0]})
    paths = [tmp_path / name for name in ("o.xlsx", "p.parquet", "g.jsonl")]
    frame.to_excel(paths[0], index=False)
    frame.to_parquet(paths[1])
    frame.to_json(paths[2], orient="records", lines=True)
    assert [rows(found) for found in read_responses(paths)] == [["1.", "01"]] * 3


GOOD = "id,a,b\nx,1,0\ny,0,1\n"


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ((GOOD, "id,a,b\nx,1,0\ny,0,0.7\n", GOOD), "pred.csv, row 3: item 'b' has '0.7'. Probab"),
        (("a;b\n1;0,25\n",), "obs.csv, row 2: item 'b' has '0,25'. Probab"),
        ((GOOD, GOOD, "a,b\n1,0\n-9,1\n"), "gen.csv, row 3: item 'a' has '-9'. Write 1 or 0"),
        (("who,a,b\nx,1,0\n",), "item 'who' has 'x'.*--id"),
        ((GOOD, GOOD, "a,b,c\n1,0,1\n"), "gen.csv has 'c', and obs.csv has not"),
        ((GOOD, "id,a\nx,1\ny,0\n", GOOD), "pred.csv has no column 'b'"),
        ((GOOD, "id,a,b\nx,1,0\nx,0,1\n", GOOD), "pred.csv, rows 2, 3: the id 'x'"),
        (("1,0,1\n0,0,1\n",), "obs.csv .*first row"),
        (("yes,no,\nno,yes,yes\n",), "obs.csv .*first row"),
    ],
)
def test_bad_files_are_named_with_the_place(read, texts, message):
    with pytest.raises(InputError, match=message):
        read(*texts)


def test_parameters_must_be_numbers(tmp_path):
    path = tmp_path / "items.csv"
    path.write_text("item,a,d,llm_a,llm_d\nq1,1.5,-1,1,0\nq2,1,,1,0\n")
    with pytest.raises(InputError, match="row 3: d is not a number"):
        read_parameters(path)
