"""The last step of a run: its files, and the status that vouches for them."""

import json
import os
from contextlib import suppress
from itertools import count

import pytest

import goldcheck
from goldcheck.errors import StorageError
from tests.commands import json_of
from tests.studies import corpus_rows, latest, make_study, query, run_plain, write_csv


class Killed(BaseException):
    """Like a kill, it lets no `except OSError` record anything."""


def runs_in_latest(study):
    """For each file that is there, the run whose file it is."""
    return [
        int(file.parent.name.rpartition("-")[2])
        for file in study.parent.glob("results/*-run-*/*")
        if (copy := latest(study, file.name)).exists() and copy.read_bytes() == file.read_bytes()
    ]


def test_a_kill_before_any_file_is_in_place_leaves_no_mix_and_no_complete_run(tmp_path):
    study = make_study(tmp_path, audited=20, baseline=None)
    run_plain(study)
    for step in range(3):
        moves = count()

        def replace(draft, path, step=step, moves=moves, replace=os.replace):
            if "latest" in str(path) and next(moves) == step:
                raise Killed
            replace(draft, path)

        write_csv(tmp_path / "corpus.csv", corpus_rows(range(41 + step)))
        with pytest.MonkeyPatch.context() as patch, suppress(Killed):
            patch.setattr(os, "replace", replace)
            run_plain(study)
        assert goldcheck.status(study)["runs"][-1]["status"] == "crashed"
        assert len(set(runs_in_latest(study))) <= 1
    write_csv(tmp_path / "corpus.csv", corpus_rows(range(44)))
    run_plain(study)
    assert goldcheck.status(study)["runs"][-1]["status"] == "complete"
    assert runs_in_latest(study) == [5, 5, 5]
    stored = json_of("ledger", study)["entries"]
    for path in tmp_path.glob("results/*/results.json"):
        shown = json.loads(path.read_bytes())["ledger"]
        assert (shown, shown[-1]["event"]) == (stored[: len(shown)], "run_finished")


def test_a_failed_write_fails_the_run_and_keeps_the_earlier_results(tmp_path):
    run_plain(study := make_study(tmp_path, audited=20))
    write_csv(tmp_path / "corpus.csv", corpus_rows(range(50)))
    latest(study, ".draft-report.html").mkdir()
    with pytest.raises(StorageError, match="run again to write the results"):
        run_plain(study)
    status = goldcheck.status(study)
    assert [run["status"] for run in status["runs"]] == ["complete", "failed"]
    assert "Cannot write" in status["notes"][0]
    assert runs_in_latest(study) == [1, 1, 1]


def test_a_broken_ledger_is_the_first_thing_said(tmp_path):
    study = make_study(tmp_path, audited=20)
    assert "ledger" not in str(run_plain(study).notices)
    query(study, "DROP TRIGGER ledger_no_delete")
    query(study, "DELETE FROM ledger WHERE id = 2")
    assert "its hash chain breaks at entry 3" in run_plain(study).notices[0].text
    assert "its hash chain breaks at entry 3" in latest(study, "report.html").read_text("utf-8")
