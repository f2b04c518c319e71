"""A seeded generator of synthetic campaign sentences whose true labels are known."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files
from itertools import cycle, islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_PARTIES = np.array(["Party A", "Party B"])
_FIRST_DAY = np.datetime64("2025-01-01")
_DAYS = 730
# The items of a scale of urgency: slope, intercept, and what a yes adds to the sentence.
_URGENCY = {
    "stakes": (1.6, 0.3, ", and the stakes are high"),
    "hurry": (1.9, -1.0, ", and time is short"),
    "appeal": (1.2, -0.5, ", so spread the word"),
    "exclaims": (1.4, -1.3, "!"),
}


@dataclass(frozen=True)
class _Theme:
    """One `[[themes]]` table of phrases.toml, which explains the fields."""

    topic: str
    weight: float
    subjects: list[str]
    frames: list[str]
    lean: float = 1.0
    growth: float = 1.0


def generate(n_units: int, n_gold: int, *, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a corpus, and the true labels of a simple random sample of it."""
    phrases = tomllib.loads((files(__package__) / "data" / "phrases.toml").read_text("utf-8"))
    themes = [_Theme(**{"frames": phrases["frames"], **theme}) for theme in phrases["themes"]]
    rng = np.random.default_rng(seed)

    days = np.sort(rng.integers(_DAYS, size=n_units))
    parties = rng.integers(len(_PARTIES), size=n_units)
    drawn = _draw_themes(themes, days / _DAYS, parties, rng)
    texts = np.empty(n_units, dtype=object)
    for index, theme in enumerate(themes):
        units = rng.permutation(np.flatnonzero(drawn == index))
        texts[units] = _sentences(theme, phrases["openers"], len(units), rng)

    corpus = pd.DataFrame(
        {
            "id": [f"s{number:05d}" for number in range(1, n_units + 1)],
            "text": texts,
            "date": (_FIRST_DAY + days.astype("timedelta64[D]")).astype(str),
            "party": _PARTIES[parties],
            "true_topic": [themes[index].topic for index in drawn],
        }
    )
    audited = np.sort(rng.choice(n_units, n_gold, replace=False))
    corpus = _add_urgency(corpus, rng)
    gold = corpus.iloc[audited].filter(regex="^id$|^true_")
    return corpus, gold.rename(columns=lambda name: name.removeprefix("true_"))


def _add_urgency(corpus: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Draw the items' answers from the 2PL model, and word each sentence to match."""
    urgency = rng.standard_normal(len(corpus))
    text, truth = corpus["text"].str.rstrip(".!"), {}
    for item, (slope, intercept, words) in _URGENCY.items():
        yes = rng.logistic(size=len(corpus)) < slope * urgency + intercept
        text, truth[f"true_{item}"] = text.mask(yes, text + words), np.where(yes, "yes", "no")
    return corpus.assign(text=text.where(text.str.endswith("!"), text + "."), **truth)


def _draw_themes(
    themes: list[_Theme],
    elapsed: NDArray[np.float64],
    parties: NDArray[np.int64],
    rng: np.random.Generator,
) -> NDArray[np.intp]:
    """Draw each unit's theme, given its party and the share of the period that has elapsed."""
    weight, lean, growth = np.array([(t.weight, t.lean, t.growth) for t in themes]).T
    odds = weight * lean ** (parties[:, None] - 0.5) * growth ** (elapsed[:, None] - 0.5)
    counts = rng.multinomial(1, odds / odds.sum(axis=1, keepdims=True))
    return np.asarray(counts.argmax(axis=1))


def _sentences(
    theme: _Theme, openers: list[str], count: int, rng: np.random.Generator
) -> list[str]:
    """Return `count` sentences, which repeat only once every wording has been used."""
    plain = [frame.format(subject) for frame in theme.frames for subject in theme.subjects]
    rng.shuffle(plain)
    worded = (opener + sentence for opener in ["", *openers] for sentence in plain)
    return [text[0].upper() + text[1:] for text in islice(cycle(worded), count)]
