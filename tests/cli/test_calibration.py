"""`goldcheck calibrate` and `goldcheck simulate`."""

import subprocess
import sys

import pandas as pd
import pytest

from goldcheck import stats
from tests.commands import goldcheck, json_of
from tests.stats.irt.references import frames

SMALL = ["--n-generated", 2000, "--replications", 4]


def write(folder, tables):
    paths = [folder / f"{name}.csv" for name in ("observed", "predicted", "generated")]
    for path, table in zip(paths, tables, strict=True):
        table.to_csv(path, index=False)
    return paths


def test_files_give_what_python_gives_whatever_their_order_and_spelling(tmp_path):
    observed, predicted, generated = frames()
    shuffled = predicted.assign(id=predicted.index).sample(frac=1, random_state=0).iloc[:, ::-1]
    worded = generated.map({0: "No", 1: "Yes"}.get).rename(columns=str.upper)
    paths = write(tmp_path, [observed.assign(id=observed.index), shuffled, worded])
    assert json_of("calibrate", *paths) == stats.calibrate(*frames()).to_dict()
    printed = goldcheck("calibrate", *paths).stdout
    assert all(word in printed for word in ("se_a", "λ = 0.4", "under the human-only", "a_naive"))
    assert "by position" not in printed


def test_options_reach_the_fit(tmp_path):
    options = "--items q1,q2,q3,q4 --model 1pl --method grid --folds 3 --n-quad 15 --conf 0.9"
    found = json_of("calibrate", *write(tmp_path, frames()), *options.split(), "--extreme-scores")
    expected = stats.calibrate(
        *(frame.drop(columns="q5") for frame in frames()),
        **{"model": "1pl", "method": "grid", "folds": 3, "n_quad": 15, "conf": 0.9},
        extreme_scores=True,
    ).to_dict()
    assert "paired by position" in found["notes"].pop()
    assert found == expected
    assert len(found["lambda_by_fold"]) == 3


def test_observed_alone_is_the_human_only_fit_and_loads_no_heavy_library(tmp_path):
    paths = write(tmp_path, frames())
    command = [sys.executable, "-X", "importtime", "-m", "goldcheck", "calibrate", paths[0]]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "human-only fit" in done.stdout
    assert not [name for name in ("prefect", "matplotlib", "sqlalchemy") if name in done.stderr]
    assert "GENERATED is missing" in json_of("calibrate", *paths[:2], status=2)["error"]


def test_bad_input_and_a_failed_fit_have_their_exit_status(tmp_path):
    observed, predicted, generated = frames()
    paths = write(tmp_path, [observed, predicted[:-1], generated])
    assert "row 500 has no partner" in json_of("calibrate", *paths, status=2)["error"]
    paths = write(tmp_path, [frame.assign(q2=frame["q1"]) for frame in frames()])
    assert "did not converge" in json_of("calibrate", *paths, status=1)["error"]


def test_simulate_without_options_is_the_published_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = goldcheck("simulate").stdout
    assert "16 simulated calibrations of 8 items from 500 human and 100,000 LLM rows" in printed
    assert "the published design" in printed
    assert (tmp_path / "goldcheck-simulation.png").read_bytes().startswith(b"\x89PNG")


def test_options_change_the_design(tmp_path):
    plot = tmp_path / "plot.svg"
    options = "--items 5 --n 400 --agreement 0.95 --intercept-shift -0.3 --no-extreme-scores"
    found = json_of("simulate", *SMALL, *options.split(), "--plot", plot, "--seed", 0)
    assert (found["n_items"], found["n_observed"], found["seed"]) == (5, 400, 0)
    assert found["best_lambda"] >= 0.5
    assert found["naive_bias"][1]["bias"] < -0.2
    assert all(text in plot.read_text() for text in ("Mean bias", "Naive pooling", "Ability risk"))


def test_a_file_states_the_items(tmp_path):
    items = {"a": [1, 1.5, -1.2], "d": [0, 1, -1], "llm_a": [1, 1, -1], "llm_d": [0, 0, 0]}
    pd.DataFrame(items).to_csv(tmp_path / "items.csv")
    options = ["simulate", "--parameters", tmp_path / "items.csv", "--plot", tmp_path / "p.pdf"]
    assert items.items() <= json_of(*options, *SMALL)["design"].items()
    assert "Give one of them" in json_of(*options, "--items", 4, status=2)["error"]


def test_a_design_in_which_nothing_converges_says_so(tmp_path):
    done = goldcheck("simulate", *SMALL, "--n", 3, "--plot", tmp_path / "plot.png")
    assert (done.returncode, "Too few fits converged" in done.stdout) == (0, True)


@pytest.mark.parametrize(
    "option", ["--plot=x.docx", "--plot=nowhere/x.png", "--items=2", "--n-generated=9999999999"]
)
def test_simulate_refuses_bad_options(option):
    done = goldcheck("simulate", option)
    assert (done.returncode, done.stdout) == (2, "")


def test_predicted_given_as_generated_gains_nothing(tmp_path):
    observed, predicted, _ = write(tmp_path, [f.assign(id=f.index) for f in frames()])
    found = json_of("calibrate", observed, predicted, predicted)
    assert (found["best_lambda"], found["gain"]) == (0, 0)
    assert "Left out of generated: 500 rows" in found["notes"][1]
    write(tmp_path, frames())
    refusal = json_of("calibrate", observed, predicted, predicted, status=2)
    assert "is the predicted table" in refusal["error"]
