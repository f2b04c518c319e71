import csv
import datetime
import io
import json

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from goldcheck.errors import InputError
from goldcheck.tables import formats, grid
from goldcheck.tables import reading as tables
from goldcheck.tables.limits import Expansion
from goldcheck.tables.reading import read_table
from goldcheck.tables.spelling import fold, yes_no
from tests.shared_data import shared

HEADER = ["id", "text", "label"]
ROWS = [
    ["007", 'Café prices; "up", again', "NA"],
    ["7", "two\nlines", "none"],
    ["null", "It’s 5 € more", ""],
]


def delimited(rows=(HEADER, *ROWS), **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return out.getvalue()


def cells(table):
    assert all(dtype == "str" for dtype in table.frame.dtypes)
    return table.frame.to_numpy().tolist()


@pytest.fixture
def read(tmp_path):
    def read(content, name="corpus.csv", expect=("id", "text"), **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, expect=expect, **options)

    return read


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


SAVED = {
    "clean": delimited(),
    "semicolons": delimited(delimiter=";"),
    "tabs": delimited(delimiter="\t"),
    "pipes": delimited(delimiter="|"),
    "sep line": "sep=;\r\n" + delimited(delimiter=";"),
    "bom and quotes": delimited(quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "cp1252": delimited().encode("cp1252"),
    "utf-16": delimited(delimiter="\t").encode("utf-16"),
    "spaces after commas": delimited().replace("id,text,", "id, text, ").replace(',"', ', "'),
    "crlf": delimited(lineterminator="\r\n"),
    "empty rows": delimited([[], HEADER, ["", "", ""], *ROWS, [" "], []]),
    "empty columns": delimited([["", *row, "", ""] for row in (HEADER, *ROWS)]),
    "title": "Speeches, wave 2, final, v3\n\n" + delimited(),
    "title like a column": "Text\n" + delimited(delimiter=";"),
    "header spelling": delimited([[" ID", "Text ", "LABEL"], *ROWS]),
    "last blank left off": delimited([HEADER, *ROWS[:2], ROWS[2][:2]]),
}


@pytest.mark.parametrize("how", SAVED)
def test_files_as_saved_read_like_clean_ones(read, how):
    table = read(SAVED[how])
    assert cells(table) == ROWS
    assert [table.find(name).lower() for name in HEADER] == HEADER


def test_rows_are_numbered_as_a_spreadsheet_shows_them(read, monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_CELLS", 2)
    table = read('Title\n\nid,text\n1,"a\nb"\n\n\n\n2,c\n')
    assert list(table.frame.index) == [4, 8]
    assert table.place(8) == "corpus.csv, row 8"


def test_one_column_keeps_its_commas(read):
    table = read('text\nYes, we can\n"No, we ""cannot"""\na; b, c\n')
    assert cells(table) == [["Yes, we can"], ['No, we "cannot"'], ["a; b, c"]]


def test_tsv_without_quoting_keeps_its_quotes(read):
    table = read('id\ttext\n1\t"Go," she said\n2\t"Never\n3\tok\n')
    assert list(table.column("text")) == ['"Go," she said', '"Never', "ok"]


def test_values_that_equal_column_names_are_not_the_header(read):
    table = read(
        "label,keyword\nhealth,nurse\neconomy,trade\n", expect=["keyword", "economy", "trade"]
    )
    assert len(table.frame) == 2


def test_a_header_alone_is_an_empty_table(read):
    assert read("id,text\n").ids("id").empty


def test_encoding_overrides_detection(read):
    assert cells(read("id,text\n1,налог\n".encode("cp1251"), encoding="cp1251")) == [["1", "налог"]]
    with pytest.raises(InputError, match="not valid utf-8"):
        read(SAVED["cp1252"], encoding="utf-8")
    with pytest.raises(InputError, match="unknown"):
        read(SAVED["clean"], encoding="ansi-ish")


@pytest.mark.parametrize("text", ["é", "Ñu", "£5", "“a”", "Größe", "œuvre – 5 €"])
def test_short_cp1252(read, text):
    assert cells(read(f"id,text\n1,{text}\n".encode("cp1252"))) == [["1", text]]


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    texts=st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.text(',;\t"\r\n aÃ©'),
        max_size=6,
    ),
    delimiter=st.sampled_from(",;\t"),
)
def test_any_utf8_text_survives(tmp_path_factory, texts, delimiter):
    rows = [[f"u{i}", text] for i, text in enumerate(texts)]
    path = tmp_path_factory.getbasetemp() / "any.csv"
    content = delimited([["id", "text"], *rows], delimiter=delimiter, lineterminator="\r\n")
    path.write_bytes(content.encode())
    assert cells(read_table(path, expect=["text"])) == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('id,text\n1,a\n2,"open\n3,b\n', "row 3: .* not closed"),
        ('id,text\n1,"open\n2,b\n3,"c, d"\n', "row 2: .* not closed"),
        ('id,text\n1,"open\n2,b\n3,5 inches"\n4,d\n', "row 2: .* look like rows"),
        ('id,text\n1,"a\nb"\n2,"Go" she said\n', r"row 3 \(line 4\): .* after its closing"),
        ("id,text\n1,a\n2,b, c\n", "row 3 has 3 cells, but the header has 2"),
        ("id,text\n1,a, b\n2,b, c\n", "row 2 has 3 cells"),
        ("1,Taxes are too high.\n2,So is rent.\n", "no header row"),
        ("", "is empty"),
        (",,\n\n", "is empty"),
        (b"PK\x03\x04\x00\x00", "not plain text"),
        ("id,text\n1,a\n".encode("utf-16-le"), "utf-16-le"),
        ("id,text\n1,café\n".encode() + "2,thé\n".encode("cp1252"), "mixes encodings: line 2"),
    ],
)
def test_doubtful_files_are_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=f"corpus.csv.*{message}"):
        read(content)


def test_a_line_that_starts_with_a_number_is_not_a_swallowed_row(read):
    assert len(read('id,text\n1,"We expect\n2,000 people"\n2,b\n').frame) == 2


def test_missing_and_oversized_files(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"absent\.csv cannot be read"):
        read_table(tmp_path / "absent.csv")
    monkeypatch.setattr(tables, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="the limit is"):
        read(SAVED["clean"])


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.dta"])
def test_damaged_files(read, name):
    with pytest.raises(InputError, match="cannot be read as"):
        read("id,text\n1,a\n", name)


@pytest.mark.parametrize("cell", ["XFD1048576", "CL1048576"])
@pytest.mark.parametrize("rows", [[HEADER], []])
def test_a_sheet_with_one_far_away_cell_is_refused(tmp_path, cell, rows):
    book = openpyxl.load_workbook(io.BytesIO(workbook(Stray=rows, Data=[HEADER, *ROWS])))
    book["Stray"][cell] = "x"
    book.save(path := tmp_path / "a.xlsx")
    with pytest.raises(InputError, match=r"limit is 1,000 MB, or 100 times .* stray cells"):
        read_table(path)
    assert cells(read_table(path, sheet="Data")) == ROWS


@pytest.mark.parametrize("shared_strings", [True, False])
def test_a_small_workbook_that_expands_hugely_is_refused(tmp_path, monkeypatch, shared_strings):
    options, n = ({}, 10_000) if shared_strings else ({"constant_memory": True}, 100)
    monkeypatch.setattr(formats, "EXPANSION", Expansion(n * 20_000, 1))
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx", options) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.write_column(0, 0, ["text", *["x" * 30_000] * n])
    with pytest.raises(InputError, match="expands too far"):
        read_table(path)


@pytest.mark.parametrize("store_schema", [True, False])
@pytest.mark.parametrize(("text", "n"), [("x" * 1000, 5000), (None, 10**6)], ids=["text", "rows"])
def test_parquet_that_expands_hugely_is_refused(tmp_path, monkeypatch, text, n, store_schema):
    table = pa.table({"text": pa.array([text] * n, pa.string()).dictionary_encode()})
    pq.write_table(table, path := tmp_path / "a.parquet", store_schema=store_schema)
    assert len(read_table(path).frame) == n
    monkeypatch.setattr(formats, "EXPANSION", Expansion(2 * 10**6, 100))
    with pytest.raises(InputError, match="expands too far"):
        read_table(path)


def test_a_table_that_does_not_fit_in_memory_is_refused(read, monkeypatch):
    monkeypatch.setattr(grid, "_split_columns", lambda *_: bytes(2**60))
    with pytest.raises(InputError, match=r"corpus\.csv does not fit in memory"):
        read(SAVED["clean"])


def test_finding_columns(read):
    table = read("id,Full Text,note,note,tag,Tag\n1,a,b,c,d,e\n")
    assert table.find("full_text") == "Full Text"
    assert table.find("Tag") == "Tag"
    assert table.find("label") is None
    for name in ("note", "TAG"):
        with pytest.raises(InputError, match="2 columns"):
            table.column(name)
    with pytest.raises(InputError, match=r"nearest is 'Full Text'\. Set \[corpus\] text"):
        table.column("fulltxt", "[corpus] text")


def test_ids(read):
    assert list(read("id,text\n 007 ,a\n7,b\n").ids("id")) == ["007", "7"]
    assert list(read("id\n1.0\n20.0\n").ids("id")) == ["1", "20"]
    assert list(read("id\n1.0\n1.1\n").ids("id")) == ["1.0", "1.1"]
    assert list(read("id,text\n1,\nwave 2,b\n").ids("id")) == ["1", "wave 2"]
    for rows, message in [
        ("1,a text that\nbroke in two\n2,b\n", "row 3: this is not a row"),
        ("1,a\n ,b\n", "row 3: .* blank"),
        ("1,a\n2,b\n1 ,c\n", "rows 2, 4: the id '1'"),
        ("1,a\nid,text\n2,b\n", "row 3 repeats the header"),
    ]:
        with pytest.raises(InputError, match=message):
            read("id,text\n" + rows).ids("id")


def test_messages_withhold_long_text(read):
    private = "a confidential answer " * 5
    for content in (f"id\n{private}\n{private}\n", f"x,{private}\ny,b\n"):
        with pytest.raises(InputError) as error:
            read(content, expect=()).ids("id")
        assert "confidential" not in str(error.value)


def test_excel(read):
    day = datetime.date(2024, 2, 1)
    rows = [[], [None, "Title"], [None, *HEADER], [None, "007", 3.0, day], [None, 8, 0.25, "#N/A"]]
    table = read(workbook(Notes=[["Read me"]], Data=rows), "a.xlsx")
    assert cells(table) == [["007", "3", "2024-02-01"], ["8", "0.25", "#N/A"]]
    assert list(table.frame.index) == [4, 5]


def test_several_candidate_sheets(read):
    book = workbook(Old=[HEADER, ROWS[0]], New=[HEADER, *ROWS])
    with pytest.raises(InputError, match=r"several sheets.*'Old', 'New'"):
        read(book, "a.xlsx")
    with pytest.raises(InputError, match="no sheet 'Newer'"):
        read(book, "a.xlsx", sheet="Newer")
    assert cells(read(book, "a.xlsx", sheet="new")) == ROWS


def test_parquet(tmp_path):
    columns = {
        "id": [2**62 + 1, None],
        "code": [1.0, float("nan")],
        "score": pa.array([0.1, None], pa.float32()),
        "label": pa.array(["NA", None]).dictionary_encode(),
        "text": [None, "007"],
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    assert cells(read_table(tmp_path / "a.parquet")) == [
        [str(2**62 + 1), "1", "0.1", "NA", ""],
        ["", "", "", "", "007"],
    ]


def test_json_lines(read):
    records = [{"id": 10**25 + 1, "text": "cut \ud83d", "n": 1}, {"id": None, "ok": True, "n": 2.0}]
    table = read("\n\n".join(map(json.dumps, records)), "a.jsonl")
    assert cells(table) == [[str(10**25 + 1), "cut \ufffd", "1", ""], ["", "", "2", "true"]]
    assert list(table.frame.index) == [1, 3]
    with pytest.raises(InputError, match="line 2 is not a complete JSON object"):
        read('{"id": 1}\n{"id": 2', "a.jsonl")


def test_stata_value_labels(tmp_path):
    data = pd.DataFrame({"id": ["007", "8", "9", "10"], "topic": [1, 2, 3, None]})
    labels = {"topic": {1: "other", 2: "other"}}
    data.to_stata(tmp_path / "a.dta", write_index=False, value_labels=labels)
    expected = [["007", "other"], ["8", "other"], ["9", "3"], ["10", ""]]
    assert cells(read_table(tmp_path / "a.dta")) == expected


def test_fold():
    assert fold("  Cafe\u0301 \u00a0Society ") == fold("CAFÉ society")
    assert fold("1.0") == fold("1") != fold("1.5")
    assert len({fold(label) for label in ("007", "7", "1.1", "1.10", "10", "1")}) == 6


@settings(derandomize=True, database=None)
@given(st.text())
def test_folding_twice_changes_nothing(label):
    assert fold(fold(label)) == fold(label)


def test_yes_no():
    assert {yes_no(label) for label in ("Yes", " y", "TRUE", "1", "1.0")} == {"yes"}
    assert {yes_no(label) for label in ("no", "N", "False", "0", "0.0")} == {"no"}
    assert {yes_no(label) for label in ("", "NA", "none", "2")} == {None}


def test_real_cp1252_survey():
    table = read_table(shared("as_saved/napire_causes.csv"), expect=["tag"])
    assert table.frame.shape == (366, 4)
    assert table.column("v_277")[3] == "Geographic ; contract"
    assert "\u00b4" in "".join(table.frame.to_numpy().ravel())
    with pytest.raises(InputError, match="is repeated"):
        table.ids("lfdn")


def test_real_file_without_header():
    with pytest.raises(InputError, match="no header row"):
        read_table(shared("as_saved/motions_no_header.csv"), expect=["id", "text"])


def test_real_file_with_bom_and_semicolons():
    table = read_table(shared("as_saved/dutch_icr_semicolon_bom.csv"), expect=["headline"])
    assert table.frame.shape == (1000, 21)
    assert (table.column("id").nunique(), table.column("codeur").nunique()) == (244, 25)


def test_real_stata_file():
    table = read_table(shared("as_saved/manifesto_summary_labels.dta"))
    assert len(table.frame) == 36
    row = table.frame.loc[1, ["party", "year", "scale", "mean", "N"]]
    assert list(row) == ["Conservatives", "1987", "None", "", "0"]


@pytest.mark.parametrize(
    ("saved", "code"),
    [("1E+00", "1"), ("0e+00", "0"), ("-2.00E+00", "-2"), ("1.01E+02", "101"), ("１２", "12")],  # noqa: RUF001
)
def test_a_code_is_the_same_in_scientific_notation_and_full_width_digits(saved, code):
    assert fold(saved) == code


@pytest.mark.parametrize("label", ["1.23E+03", "1E+01", "1.5E+00", "1e0", "x²"])
def test_a_rounded_or_other_number_is_not_taken_for_a_code(label):
    assert fold(label) == label.lower()
