"""The results, as users' programs and results.json have them."""

import json
from dataclasses import fields, replace

from goldcheck.analysis.notices import Notice
from goldcheck.analysis.results import ANALYSES
from tests.studies import latest, make_study, run_plain


def test_the_fields_are_those_of_the_file_and_can_be_read_by_key(tmp_path):
    results = run_plain(study := make_study(tmp_path, audited=20))
    written = json.loads(latest(study, "results.json").read_bytes())
    assert [field.name for field in fields(results)] == list(written)
    for name in ("study", "protocol", "gold", "baseline"):
        assert json.loads(json.dumps(getattr(results, name))) == written[name]
    assert (results.study["name"], results.protocol["model"]) == ("test", "simulated")
    assert results.protocol["hash"] == results.protocol.content.hash
    assert (results.gold["n_test"], results.gold["strata"][0]["units"]) == (20, 40)
    assert (results.run.usage["cost"], results.run.served_models[0]["model"]) == (0, "simulated")


def test_an_analysis_s_declaration_decides_when_it_runs_and_what_is_said(tmp_path, monkeypatch):
    comparison = replace(
        ANALYSES["comparison"],
        wanted=lambda evidence: evidence.seed == 1,
        warnings=lambda _, result: [f"Scored on {result['topic'].excerpts_scored} units."],
        left_out=lambda *_: ["Something is left out."],
    )
    monkeypatch.setitem(ANALYSES, "comparison", comparison)
    wanted = run_plain(make_study(tmp_path / "wanted"))
    assert wanted.notices[-1] == Notice("warning", "Scored on 40 units.")
    assert wanted.left_out == ["Something is left out."]
    unwanted = run_plain(make_study(tmp_path / "unwanted", seed=2))
    assert (unwanted.comparison, unwanted.left_out) == ({}, [])
    assert unwanted.notices == wanted.notices[:-1]
