"""The speed of shares and agreement: `uv run python -m benchmarks.statistics_speed`."""

import time
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import Scoreboard
from goldcheck.stats import compare_labellers, gold_correct, gold_correct_by, share_lambda_grid

CATEGORIES = np.array([f"category_{i}" for i in range(77)])
REPEATS = 3


def labels(n, accuracy, k, rng, gold=None):
    noise = CATEGORIES[rng.integers(k, size=n)]
    return noise if gold is None else np.where(rng.random(n) < accuracy, gold, noise)


def measure(board, name, call, limit=None):
    """The median of a few runs, in CPU time."""
    times = []
    for _ in range(REPEATS):
        started = time.process_time()
        call()
        times.append(time.process_time() - started)
    seconds = np.median(times)
    board.row(name, f"{seconds:.2f} s", f"{limit} s" if limit else "", not limit or seconds < limit)


def corrections(board, rng, n=1_000_000):
    truth = labels(n, 0, 77, rng)
    ids = pd.Series(np.arange(n)).astype(str).radd("unit-")
    coded = pd.DataFrame({"id": ids, "label": labels(n, 0.8, 77, rng, truth)})
    rows = rng.choice(n, 10_000, replace=False)
    gold = pd.DataFrame({"id": ids[rows], "label": truth[rows]})
    name = "gold_correct, 1,000,000 rows, 77 categories"
    measure(board, name, partial(gold_correct, coded, gold), 1)
    coded["stratum"] = coded["label"]
    measure(board, f"{name}, 77 strata", partial(gold_correct, coded, gold, estimator="tuned"), 1)
    coded["group"] = pd.Series(rng.integers(500, size=n)).astype(str)
    measure(board, "the same in 500 groups", partial(gold_correct_by, coded, gold, "group"))


def comparisons(board, rng):
    for n, limit in ((500, 0.3), (20_000, 3)):
        for k in (10, 77):
            gold = labels(n, 0, k, rng)
            model, baseline = labels(n, 0.8, k, rng, gold), labels(n, 0.6, k, rng, gold)
            name = f"compare_labellers, {n:,} units, {k} categories"
            measure(board, name, partial(compare_labellers, gold, model, baseline), limit)
            design = {"strata": model, "sizes": dict.fromkeys(model, 5_000)}
            weighted = partial(compare_labellers, gold, model, baseline, **design)
            measure(board, f"{name}, weighted", weighted)


def grids(board, rng):
    gold = labels(1_000, 0, 77, rng)
    model = labels(1_000, 0.8, 77, rng, gold)
    grid = partial(share_lambda_grid, gold, model, 77_000)
    measure(board, "share_lambda_grid, 77 categories", grid)
    sizes = dict.fromkeys(CATEGORIES, 1_000)
    measure(board, "the same in 77 strata", partial(grid, strata=model, sizes=sizes))


def main():
    board, rng = Scoreboard(), np.random.default_rng(1)
    for part in (corrections, comparisons, grids):
        part(board, rng)
    board.finish()


if __name__ == "__main__":
    main()
