"""Users' and models' text must not drive the terminal."""

import re

_CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return _CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text)
