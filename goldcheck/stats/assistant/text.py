"""How alike two texts are: the cosine of their TF-IDF words, word pairs and character n-grams.

The terms are hashed as arrays, since scikit-learn's vectorisers take ten times as long.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Matrix = NDArray[np.float32]
Hashes = NDArray[np.uint64]

_FOR_WORDS, _FOR_GRAMS = 1_500, 300  # the characters that are read of each text
_GRAMS = (3, 4, 5)
_BITS = 20
_SCATTER = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing
_TEXTS_AT_A_TIME = 1_000
_COMMON = 0.05  # terms in more of the texts than this multiply faster as a dense matrix


class TextSpace:
    def __init__(self, texts: Sequence[str]) -> None:
        starts = range(0, len(texts), _TEXTS_AT_A_TIME)
        pieces = [_count_terms(texts[start : start + _TEXTS_AT_A_TIME]) for start in starts]
        in_texts = sum(np.bincount(piece.indices, minlength=2 << _BITS) for piece in pieces)
        self._common = np.flatnonzero(in_texts > max(_COMMON * len(texts), 1))
        self._rare = np.setdiff1d(np.flatnonzero(in_texts > 1), self._common)
        weights = (1 + np.log(len(texts) / np.maximum(in_texts, 1))) * (in_texts > 1)
        self._vectors = sparse.vstack([_weigh(piece, weights) for piece in pieces], format="csr")

    def similarity(self, rows: NDArray[Any], columns: NDArray[Any]) -> Matrix:
        """The square adds pairs of terms, which a linear model would miss."""
        right = self._vectors[columns]
        common, rare = right[:, self._common].toarray().T, right[:, self._rare].T.tocsr()
        found = np.empty((len(rows), len(columns)), np.float32)
        for start in range(0, len(rows), _TEXTS_AT_A_TIME):
            left = self._vectors[rows[start : start + _TEXTS_AT_A_TIME]]
            cosine = left[:, self._common].toarray() @ common
            cosine += (left[:, self._rare] @ rare).toarray()
            found[start : start + _TEXTS_AT_A_TIME] = cosine * (1 + cosine) / 2
        return found


def _count_terms(texts: Sequence[str]) -> Any:
    """The first half of the columns are words and their pairs, and the second character n-grams."""
    tidy = [f" {' '.join(text[:_FOR_WORDS].lower().split())} " for text in texts]
    parts = _words(*_code_points(tidy)), _grams(*_code_points([t[:_FOR_GRAMS] for t in tidy]))
    rows = np.concatenate([rows for rows, _ in parts]).astype(np.int32)
    slots = [hashes * _SCATTER >> np.uint64(64 - _BITS) for _, hashes in parts]
    columns = np.concatenate([slots[0], slots[1] + np.uint64(1 << _BITS)]).astype(np.int32)
    ones = np.ones(len(rows), np.float32)
    return sparse.csr_array((ones, (rows, columns)), shape=(len(texts), 2 << _BITS))


def _code_points(texts: list[str]) -> tuple[NDArray[Any], Hashes]:
    """Each character's text, and its number."""
    points = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), np.uint32)
    return np.repeat(np.arange(len(texts)), list(map(len, texts))), points.astype(np.uint64)


def _words(rows: NDArray[Any], points: Hashes) -> tuple[NDArray[Any], Hashes]:
    """A sign, an emoji or a Chinese character is a word, and so is the start of a text."""
    in_word = np.strings.isalnum(points.astype(np.uint32).view("U1")) & (points < 0x2E80)
    starts = np.flatnonzero(~(in_word & np.roll(in_word, 1)))
    place = np.arange(len(points)) - np.repeat(starts, np.diff(starts, append=len(points)))
    words = np.add.reduceat(points * _SCATTER ** (place.astype(np.uint64) % 32), starts)
    kept = (words != ord(" ")) | (np.diff(rows[starts], prepend=-1) > 0)
    rows, words = rows[starts][kept], words[kept]
    joined = rows[1:] == rows[:-1]
    pairs = (words[:-1] * np.uint64(31) + words[1:])[joined]
    return np.append(rows, rows[1:][joined]), np.append(words, pairs)


def _grams(rows: NDArray[Any], points: Hashes) -> tuple[NDArray[Any], Hashes]:
    found, hashes = [], points
    for size in range(2, max(_GRAMS) + 1):
        hashes = hashes[:-1] * np.uint64(0x110001) + points[size - 1 :]
        if size in _GRAMS:
            within = rows[: len(hashes)] == rows[size - 1 :]
            found.append((rows[size - 1 :][within], hashes[within]))
    return np.concatenate([r for r, _ in found]), np.concatenate([h for _, h in found])


def _weigh(counts: Any, weights: NDArray[Any]) -> Any:
    """In place. Words and n-grams each make half of a vector's squared length."""
    values = (1 + np.log(counts.data)) * weights[counts.indices]
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    half = 2 * rows + (counts.indices >> _BITS)
    counts.data[:] = values / np.sqrt(np.maximum(2 * np.bincount(half, values**2), 1e-9))[half]
    counts.eliminate_zeros()
    return counts
