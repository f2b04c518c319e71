"""When two spellings are the same label, or the same column."""

import re
import unicodedata
from collections.abc import Iterable

# How statistical packages and spreadsheets write a missing value, once folded.
GAPS = {"", ".", "na", "n/a", "#n/a", "<na>", "nan", "null"}
_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]+)\.0+")
_SCIENTIFIC = re.compile(r"([+-]?[0-9])(?:\.([0-9]+))?e\+([0-9]{2})")
# As an East Asian keyboard types ASCII. NFKC would go too far, and read "x²" as "x2".
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_YES_NO = dict.fromkeys(["yes", "y", "true", "t", "1"], "yes") | dict.fromkeys(
    ["no", "n", "false", "f", "0"], "no"
)


def fold(label: str) -> str:
    """The form in which two spellings of the same label are equal."""
    cased = unicodedata.normalize("NFD", label.translate(_FULL_WIDTH)).casefold()
    plain = " ".join(unicodedata.normalize("NFC", cased).split())
    number = _WHOLE_NUMBER.fullmatch(_without_exponent(plain))
    return number[1] if number else plain


def _without_exponent(label: str) -> str:
    """Only where every digit is written out: 1.23e+03 may be a rounded 1234."""
    if number := _SCIENTIFIC.fullmatch(label):
        decimals, shift = number[2] or "", int(number[3])
        if shift <= len(decimals):
            return f"{number[1]}{decimals[:shift]}.{decimals[shift:]}0"
    return label


def yes_no(label: str) -> str | None:
    """The answer, "yes" or "no", that a label spells, or None if it spells neither."""
    return _YES_NO.get(fold(label))


def header_key(name: str) -> str:
    """A column name without the differences of case and spacing that people do not see."""
    plain = unicodedata.normalize("NFC", name).casefold()
    return re.sub(r"[\s_\-\u200b\ufeff]+", " ", plain).strip()


def unused_name(name: str, taken: Iterable[str], suffix: str) -> str:
    """`name`, with `suffix` as often as it takes to differ from every column that is taken."""
    keys = set(map(header_key, taken))
    while header_key(name) in keys:
        name += suffix
    return name
