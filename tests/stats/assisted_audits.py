"""Repeated assisted audits of a fixed corpus, for the tests and the benchmark."""

from dataclasses import replace

import numpy as np
import pandas as pd

from goldcheck.stats.assistant.clues import gather_clues
from goldcheck.stats.assistant.crossfit import cross_fit
from goldcheck.stats.survey.predictions import Predictions
from goldcheck.stats.survey.sample import Sample


class KnownSimilarities:
    def __init__(self, space, n):
        self.matrix = space.similarity(np.arange(n), np.arange(n))

    def similarity(self, rows, columns):
        return np.ascontiguousarray(self.matrix[columns].T[rows])


class AssistedCorpus:
    """`frame` has human, llm, the hints and perhaps text. What no audit changes is found once."""

    def __init__(self, frame, hints=()):
        self.frame = frame = frame.sample(frac=1, random_state=1).reset_index(drop=True)
        self.names = sorted({*frame["human"], *frame["llm"].dropna()})
        self.gold, self.model = (
            pd.Index(self.names).get_indexer(frame[c]) for c in ("human", "llm")
        )
        self.truth = np.bincount(self.gold, minlength=len(self.names)) / len(frame)
        texts = frame["text"].tolist() if "text" in frame else None
        [clues] = gather_clues([(self.names, self.model)], texts, [frame[name] for name in hints])
        self.clues = replace(clues, space=texts and KnownSimilarities(clues.space, len(frame)))

    def audits(self, audited, replications, strata=None, seed=1):
        """Samples with their assistance, of `audited[h]` units from each stratum."""
        rng, units = np.random.default_rng(seed), np.arange(len(self.gold))
        strata = 0 * units if strata is None else strata
        sizes = list(enumerate(np.atleast_1d(audited)))
        for _ in range(replications):
            rows = np.concatenate([rng.choice(units[strata == h], n, False) for h, n in sizes])
            human = np.where(np.isin(units, rows), self.gold, -1)
            predictions = Predictions.of(self.model, units, cross_fit(self.clues, human))
            sample = Sample.of(self.names, self.model, rows, self.gold[rows], strata)
            yield replace(sample, assistance=predictions)


def generated(n, k=3, accuracy=0.7, seed=0):
    """Texts with a word that often gives the category away, and a telling confidence."""
    rng, names = np.random.default_rng(seed), np.array([f"c{c}" for c in range(k)])
    human = rng.choice(k, n, p=np.arange(k, 0, -1) / (k * (k + 1) / 2))
    confidence = rng.random(n)
    is_right = rng.random(n) < accuracy + (confidence - 0.5) * 2 * min(accuracy, 1 - accuracy)
    telling = np.where(rng.random(n) < 0.7, human, rng.integers(k, size=n))
    words = rng.integers(300, size=(n, 3))
    return pd.DataFrame(
        {
            "text": [
                f"w{a} theme{c * 111} w{b} w{d}"
                for c, (a, b, d) in zip(telling, words, strict=True)
            ],
            "human": names[human],
            "llm": names[np.where(is_right, human, rng.integers(k, size=n))],
            "confidence": confidence,
            "noise": rng.random(n),
            "die": rng.choice(list("abcdef"), n),
        }
    )
