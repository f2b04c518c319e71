"""Lowering the default output cap for a model whose own limit is below it."""

import re

from goldcheck.labellers.providers.faults import Fault, own_words
from goldcheck.study.protocol import Protocol

NAMES = ("max_tokens", "max_completion_tokens")
SMALLEST_LIMIT = 512  # a lower number in an error is something else, such as its status
TOO_HIGH = re.compile(r"too (large|high|big)|exceed", re.IGNORECASE)


class OutputCap:
    def __init__(self, protocol: Protocol, *, is_default: bool) -> None:
        # Requests are built from this copy, so the locked protocol and its hash stay as they are.
        self.protocol = protocol.model_copy(update={"parameters": dict(protocol.parameters)})
        self._is_default = is_default

    @property
    def tokens(self) -> int:
        return self.protocol.max_output_tokens

    def lower(self, sent: int, fault: Fault | None) -> bool:
        """True if the fault refuses the cap that was `sent`, and a lower one now applies."""
        if not (self._is_default and fault and own_words(fault.detail).endswith(NAMES)):
            return False
        limits = [int(n.replace(",", "")) for n in re.findall(r"\b\d[\d,]{2,8}\b", fault.detail)]
        guess = sent // 2 if TOO_HIGH.search(fault.detail) else 0
        limit = max((n for n in limits if SMALLEST_LIMIT <= n < sent), default=guess)
        if limit < SMALLEST_LIMIT:
            return False
        for name in self.protocol.parameters.keys() & NAMES:
            self.protocol.parameters[name] = min(limit, self.tokens)
        return True
