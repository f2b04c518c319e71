"""The recorded design under random histories: `uv run python -m benchmarks.histories [N SEEDS]`.

Each history grows, shrinks, restores and edits a corpus between draws, top-ups, cancellations and
returned sheets. The figures are in Monte Carlo standard errors.
"""

import sys

from benchmarks.harness import Scoreboard, scratch
from tests.auditing.histories import random_history, replay


def main(n_histories=20, n_seeds=100):
    board = Scoreboard()
    for number in range(n_histories):
        history, seeds = random_history(number), range(number * n_seeds, (number + 1) * n_seeds)
        with scratch() as folder:
            by_class, by_unit, bias = replay(folder, history, seeds)
        worst = by_class.abs().max()
        measured = (
            f"worst class {worst:.1f}, a unit's typical {by_unit.std():.2f}, bias {bias:+.1f}"
        )
        board.row(" ".join(history), measured, "4", max(worst, abs(bias)) < 4)
    board.finish()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
