"""The observed, predicted and generated tables, checked against each other."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from goldcheck.errors import InputError
from goldcheck.stats.inputs import MISSING, Ints, as_text
from goldcheck.stats.irt.patterns import Answers, compress
from goldcheck.stats.irt.responses import Responses, Table, check_identified, read_responses
from goldcheck.stats.result import counted

_BY_CHANCE = 1e-6
_FEWEST_GENERATED = 2


def read_tables(observed: Table, predicted: Table, generated: Table, model: str) -> list[Responses]:
    human = read_responses("observed", observed)
    llm = read_responses("predicted", predicted, human.items)
    check_identified(human, model)  # a fault in observed comes before any mismatch with it
    further = read_responses("generated", generated, human.items)
    return [human, llm, _without_predicted(human, llm, further)]


def usable_tables(
    observed: Table, predicted: Table | None, generated: Table | None, model: str
) -> tuple[list[Responses], list[str]]:
    """All three tables, or `observed` alone with notes on why."""
    human = read_responses("observed", observed)
    llm, reasons = [], []
    for name, table in (("predicted", predicted), ("generated", generated)):
        if table is None:
            reasons.append(f"there are no {name} responses")
        else:
            llm.append(read_responses(name, table, human.items))
            reasons += filter(None, [why_unusable(llm[-1])])
    if not reasons:
        check_identified(human, model)
        llm[1] = _without_predicted(human, *llm)
        reasons += filter(None, [why_unusable(llm[1])])
    if not reasons:
        return [human, *llm], []
    note = f"This is the human-only fit (λ = 0): {' and '.join(reasons)}."
    return [human], [note, *(llm[-1].notes if llm else ())]


def why_unusable(llm: Responses) -> str | None:
    if len(llm) < _FEWEST_GENERATED:
        return f"{llm.name} has {counted(len(llm), 'row')}, which is too few"
    if llm.answers.max(initial=MISSING) == MISSING:
        return f"{llm.name} holds no answers"
    return None


def _without_predicted(
    observed: Responses, predicted: Responses, generated: Responses
) -> Responses:
    """`generated` without the rows that their ids show to be predicted ones.

    The covariance takes the two tables as independent, so shared rows would invent a gain.
    """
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
