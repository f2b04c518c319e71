import json
import re
import runpy
import sys
from pathlib import Path

import pytest

from tests.shared_data import shared

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch, capsys, prefect_api):
    def run(name):
        monkeypatch.syspath_prepend(EXAMPLES)
        monkeypatch.setattr(sys, "argv", [name, str(tmp_path)])
        monkeypatch.delenv("BASE_URL", raising=False)
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_politeness_is_corrected_to_an_interval_around_the_truth(example):
    shared("politeness")
    naive, _, low, high, truth = map(float, re.findall(r"([\d.]+)%", example("politeness")))
    assert (naive, truth) == (73.5, 50.0)
    assert 40 < low < truth < high < 60


def test_banking77_intervals_cover_the_truth(example):
    shared("banking77")
    assert int(re.search(r"(\d+) of 77", example("banking77"))[1]) >= 70


def test_campaign_keyword_rules_score_as_published(example, tmp_path):
    shared("campaign")
    example("campaign")
    results = json.loads((tmp_path / "results/latest/results.json").read_text())
    rules = results["comparison"]["topic"]["baseline"]
    counts = [(rules[s]["correct"], rules[s]["n"]) for s in ("agreement", "agreement_substantive")]
    assert counts == [(91, 120), (27, 50)]
    kappa = [rules["kappa"][part] for part in ("estimate", "ci_lo", "ci_hi")]
    assert kappa == pytest.approx([0.59, 0.45, 0.71], abs=0.01)
    assert results["run"]["usage"]["calls"] == 12


def test_personas_calibrate_to_the_truth_and_pooling_does_not(example):
    calibrated, _, naive = map(int, re.findall(r"(\d+) of 12 intervals", example("personas")))
    assert naive <= 3 < 10 <= calibrated
