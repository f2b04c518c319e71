"""Generated rows that repeat the predicted ones.

The covariance takes the two tables as independent, so shared rows would invent a gain.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from goldcheck.errors import InputError
from goldcheck.stats.inputs import MISSING, Ints, as_text
from goldcheck.stats.irt.patterns import Answers, compress
from goldcheck.stats.irt.responses import Responses
from goldcheck.stats.result import counted

_BY_CHANCE = 1e-6


def without_predicted(observed: Responses, predicted: Responses, generated: Responses) -> Responses:
    """`generated` without the rows that their ids show to be predicted ones."""
    predicted, generated = predicted.like(observed), generated.like(observed)
    if len(repeats := _repeats_by_id(observed, predicted, generated)):
        note = (
            f"Left out of generated: {counted(len(repeats), 'row')} that predicted already holds, "
            "going by the ids and responses. Counting a row twice would overstate the gain."
        )
        answers = np.delete(generated.answers, repeats, axis=1)
        index = generated.index.delete(repeats)
        generated = replace(generated, answers=answers, index=index, notes=(note,))
    _refuse_copy(_answering(predicted.answers), _answering(generated.answers))
    return generated


def _repeats_by_id(observed: Responses, predicted: Responses, generated: Responses) -> Ints:
    none = np.empty(0, np.int64)
    ids = observed.index if predicted.index.name is None else predicted.index
    if ids.name is None or generated.index.name is None or len(ids) != len(predicted):
        return none
    partners = pd.Index(as_text(pd.Series(ids)))
    if partners.has_duplicates:
        return none
    partner = partners.get_indexer(pd.Index(as_text(pd.Series(generated.index))))
    if not len(rows := np.flatnonzero(partner >= 0)):
        return none
    both = np.hstack([predicted.answers[:, partner[rows]], generated.answers[:, rows]])
    theirs, own = np.split(compress(both)[1], 2)
    chance = np.bincount(theirs, minlength=both.shape[1])[own].mean() / len(rows)
    # One row for each id, and where generated repeats an id, a matching one.
    order = np.argsort(theirs != own, kind="stable")
    chosen = order[np.unique(partner[rows][order], return_index=True)[1]]
    same = int((theirs == own)[chosen].sum())
    # Ids that restart in each file match now and then, so the shared ids are judged together.
    # They also go together: dropping only the matches would thin out the common patterns.
    beyond_chance = 2 * same >= len(chosen) and bdtrc(same - 1, len(rows), chance) < _BY_CHANCE
    return rows[chosen] if same == len(chosen) or beyond_chance else none


def _refuse_copy(predicted: Answers, generated: Answers) -> None:
    n = predicted.shape[1]
    ends = {"starts with": generated[:, :n], "ends with": generated[:, -n:]}
    for verb, end in ends.items():
        if n and np.array_equal(end, predicted):
            counts = np.bincount(compress(predicted)[1])
            # An LLM that hardly varies repeats itself by chance.
            if counts @ np.log(counts / n) < np.log(_BY_CHANCE):
                raise InputError(
                    f"generated {'is' if generated.shape[1] == n else verb} the predicted table "
                    f"({counted(n, 'row')}), which would overstate the gain. Give in generated "
                    "only the LLM's responses for further respondents."
                )


def _answering(answers: Answers) -> Answers:
    """Without the empty rows, which one copy of a table may have lost."""
    answering = answers.max(axis=0, initial=MISSING) != MISSING
    return answers if answering.all() else answers[:, answering]
