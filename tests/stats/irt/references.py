"""Data sets and expected values from R's mixedsubjectsirt 1.1.0, and small synthetic ones."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from goldcheck.stats import Design

FOLDER = Path(__file__).parents[2] / "reference"


@cache
def reference(name):
    return json.loads((FOLDER / f"irt_{name}.json").read_text())


def matrix(rows):
    """A response row is a string with a character for each item, and "." for no answer."""
    return np.array([[np.nan if mark == "." else int(mark) for mark in row] for row in rows])


def tables(case):
    if "generated" in case:
        generated = matrix(case["generated"])
    else:
        counts = case["generated_counts"]
        generated = np.repeat(matrix(counts), list(counts.values()), axis=0)
    return matrix(case["observed"]), matrix(case["predicted"]), generated


def frames(seed=0, **options):
    """Observed, predicted and generated, with the items q1, q2, …"""
    design = Design.from_options(**{"items": 5, "n_generated": 3_000, "agreement": 0.8} | options)
    names = [f"q{number + 1}" for number in range(len(design.a))]
    return [pd.DataFrame(t, columns=names) for t in design.draw(np.random.default_rng(seed))]
