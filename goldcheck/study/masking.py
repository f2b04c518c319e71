"""What is taken out of a text before it is sent. Stored protocols depend on these rules."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from enum import IntFlag
from functools import lru_cache

from goldcheck.study.section import Name, Section

# Scripts that space their words and attach no particles. In the others, a name matches anywhere.
SPACED = "0-9A-Za-z\u00c0-\u024f\u0370-\u052f\u1e00-\u1fff"
WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)*")
REMARK = re.compile(r"\(.*?\)")
NOT_NAMES = {"the", "and", "for", "mrs", "van", "von", "der", "den", "del", "iii"}
SHORTEST_PART = 3


class Altered(IntFlag):
    MASKED = 1
    CUT = 2


class Mask(Section):
    names: tuple[Name, ...] = ()
    columns: tuple[Name, ...] = ()
    placeholder: Name = "[NAME]"

    def apply(self, text: str, fields: Mapping[str, str]) -> tuple[str, bool]:
        """The masked text, and whether it named anyone."""
        text, found = unicodedata.normalize("NFC", text), 0
        own = tuple(fields.get(column, "") for column in self.columns)
        if pattern := _pattern(self.names, own):
            text, found = pattern.subn(lambda _: self.placeholder, text)
        return text, found > 0


def prepare(
    text: str, fields: Mapping[str, str], mask: Mask | None, max_words: int | None
) -> tuple[str, int]:
    """The text as it is sent, and the flags of `Altered`. A cut never splits a name."""
    altered = 0
    if mask:
        text, named = mask.apply(text, fields)
        altered |= Altered.MASKED * named
    if max_words and len(words := text.split(maxsplit=max_words)) > max_words:
        text, altered = text.removesuffix(words[-1]).rstrip(), altered | Altered.CUT
    return text, int(altered)


@lru_cache(maxsize=4096)
def _pattern(names: tuple[str, ...], own: tuple[str, ...]) -> re.Pattern[str] | None:
    """A name matches in any case. One word of a row's value, such as "Bush", needs its capital."""
    values = [REMARK.sub("", unicodedata.normalize("NFC", value)).strip() for value in own]
    wholes = {unicodedata.normalize("NFC", name) for name in names} | set(filter(None, values))
    parts = {
        word[0].upper() + word[1:]
        for word in WORD.findall(" ".join(values))
        if len(word) >= SHORTEST_PART and word.casefold() not in NOT_NAMES
    }
    choices = [_bounded(name, f"(?i:{_literal(name)})") for name in _longest_first(wholes)]
    choices += [_bounded(p, f"{p[0]}(?i:{_literal(p[1:])})") for p in _longest_first(parts)]
    one = f"(?:{'|'.join(choices)})"
    return re.compile(rf"{one}(?: {one})*") if choices else None


def _longest_first(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (-len(name), name))


def _literal(name: str) -> str:
    return re.sub("['’]", "['’]", r"\s+".join(map(re.escape, name.split())))


def _bounded(name: str, pattern: str) -> str:
    before = f"(?<![{SPACED}])" if re.match(f"[{SPACED}]", name[0]) else ""
    after = f"(?![{SPACED}])" if re.match(f"[{SPACED}]", name[-1]) else ""
    return before + pattern + after
