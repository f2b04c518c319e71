"""Generated rows that repeat the predicted ones."""

import pandas as pd
import pytest

from goldcheck.errors import InputError
from goldcheck.stats import calibrate, tune_lambda_ability_risk
from tests.stats.irt.references import frames


def numbered(frame, first=1):
    return frame.assign(id=range(first, first + len(frame)))


@pytest.mark.parametrize("first", [1, 501])
@pytest.mark.parametrize("tune", [calibrate, tune_lambda_ability_risk])
def test_ids_leave_the_predicted_rows_out(tune, first):
    observed, predicted, generated = frames()
    everyone = pd.concat([numbered(predicted), numbered(generated, first)])
    found = tune(numbered(observed), numbered(predicted), everyone.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(found.items, tune(*frames()).items)
    assert "Left out of generated: 500 rows" in found.notes[0]


@pytest.mark.parametrize("options", [{}, {"items": 3, "intercept_shift": 3}])
def test_ids_that_restart_are_no_overlap(options):
    tables = frames(**options)
    assert calibrate(*map(numbered, tables)).to_dict() == calibrate(*tables).to_dict()


def test_without_ids_a_copy_is_refused():
    observed, predicted, generated = frames()
    cases = {
        "is": [predicted],
        "starts with": [predicted, generated],
        "ends with": [generated, predicted],
    }
    for verb, parts in cases.items():
        with pytest.raises(InputError, match=f"generated {verb} the predicted table"):
            calibrate(observed, predicted, pd.concat(parts))
