"""Runs that send only some of the units, or only some of each text."""

import pytest

from goldcheck.coding.selection import Pilot
from goldcheck.errors import NotConfirmedError
from tests.commands import json_of
from tests.studies import corpus_rows, edit, latest, make_study, run_plain, write_csv


def test_a_pilot_is_ledgered_and_the_full_run_keeps_its_labels(tmp_path, stub):
    study = make_study(tmp_path, stub.url, n=200, audited=100)
    assert json_of("run", study, "--dry-run", "--sample", 30)["units"] == 30
    pilot = run_plain(study, Pilot(30, 5))
    assert (pilot.run.units, len(stub.texts), pilot.run.status) == (30, 30, "complete")
    assert pilot.notices[0].text.startswith("Pilot: these results are of 30 units")
    [look] = [entry["details"] for entry in pilot.ledger if entry["event"] == "new_look"]
    assert (look["purpose"], latest(study, "results.json").exists()) == ("pilot", False)
    run_plain(study, Pilot(40, 5))
    assert len(stub.texts) == 40
    assert (
        run_plain(study, yes=False).run.answered == len(set(stub.texts)) == len(stub.texts) == 200
    )


def test_a_pilot_of_another_protocol_does_not_agree_to_recoding_the_corpus(tmp_path, stub):
    study = make_study(tmp_path, stub.url)
    run_plain(study)
    run_plain(edit(study, model={"batch_size": 3}), Pilot(5), yes=False)
    with pytest.raises(NotConfirmedError, match="35 units"):
        run_plain(study, yes=False)


def test_masked_names_and_cut_words_never_leave_and_are_counted(tmp_path, stub):
    model = {"mask": {"columns": ["speaker"], "names": ["remark number 7"]}, "max_words": 5}
    study = make_study(tmp_path, stub.url, model=model)
    rows = [row | {"speaker": "Alder Birch"} for row in corpus_rows(range(40))]
    rows[0]["text"] += " Birch"
    rows[1]["text"] += " and a private tail"
    write_csv(tmp_path / "corpus.csv", rows)
    run = run_plain(study).run
    assert (run.masked, run.cut) == (2, 1)
    assert {"health remark number 0 [NAME]", "tax [NAME]", "tax remark number 1 and"} < set(
        stub.texts
    )
    stub.forget()
    rows[0]["speaker"] = "Oak"
    write_csv(tmp_path / "corpus.csv", rows)
    assert (run_plain(study).run.masked, stub.texts) == (1, [rows[0]["text"]])
    write_csv(tmp_path / "corpus.csv", [row | {"speaker": "Birch (Ind.)"} for row in rows])
    with pytest.raises(NotConfirmedError, match="40 coded units have changed"):
        run_plain(study, yes=False)
