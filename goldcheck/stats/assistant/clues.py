"""All that the assistant knows of the units before it sees a human label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from goldcheck.stats.assistant.ridge import Ridge
from goldcheck.stats.assistant.text import Matrix, TextSpace
from goldcheck.stats.inputs import MISSING, Ints, as_text

_BLOCK = 3_500  # texts that predict each other's model labels; the time grows with its cube
_TEXT_PENALTY = 1.0


@dataclass(frozen=True)
class Clues:
    """The matrices have a row for each unit, and a column for each category."""

    features: list[Matrix]  # the first is the model's label
    votes: Matrix  # the share of the models that give the category
    smoothed: Matrix  # the votes that the text predicts, or else the votes
    space: TextSpace | None
    groups: list[Ints]  # codes
    ranks: list[Matrix]  # of numbers, as a column between -1 and 1


def gather_clues(
    variables: Sequence[tuple[Sequence[str], Ints]],
    texts: Sequence[str] | None,
    hints: Sequence[pd.Series],
) -> list[Clues]:
    """From each variable's categories and model labels. The units must be in random order."""
    found = [_without_text(names, model, hints) for names, model in variables]
    if texts is None:
        return found
    space, targets = TextSpace(texts), [part for c in found for part in (c.features[0], c.votes)]
    ends = np.cumsum([target.shape[1] for target in targets])[:-1]
    guesses = np.hsplit(_predicted_by_text(space, np.hstack(targets)), ends)
    return [
        replace(
            clues, features=[*clues.features, own, log_chance(votes)], smoothed=votes, space=space
        )
        for clues, own, votes in zip(found, guesses[::2], guesses[1::2], strict=True)
    ]


def _without_text(names: Sequence[str], model: Ints, hints: Sequence[pd.Series]) -> Clues:
    labels, groups, ranks = [model], [], []
    for cells in map(as_text, hints):
        codes = pd.Index(names).get_indexer(pd.Index(cells))
        numbers = pd.to_numeric(cells, errors="coerce")
        if 2 * (codes != MISSING).sum() > cells.count():  # another model's label
            labels.append(codes)
        elif 2 * numbers.count() > cells.count() and numbers.nunique() > 2:
            scaled = 2 * (numbers.rank() - 0.5) / numbers.count() - 1
            ranks.append(scaled.fillna(0).to_numpy(np.float32)[:, None])
        elif cells.nunique(dropna=False) > 1:
            groups.append(pd.factorize(cells)[0])
    features = [one_hot(codes, len(names)) for codes in labels]
    votes = np.mean(features, axis=0)
    # Stated confidences are badly calibrated, and not even monotone.
    for rank in ranks:
        features += [(features[0] * term).astype(np.float32) for term in (rank, rank**2 - 1 / 3)]
    return Clues(features, votes, votes, None, groups, ranks)


def one_hot(codes: Ints, k: int) -> Matrix:
    return np.asarray(codes[:, None] == np.arange(k), np.float32)


def log_chance(guess: Matrix) -> Matrix:
    """Of a linear model's guess, which can be negative. It varies about as much as a 0 or 1."""
    return np.asarray(np.log(guess.clip(0) + 0.03) / 3)


def _predicted_by_text(space: TextSpace, targets: Matrix) -> Matrix:
    """It needs no human label, and flags a label that is unlike those of similar texts."""
    blocks = np.array_split(np.arange(len(targets)), -(-len(targets) // _BLOCK))
    fits = (Ridge(space.similarity(rows, rows), targets[rows], _TEXT_PENALTY) for rows in blocks)
    return np.asarray(np.vstack([fit.left_out for fit in fits]) + targets.mean(axis=0))
