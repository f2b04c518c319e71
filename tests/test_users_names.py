"""No name that a user gives collides with one of ours."""

import pytest

import goldcheck
from tests.sheets import fill, read_sheet
from tests.studies import edit, make_study, run_plain, write_csv

NAMES = [
    ["label", "review", "variable", "unit_id", "text_hash", "key"],
    ["coder", "disagreement", "stratum", "group", "unit", "index"],
    ["topic", "topic_gold", "topic_edit", "topic_corpus", "id_corpus", "body"],
]


@pytest.mark.parametrize("names", NAMES, ids=lambda names: names[0])
def test_a_study_works_whatever_its_variables_and_columns_are_called(tmp_path, names):
    """The corpus has a column of each name too, and its texts are in the last."""
    *columns, text = names
    study = make_study(
        tmp_path, codebook={"variables": None}, model={"columns": None}, baseline=None
    )
    edit(
        study,
        corpus={"text": text, "by": columns[:3]},
        gold={"path": None, "test_share": 0.8},
        codebook={"variables": {name: {"question": "Is it?"} for name in names}},
        model={"columns": dict.fromkeys(names, "truth"), "simulate": {"accuracy": 1}},
    )
    truth = ["yes", "no", "no"] * 20
    rows = [
        {"id": n, text: f"{label} {n}", "truth": label} | dict.fromkeys(columns, "ab"[n % 2])
        for n, label in enumerate(truth)
    ]
    write_csv(tmp_path / "corpus.csv", rows)
    run_plain(study)

    def filled(sheet, to, label=lambda row: row["text"].split()[0]):
        for name in names:
            sheet = fill(sheet, label, tmp_path / to, name)
        return sheet

    sheet = goldcheck.audit.draw(study, 40, stratify=names[0], out=tmp_path / "sheet.csv").sheet
    added = goldcheck.audit.add(
        study, filled(sheet, "a.csv"), filled(sheet, "b.csv", lambda _: "no")
    )
    assert len(read_sheet(added.disagreements)) == added.n_unsettled > 0
    assert goldcheck.audit.add(study, filled(added.disagreements, "rulings.csv")).complete
    results = run_plain(study)
    assert results.errors == {}
    for name in names:
        assert results.correction[name].table["share_corrected"][0] == pytest.approx(1 / 3)
        assert list(results.groups[name]) == columns[:3]
    unit = goldcheck.calls(study)["unit_ids"][0][0]
    goldcheck.review(study, "1-1", "correct", labels={unit: "yes"}, variable=names[0])
    table = goldcheck.export(study, tmp_path / "labels.parquet", gold=True)
    assert table.columns.is_unique
    assert all(table[name].tolist() == truth for name in names)
    assert sum(table[column].tolist() == list("ab" * 30) for column in table) == len(columns)
    assert goldcheck.verify(goldcheck.bundle(study)["path"]).verified
