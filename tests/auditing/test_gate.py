"""No test label leaves the database without an entry in the ledger."""

import ast
import inspect
from pathlib import Path

import pandas as pd

import goldcheck
from goldcheck.auditing import gate
from goldcheck.db import ledger
from goldcheck.db.database import open_database
from goldcheck.db.units import load_units
from goldcheck.study.loading import load_study
from tests.sheets import fill
from tests.studies import make_study, run_plain


def test_only_the_gate_s_own_store_names_the_tables_of_human_labels():
    package = Path(goldcheck.__file__).parent
    readers = {
        file.relative_to(package).as_posix()
        for file in package.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom)
        and node.module == "goldcheck.db.schema"
        and {"gold_labels", "codings"} & {name.name for name in node.names}
    }
    assert readers == {"db/sealed.py"}


def test_whatever_shows_a_test_label_writes_to_the_ledger(tmp_path):
    path = make_study(tmp_path, gold={"path": None})
    sheet = goldcheck.audit.draw(path, 30).sheet
    goldcheck.audit.add(path, fill(sheet), fill(sheet, lambda _: "tax", tmp_path / "other.csv"))
    run_plain(path)
    study, showing = load_study(path), set()
    rows = pd.DataFrame(
        {
            "unit_id": [1],
            "variable": "topic",
            "label": "none",
            "text_hash": 0,
            "coder": "c",
            "settles": False,
            "codebook_id": 1,
        }
    )
    with open_database(study) as db, db.connect() as connection:
        given = {"db": db, "connection": connection, "study": study, "version_id": 1, "run_id": 1}
        given |= {"units": load_units(connection), "purpose": "test", "n": 0, "rows": rows}
        given |= {
            "labels": rows[["unit_id", "variable", "label", "text_hash"]],
            "from_file": None,
            "details": {},
            "codebook": study.codebook,
            "outdated": False,
        }
        for name, function in inspect.getmembers(gate, inspect.isfunction):
            if function.__module__ == gate.__name__ and not name.startswith("_"):
                before, wanted = (
                    len(ledger.entries(connection)),
                    inspect.signature(function).parameters,
                )
                with pd.option_context("display.max_rows", None, "display.max_columns", None):
                    shown = repr(
                        function(**{key: given[key] for key in wanted.keys() - {"subject"}})
                    )
                if "tax" in shown or "health" in shown:
                    showing.add(name)
                    assert len(ledger.entries(connection)) == before + 1, name
    assert showing == {"look_at_test_labels", "disputes_after_adding"}
