"""Speed and memory of mixed-subjects calibration, or the coverage of its intervals.

python -m benchmarks.irt [--coverage [--replications 4000]]
"""

import argparse
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import GOLDCHECK, Scoreboard, scratch, timed
from goldcheck.stats import (
    Design,
    calibrate,
    simulate_design,
    tune_lambda_ability_risk,
)

LLMS = {
    "perfect": {"slope_factor": 1, "intercept_shift": 0, "agreement": 1},
    "useless": {"slope_factor": 0, "intercept_shift": 0.5, "ability_correlation": 0},
    "biased": {"slope_factor": 0.7, "intercept_shift": 0.5, "agreement": 0.9},
}


def coverage(design, seeds, missing=0):
    """For each seed: the tuned λ, and the share of the item parameters that each fit covers."""
    rows = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        tables = [np.where(rng.random(t.shape) < missing, np.nan, t) for t in design.draw(rng)]
        result = calibrate(*tables)
        fits = {"tuned": result.fit, "human": result.human_only, "naive": result.naive}
        shares = {name: _covered(fit, design) for name, fit in fits.items() if fit}
        rows.append({"lam": result.best_lambda, **shares})
    return pd.DataFrame(rows)


def _covered(fit, design):
    low, high = (fit.items[[f"a_{end}", f"d_{end}"]].to_numpy().T for end in ("lo", "hi"))
    truth = np.array([design.a, design.d])
    return ((low <= truth) & (truth <= high)).mean()


def check_coverage(board, replications):
    cases = [*((name, 0) for name in LLMS), ("biased", 0.15)]
    with ProcessPoolExecutor() as pool:
        for name, missing in cases:
            design = Design.from_options(n_generated=10_000, **LLMS[name])
            parts = np.array_split(np.arange(replications), 8)
            found = pd.concat(pool.map(partial(coverage, design, missing=missing), parts))
            mean = found.mean()
            board.row(
                f"Coverage, {name} LLM, {missing:.0%} missing, {replications:,} data sets",
                f"{mean['tuned']:.1%} ± {found['tuned'].sem():.1%} at mean λ {mean['lam']:.2f} "
                f"(human-only {mean['human']:.1%}, pooled {mean['naive']:.1%})",
                "93–97%",
                0.93 <= mean["tuned"] <= 0.97,
            )


def seconds(work, repeats=1):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def tuning_seconds(design, repeats=1):
    tables = design.draw(np.random.default_rng(0))
    return seconds(lambda: tune_lambda_ability_risk(*tables, n_quad=design.n_quad), repeats)


def long_test(n_generated):
    """Seconds and peak megabytes, in a process of its own."""
    run = timed(sys.executable, "-m", "benchmarks.irt", "--long-test", n_generated)
    return float(run.output), run.megabytes


def check_speed(board):
    # First, since a child's peak memory starts at that of this process.
    (short, short_memory), (long, long_memory) = long_test(100_000), long_test(1_000_000)
    took = tuning_seconds(Design(), repeats=5)
    name = "Tune λ: 8 items, n = 500, N = 100,000, 11 nodes"
    board.row(name, f"{took:.3f} s", "0.1 s", took <= 0.1)
    took = seconds(simulate_design)
    board.row("The published study, simulation included", f"{took:.2f} s", "3 s", took <= 3)
    board.row(
        "Tune λ: 40 items, n = 1,000, N = 100,000, 31 nodes",
        f"{short:.2f} s, {short_memory:.0f} MB",
        "5 s, 500 MB",
        short <= 5 and short_memory < 500,
    )
    board.row(
        "The same with N = 1,000,000",
        f"{long:.1f} s ({long / short:.1f}×), {long_memory:.0f} MB",
        "12×, 1,500 MB",
        long <= 12 * short and long_memory < 1500,
    )
    with scratch() as folder:
        took = timed(*GOLDCHECK, "simulate", "--plot", folder / "plot.svg").seconds
        board.row("goldcheck simulate, from the shell", f"{took:.2f} s")
        paths = [folder / f"{name}.csv" for name in ("observed", "predicted", "generated")]
        tables = Design(n_generated=10_000).draw(np.random.default_rng(0))
        for path, table in zip(paths, tables, strict=True):
            pd.DataFrame(table).add_prefix("q").to_csv(path, index=False)
        took = timed(*GOLDCHECK, "calibrate", *paths).seconds
        board.row("goldcheck calibrate: 8 items, N = 10,000", f"{took:.2f} s", "2 s", took <= 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--coverage", action="store_true", help="check intervals, not speed")
    parser.add_argument("--replications", type=int, default=4_000)
    parser.add_argument("--long-test", type=int, metavar="N", help="only time 40 items, at this N")
    options = parser.parse_args()
    if options.long_test:
        design = Design.from_options(items=40, n=1_000, n_generated=options.long_test, n_quad=31)
        print(tuning_seconds(design))
        return
    board = Scoreboard()
    if options.coverage:
        check_coverage(board, options.replications)
    else:
        check_speed(board)
    board.finish()


if __name__ == "__main__":
    main()
