"""The ledger in plain words."""

import ast
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from string import Formatter

import goldcheck
from goldcheck import audit
from goldcheck.db.ledger import NEW_LOOK, RECOMPUTATION
from goldcheck.report.ledger_wording import SENTENCES, describe_entry
from tests.report.reading import Page
from tests.sheets import fill
from tests.studies import make_study, run_plain


def test_every_event_of_a_study_has_its_own_sentence(tmp_path):
    path = make_study(tmp_path)
    run_plain(path)
    results = run_plain(path)
    protocol = results.protocol["hash"][:8]
    said = {entry["event"]: describe_entry(entry) for entry in results.ledger}
    assert said["study_created"] == "The study “test” was created."
    assert said["ingest"].startswith("The corpus was read: 40 in all, 40 new")
    assert said["gold_stored"].endswith("was stored, for 40 of the units.")
    assert said["protocol_locked"] == f"Protocol {protocol} was locked for simulated."
    assert said["run_started"] == f"A run started under protocol {protocol}, with 0 to code."
    assert said["new_look"].startswith("New look at the test labels")
    assert said["new_look"].endswith(f"baseline {results.baseline['hash'][:8]}.")
    assert said["recomputation"].startswith("Recomputation of an earlier look")
    assert said["run_finished"].startswith("The run ended as complete: 40 answered")


def events_in_the_source():
    """What each call of `ledger.append` names, with the details that it spells out."""
    for file in Path(goldcheck.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "ledger.append":
                yield ast.literal_eval(node.args[1]), {keyword.arg for keyword in node.keywords}


def test_every_event_that_the_code_can_write_has_a_sentence():
    written = list(events_in_the_source())
    assert {event for event, _ in written} | {NEW_LOOK, RECOMPUTATION} == SENTENCES.keys()
    for event, details in written:
        needed = {field for _, field, _, _ in Formatter().parse(SENTENCES[event]) if field}
        assert needed <= details or None in details  # ** hides them


def test_an_audit_s_entries_read_as_sentences(tmp_path):
    path = make_study(tmp_path, gold=None)
    audit.add(path, fill(audit.draw(path, 10).sheet))
    said = {entry["event"]: describe_entry(entry) for entry in run_plain(path).ledger}
    assert said["audit_drawn"] == "Audit 1 drew 10 of 40 units."
    assert said["audit_added"] == "Filled audit sheets were added, with 10 of the coders' labels."
    details = {"kind": "tune", "protocol": "a" * 64, "to_send": 1}
    assert describe_entry({"event": "run_started", "details": details}).startswith("A tuning run")


def test_unknown_and_altered_entries_are_still_readable():
    assert describe_entry({"event": "audit_drawn", "details": {"n_units": 5}}) == (
        "Audit drawn: n units 5."
    )
    assert describe_entry({"event": "ingest", "details": {}}) == "Ingest."


def test_a_long_ledger_is_abridged_but_keeps_every_new_look(tmp_path):
    results = run_plain(make_study(tmp_path))
    look, routine = results.ledger[-2:]
    entries = [routine] * 100 + [look] + [routine] * 50
    ledger = [{**entry, "id": n} for n, entry in enumerate(entries, 1)]
    text = Page(replace(results, ledger=ledger)).text
    assert text.count("The run ended") == 24
    assert text.index("88 routine") < text.index("New look at") < text.index("38 routine")


def test_the_wording_loads_no_heavy_library():
    code = (
        "import sys, goldcheck.report.ledger_wording, goldcheck.report.console; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "matplotlib", "rich"} & set(loaded)
