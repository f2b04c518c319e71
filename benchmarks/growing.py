"""A topic that rises after the audit: `uv run python -m benchmarks.growing [REPLICATIONS]`.

Each replication is a study of its own, taken through `audit draw` and `audit add`. The topic is
10% of the first tenth of the corpus, and 25% of the rest.
"""

import multiprocessing
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import Scoreboard
from tests.growing import audit_a_rising_topic


def replicate(seed):
    with tempfile.TemporaryDirectory() as folder:
        return audit_a_rising_topic(Path(folder), seed)


def main():
    board, replications = Scoreboard(), int(sys.argv[1]) if len(sys.argv) > 1 else 4000
    with multiprocessing.Pool() as pool:
        claimed_early, covered = np.mean(pool.map(replicate, range(replications), 10), axis=0)
    name = "Claims the whole corpus before its audit"
    board.row(name, f"{claimed_early:.1%}", "never", not claimed_early)
    name = f"Coverage after it, {replications:,} replications"
    board.row(name, f"{covered:.1%}", "93%", covered >= 0.93)
    board.finish()


if __name__ == "__main__":
    main()
