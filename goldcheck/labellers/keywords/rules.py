"""Keyword rules: the baseline that a model has to beat."""

import fnmatch
import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from goldcheck.errors import InputError
from goldcheck.labellers.keywords.dictionary import Dictionary
from goldcheck.tables.grid import quoted
from goldcheck.tables.spelling import fold

Phrase = tuple[str, ...]

_UNSPACED_SCRIPTS = (
    "CJK",
    "IDEOGRAPHIC",
    "HIRAGANA",
    "KATAKANA",
    "THAI",
    "LAO",
    "KHMER",
    "MYANMAR",
)
_LIST_SEPARATOR = re.compile(r"[;|\n、，；]|(?<!\d),|,(?!\d)")  # noqa: RUF001

# `re` has no classes for marks or scripts, so words are found in a copy of the text in which each
# character stands for its kind: a letter, m mark, 9 digit, c a character that is a word by itself.
_WORD = re.compile(r"a[am]*(?:'a[am]*)*|9+|cm*")
_WORD_OR_PATTERN = re.compile(r"\**9[9*]*|\**cm*(?:\*+(?!\S))?|[a*][am*]*(?:'[a*][am*]*)*")


class _Translation(dict[int, str]):
    """A table for `str.translate` that is filled in as characters are met."""

    def __init__(self, translate: Callable[[str], str]) -> None:
        self._translate = translate

    def __missing__(self, code: int) -> str:
        self[code] = self._translate(chr(code))
        return self[code]


def _plain(character: str) -> str:
    if character in "\u2018\u2019\u02bc\u00b4":
        return "'"
    if character in "\u200b\u2122":  # a zero-width space; a trade mark, which NFKC spells "TM"
        return " "
    invisible = unicodedata.category(character) == "Cf" or "\ufe00" <= character <= "\ufe0f"
    return "" if invisible else character


def _kind(character: str) -> str:
    category = unicodedata.category(character)
    if character in "'*":
        return character
    if character in "%#@" or category in {"Sc", "Sm", "So"}:
        return "c"
    if category[0] == "L":
        return "c" if unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS) else "a"
    return {"M": "m", "N": "9"}.get(category[0], " ")


_PLAIN = _Translation(_plain)
_KINDS = _Translation(_kind)


def _split(text: str, word: re.Pattern[str]) -> list[str]:
    if text.isascii():
        text = text.lower()
    else:
        text = unicodedata.normalize("NFKC", text.translate(_PLAIN)).casefold()
        text = text.replace("i\u0307", "i")  # the Turkish dotted capital I
    return [text[match.start() : match.end()] for match in word.finditer(text.translate(_KINDS))]


def _phrase(keyword: str) -> Phrase:
    return tuple(re.sub(r"\*+", "*", word) for word in _split(keyword, _WORD_OR_PATTERN))


class KeywordRules:
    """Finds the keywords in a text, at a cost that does not grow with their number."""

    def __init__(self, rules: Mapping[Phrase, str], residual: str | None) -> None:
        canonical = [
            sorted((phrase, fold(category)) for phrase, category in rules.items()),
            None if residual is None else fold(residual),
        ]
        self.hash = hashlib.sha256(json.dumps(canonical).encode()).hexdigest()
        self.n_keywords = len(rules)
        self._rules, self._residual = rules, residual
        self._prefixes = {phrase[:end] for phrase in rules for end in range(1, len(phrase) + 1)}
        words = {word for phrase in rules for word in phrase}
        wildcards = {
            word: re.compile(fnmatch.translate(word)).match for word in words if "*" in word
        }

        @lru_cache(maxsize=200_000)
        def patterns_for(word: str) -> tuple[str, ...]:
            found = tuple(pattern for pattern, match in wildcards.items() if match(word))
            return (word, *found) if word in words else found

        self._patterns_for = patterns_for

    def label(self, text: str) -> str | None:
        """The category with the most matches, the earliest on a tie, else the residual one."""
        counts = Counter(self._matches(text))
        return max(counts, key=counts.__getitem__, default=self._residual)

    def _matches(self, text: str) -> Iterator[str]:
        """The category of each match, from left to right. No word is used twice."""
        patterns = list(map(self._patterns_for, _split(text, _WORD)))
        free = 0
        for start, first in enumerate(patterns):
            if first and start >= free and (phrase := self._best_at(patterns, start)):
                free = start + len(phrase)
                yield self._rules[phrase]

    def _best_at(self, patterns: Sequence[tuple[str, ...]], start: int) -> Phrase | None:
        begun: list[Phrase] = [()]
        complete: list[Phrase] = []
        for position in range(start, len(patterns)):
            longer = ((*phrase, pattern) for phrase in begun for pattern in patterns[position])
            begun = [phrase for phrase in longer if phrase in self._prefixes]
            if not begun:
                break
            complete += [phrase for phrase in begun if phrase in self._rules]
        return min(complete, key=_precedence, default=None)


def _precedence(phrase: Phrase) -> tuple[int, int, int, Phrase]:
    """Most words first, then the most specific. The order of the file plays no part."""
    spelling = "".join(phrase)
    stars = spelling.count("*")
    return -len(phrase), stars - len(spelling), stars, phrase


def read_keywords(
    path: Path,
    *,
    variable: str,
    categories: Sequence[str],
    residual: str | None,
    encoding: str | None = None,
) -> KeywordRules:
    """Read a dictionary with one keyword in each row, or one category in each column."""
    dictionary = Dictionary(path, variable, categories, encoding)
    rules: dict[Phrase, str] = {}
    first_row: dict[Phrase, int] = {}
    for row, keyword, category in dictionary.entries():
        place = dictionary.table.place(row)
        phrase = _checked_phrase(keyword, place)
        first_row.setdefault(phrase, row)
        if rules.setdefault(phrase, category) != category:
            raise InputError(
                f"{place}: the keyword {quoted(keyword)} is under {quoted(category)}, "
                f"and under {quoted(rules[phrase])} in row {first_row[phrase]}. "
                "Keep it in one category."
            )
    if not rules:
        raise InputError(f"{path.name} has no keywords. Add them below the header.")
    return KeywordRules(rules, residual)


def _checked_phrase(keyword: str, place: str) -> Phrase:
    if _LIST_SEPARATOR.search(keyword):
        raise InputError(
            f"{place}: {quoted(keyword)} looks like a list of keywords. Give each its own row, or, "
            "if it is one phrase, leave out the punctuation."
        )
    phrase = _phrase(keyword)
    if not set(phrase) - {"*"}:
        raise InputError(f"{place}: the keyword {quoted(keyword)} has no word in it. Remove it.")
    return phrase
