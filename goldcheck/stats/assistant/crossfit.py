"""The assistant: it predicts each fold's human labels from the labelled units of the others."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from goldcheck.stats.assistant.clues import Clues, log_chance, one_hot
from goldcheck.stats.assistant.logit import Logit
from goldcheck.stats.assistant.ridge import Ridge
from goldcheck.stats.assistant.text import Matrix
from goldcheck.stats.inputs import MISSING, Ints

FOLDS = 10
MOST_TO_LEARN = 2_000
_PRIOR_UNITS = 3


def cross_fit(clues: Clues, human: Ints) -> Matrix:
    """The chance of each category, for units in random order. Most have no `human` label."""
    labelled, units = np.flatnonzero(human != MISSING)[:MOST_TO_LEARN], np.arange(len(human))
    label = clues.features[0]
    predicted = np.where(label.any(axis=1, keepdims=True), label, label.mean(axis=0))
    similarity = clues.space.similarity(units, labelled) if clues.space else None
    for fold in range(FOLDS):
        others, own = labelled % FOLDS != fold, units[fold::FOLDS]
        taught = labelled[others]
        if label[taught, human[taught]].all() or not len(own):  # no error to learn from
            continue
        rows = np.append(taught, own)
        text = None if similarity is None else similarity[rows][:, others]
        learnt = list(_Lesson(clues, rows, human[taught], text).features())
        features = np.array([*(feature[rows] for feature in clues.features), *learnt])
        # A left-out guess leans away from the unit's own label, which a negative slope would use.
        positive = np.arange(len(features)) >= len(clues.features)
        training = np.ascontiguousarray(features[:, : len(taught)])
        predicted[own] = Logit.fit(training, human[taught], positive).predict(
            features[:, len(taught) :]
        )
    return predicted


@dataclass(frozen=True)
class _Lesson:
    """Features from human labels. The first `rows` have those, and are each left out in turn."""

    clues: Clues
    rows: Ints
    labels: Ints
    text: Matrix | None  # each row's similarity to the labelled ones

    def features(self) -> Iterator[Matrix]:
        n, clues = len(self.labels), self.clues
        votes, smoothed = clues.votes[self.rows], clues.smoothed[self.rows]
        truth = one_hot(self.labels, votes.shape[1])
        base = (truth.sum(axis=0) + 1) / (n + truth.shape[1])
        confusion = _confusion(votes, truth, base)
        yield np.log(confusion / base) / 3
        if self.text is not None:
            both = np.hstack([votes, smoothed])
            centred = (votes + smoothed) / 2 - (votes[:n] + smoothed[:n]).mean(axis=0) / 2
            slope = (centred[:n] * truth).sum() / max((centred[:n] ** 2).sum(), 1e-6)
            line = base + slope * centred
            kernel = self.text + both @ both[:n].T / 2
            guess = line + _ridge(kernel, truth - line[:n], 1.0)
            yield from (guess, log_chance(guess))
            yield _ridge(self.text, truth - clues.features[0][self.rows[:n]], 0.5)
        if clues.groups or clues.ranks:
            residuals, kernel = (
                truth - confusion[:n],
                self._alike_in_hints() * (1 + votes @ votes[:n].T),
            )
            guesses = (_ridge(kernel, residuals, penalty) for penalty in (5, 50))
            yield min(guesses, key=lambda guess: ((residuals - guess[:n]) ** 2).sum())

    def _alike_in_hints(self) -> Matrix:
        n, kernel = len(self.labels), np.zeros((len(self.rows), len(self.labels)), np.float32)
        for codes in self.clues.groups:
            kernel += codes[self.rows, None] == codes[self.rows[:n]]
        for rank in self.clues.ranks:
            kernel += rank[self.rows] @ rank[self.rows[:n]].T
        return kernel


def _confusion(votes: Matrix, truth: Matrix, base: Matrix) -> Matrix:
    """How often the humans chose each category where the models voted alike, shrunk."""
    n = len(truth)
    counts = votes @ (votes[:n].T @ truth)
    counts[:n] -= (votes[:n] ** 2).sum(axis=1, keepdims=True) * truth
    counts = counts.clip(0) + _PRIOR_UNITS * (base + votes) / 2
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _ridge(kernel: Matrix, targets: Matrix, penalty: float) -> Matrix:
    fit = Ridge(kernel[: len(targets)].copy(), targets, penalty)
    return np.vstack([fit.left_out, fit.predict(kernel[len(targets) :])])
