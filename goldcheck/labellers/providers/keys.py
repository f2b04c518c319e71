"""The provider's key: read from the environment, and kept out of everything else."""

import os
import re
from collections.abc import Callable

from goldcheck.errors import InputError
from goldcheck.labellers.providers.apis import api_for
from goldcheck.study.protocol import Protocol
from goldcheck.study.settings import ModelSettings

SHORTEST_SECRET = 8  # a shorter key is a placeholder, and hiding it would garble replies


def read_key(settings: ModelSettings, protocol: Protocol) -> str | None:
    """The key, if one is needed. A provider's usual variable goes to that provider only."""
    variable = settings.api_key_env
    if variable is None and protocol.service == protocol.provider:
        variable = api_for(protocol.provider).key_variable
    if variable is None or protocol.source != "AI-generated":
        return None
    key = os.environ.get(variable, "").strip()
    if not key or not (key.isascii() and key.isprintable()):
        problem = "holds characters that no key has" if key else "is not set"
        raise InputError(
            f"The environment variable {variable} {problem} ([model] api_key_env in the study "
            f"file). Run `export {variable}=<your key>` first."
        )
    return key


def key_hider(key: str | None) -> Callable[[str], str]:
    """Removes the key from a reply: whole, escaped as JSON or for a URL, or masked."""
    if not key or len(key) < SHORTEST_SECRET:
        return str
    whole = re.compile("".join(map(_spellings, key)))
    masked = re.compile(rf"[\w-]{{0,40}}[*.…]{{3,200}}{re.escape(key[-4:])}")

    def hide(text: str) -> str:
        text = whole.sub("[key]", text)
        return masked.sub("[key]", text) if key[-4:] in text else text

    return hide


def _spellings(character: str) -> str:
    if character.isalnum():
        return character
    return rf"(?:\\*{re.escape(character)}|(?i:(?:\\+u00|%){ord(character):02x}))"
