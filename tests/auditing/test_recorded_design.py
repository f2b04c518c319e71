"""Whatever is done to a study, the recorded chances are the true ones."""

import pytest

from tests.auditing.histories import random_history, replay

HISTORIES = [
    ["draw", "add", "shrink", "top_up"],
    ["stratify", "cancel", "top_up", "new_share", "grow"],
    *map(random_history, range(2)),
]
SEEDS = 12


@pytest.mark.parametrize("number", range(len(HISTORIES)))
def test_chances_match_the_draws_and_shares_are_unbiased(tmp_path, number):
    """benchmarks/histories.py runs many more."""
    seeds = range(number * SEEDS, (number + 1) * SEEDS)
    by_class, by_unit, bias = replay(tmp_path, HISTORIES[number], seeds)
    assert by_class.abs().max() < 4
    assert by_unit.pow(2).mean() == pytest.approx(1, abs=4 * (2 / len(by_unit)) ** 0.5)
    assert abs(bias) < 4
