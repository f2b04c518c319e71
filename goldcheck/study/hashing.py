"""Fingerprints and seeded draws. Stored studies depend on these never changing."""

import json
from collections.abc import Iterable
from hashlib import blake2b, sha256
from typing import Any


def fingerprint(value: Any) -> str:
    """SHA-256 of a JSON value. The order of keys counts, as it does in a prompt."""
    return sha256(json.dumps(value, separators=(",", ":")).encode()).hexdigest()


def hash64(text: str) -> int:
    """A hash that fits a signed 64-bit database column."""
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)


def draw(seed: int, purpose: str, keys: Iterable[str]) -> list[float]:
    """A uniform number in [0, 1) for each key, the same whatever other keys there are."""
    return [(hash64(f"{seed}\0{purpose}\0{key}") >> 11) / 2**53 + 0.5 for key in keys]
