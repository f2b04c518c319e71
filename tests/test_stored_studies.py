"""Studies that released versions stored. These files are never made anew."""

import json
import shutil
from pathlib import Path

import pytest

import goldcheck
from goldcheck.db import ledger
from goldcheck.exports.verify import differences_between
from tests.studies import edit, latest, read_csv, run_plain

FORMATS = sorted((Path(__file__).parent / "stored").iterdir())
NUMBERS = ("shares", "correction", "groups", "comparison", "lambda_grid", "gold", "protocol")


@pytest.mark.parametrize("stored", FORMATS, ids=lambda path: path.name)
def test_a_stored_study_opens_whole_sends_nothing_and_gives_the_same_results(tmp_path, stored):
    study = shutil.copytree(stored, tmp_path / "study") / "study.toml"
    before = json.loads((stored / "results.json").read_text(encoding="utf-8"))
    after = run_plain(edit(study, inference="corpus"), yes=False).to_dict()
    assert after["run"]["usage"]["calls"] == 0
    assert differences_between({name: before[name] for name in NUMBERS}, after)[0] == ()
    assert after["ledger"][: len(before["ledger"])] == before["ledger"]
    assert ledger.first_broken(after["ledger"]) is None
    assert read_csv(latest(study, "labels.csv")) == read_csv(stored / "labels.csv")
    assert goldcheck.export(study)["topic_edit"].count() == 1
    assert len(goldcheck.calls(study)) == 15
    assert goldcheck.verify(stored / "bundle.zip").verified
