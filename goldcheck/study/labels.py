"""When two spellings are the same label."""

import re
import unicodedata

_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]+)\.0+")
_YES_NO = dict.fromkeys(["yes", "y", "true", "t", "1"], "yes") | dict.fromkeys(
    ["no", "n", "false", "f", "0"], "no"
)


def fold(label: str) -> str:
    """The form in which two spellings of the same label are equal."""
    cased = unicodedata.normalize("NFD", label).casefold()
    plain = " ".join(unicodedata.normalize("NFC", cased).split())
    number = _WHOLE_NUMBER.fullmatch(plain)
    return number[1] if number else plain


def yes_no(label: str) -> str | None:
    """The answer, "yes" or "no", that a label spells, or None if it spells neither."""
    return _YES_NO.get(fold(label))
