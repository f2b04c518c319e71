"""Every command and public function: `uv run python -m benchmarks.interfaces [UNITS…]`.

Each is timed in a process of its own, on a simulated model and with a Prefect server running.
A command's time includes its imports. So does that of a function on a study, which imports on
first use. The statistics are timed after the import, and their memory includes their input.
"""

import csv
import os
import shutil
import sys
import time
from contextlib import chdir
from pathlib import Path

from benchmarks.harness import GOLDCHECK, Scoreboard, scratch, timed

SIZES = (2_000, 20_000, 200_000)
SMALL_TARGETS = {"correct": 2, "compare": 2, "calibrate": 2}
# A command, and the same from Python, in an order in which each has what it needs.
STEPS = [
    ("run . --dry-run", "dry_run('.')"),
    ("run .", "run('.', progress=False)"),
    ("rerun . --yes", "rerun('.', progress=False)"),
    ("status .", "status('.')"),
    ("ledger .", None),
    ("calls .", None),
    ("calls . --out calls.jsonl", "calls('.')"),
    ("review . 1-1 accept", "review('.', '1-1', 'accept')"),
    ("export .", "export('.', 'export.csv')"),
    ("export . --gold --out export.parquet", "export('.', 'export.parquet', gold=True)"),
    ("export . --out export.xlsx", "export('.', 'export.xlsx')"),
    ("export . --bundle --out bundle.zip", "bundle('.', 'bundle.zip')"),
    ("verify bundle.zip", "verify('bundle.zip')"),
    ("tune . --repeat 1 --shuffle 1", "tune('.', repeats=1, shuffles=1, progress=False)"),
    ("audit plan .", "audit.plan('.')"),
    ("audit draw . --n 300 --out sheet.csv", "audit.draw('.', 300, out='sheet.csv')"),
    ("audit add . sheet.csv", "audit.add('.', 'sheet.csv')"),
    ("correct corpus.csv gold.csv", None),
    ("compare gold.csv", None),
    ("calibrate observed.csv predicted.csv generated.csv", None),
]
LABELS = """
coded, pairs = pd.read_csv('corpus.csv', usecols=['id', 'label', 'date']), pd.read_csv('gold.csv')
coded['month'], other = coded.date.str[:7], pairs.model[::-1].values
gold = pairs.assign(label=pairs.gold)
"""
RESPONSES = """
o, p, g, items = (pd.read_csv(f'{n}.csv') for n in ('observed', 'predicted', 'generated', 'items'))
fit, theta = fit_2pl(o), np.linspace(-3, 3, len(g))
"""
STATISTICS = {
    LABELS: [
        "gold_correct(coded, gold)",
        "gold_correct_by(coded, gold, 'month')",
        "compare_labellers(pairs.gold, pairs.model, other)",
        "rank_labellers(pairs.gold, {'a': pairs.model, 'b': other})",
        "label_stability(pairs.model, other)",
        "share_lambda_grid(pairs.gold, pairs.model, len(coded))",
        "krippendorff_alpha(pairs[['gold', 'model']])",
        "plan_audit(0.05, n_corpus=len(coded), gold=pairs.gold, model=pairs.model)",
    ],
    RESPONSES: [
        "simulate_2pl(theta, items, rng=1)",
        "fit_2pl(g)",
        "fit_mixed_subjects_mml(o, p, g, lam=0.5)",
        "tune_lambda_ability_risk(o, p, g)",
        "tune_lambda_ability_risk_crossfit(o, p, g)",
        "calibrate(o, p, g)",
        "score_theta(g, fit)",
        "ability_risk(g, fit)",
        "scale_lambda_grid(o, p, len(g))",
        "simulate_design(Design(n_generated=len(g)))",
    ],
}
# Rendered in a new process, so that the time includes the import of Matplotlib.
KEEP_RESULTS = """
import pickle, goldcheck
pickle.dump(goldcheck.run('.', progress=False), open('results.pickle', 'wb'))
"""
RESULTS = "import pickle; results = pickle.load(open('results.pickle', 'rb'))"
REPORT = "from goldcheck.report.html import render_report; render_report(results)"


def call(setup, expression):
    timer = "import time\nt = time.perf_counter()\n{}\nprint(time.perf_counter() - t)"
    timing = timed(sys.executable, "-c", f"{setup}\n{timer.format(expression)}")
    timing.seconds = float(timing.output.split()[-1])
    return timing


def fill_sheet():
    with Path("sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["id"], " ".join(row["text"].split()[:2])) for row in csv.DictReader(file)]
    with Path("sheet.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "topic"), *rows])


def show(board, name, timing, target=None):
    board.row(name, timing, f"{target} s" if target else "", not target or timing.seconds < target)


def one_size(board, folder, n):
    print(f"\n{n:,} units")
    shell, python = folder / f"shell-{n}", folder / f"python-{n}"
    shell.mkdir()
    timed(sys.executable, "-m", "benchmarks.workload", shell, n)
    shutil.copytree(shell, python)
    for command, function in STEPS:
        name = command.split()[0]
        os.chdir(shell)
        target = 1 if name == "status" else SMALL_TARGETS.get(name) if n == SIZES[0] else None
        show(board, command, timed(*GOLDCHECK, *command.split()), target)
        if function:
            os.chdir(python)
            show(board, f"  {function}"[:57], call("import goldcheck", f"goldcheck.{function}"))
        for place in (shell, python) if "draw" in command else ():
            os.chdir(place)
            fill_sheet()
    timed(sys.executable, "-c", KEEP_RESULTS)
    show(board, "the report, 77 categories", call(RESULTS, REPORT), 3)
    for setup, expressions in STATISTICS.items():
        imports = "import numpy as np, pandas as pd; from goldcheck.stats import *"
        for expression in expressions:
            show(board, f"  {expression.partition('(')[0]}", call(imports + setup, expression))


def until_served(study):
    """From the command to the UI's address."""
    from tests.commands import running, start

    started = time.perf_counter()
    with running(start("serve", study, "--json")) as process:
        process.stdout.readline()
        return f"{time.perf_counter() - started:.2f} s"


def main():
    board = Scoreboard()
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])
    with scratch() as folder, chdir(folder):
        show(board, "--help", timed(*GOLDCHECK, "--help"), 0.3)
        show(board, "init", timed(*GOLDCHECK, "init", "new"))
        show(board, "simulate", timed(*GOLDCHECK, "simulate"))
        show(board, "demo, the first start of Prefect", timed(*GOLDCHECK, "demo", "first"))
        show(board, "demo, with a temporary server", timed(*GOLDCHECK, "demo", "second"))
        board.row("serve, until it is ready", until_served("second"))
    with scratch(prefect=True) as folder, chdir(folder):
        show(board, "demo, with a server running", timed(*GOLDCHECK, "demo"), 10)
        for n in map(int, sys.argv[1:] or SIZES):
            one_size(board, folder, n)
    board.finish()


if __name__ == "__main__":
    main()
