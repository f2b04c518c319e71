"""Noticing from a reply's token counts that the server's context was too small for the batch."""

import re

from goldcheck.labellers.outcomes import Reason
from goldcheck.labellers.providers.faults import Fault
from goldcheck.labellers.providers.replies import Reply, voided
from goldcheck.study.protocol import Protocol

SMALLEST_CONTEXT = 256  # a lower count is a placeholder, or that of a prompt that was all cached
CACHE_BLOCK = 512  # the end of the instructions may lie outside the cached part
# Scripts without spaces, and more characters than any tokeniser averages in a token of them.
UNSPACED = {
    re.compile(r"([\u3400-\u9fff])\1*"): 3,  # Han
    re.compile(r"([\u3040-\u30ff])\1*"): 5,  # kana
    re.compile(r"([\u0e00-\u109f\u1780-\u17ff])\1*"): 8,  # Thai, Lao, Tibetan, Burmese, Khmer
}


def fewest_tokens(text: str) -> float:
    """A lower bound. Bytes give none, since one token can hold dozens, but words do."""
    fewest = 0.75 * len(text.split())
    if not text.isascii():
        fewest += sum(len(script.findall(text)) / most for script, most in UNSPACED.items())
    return fewest


class ContextCheck:
    def __init__(self, protocol: Protocol) -> None:
        self._protocol, self._instructions = protocol, fewest_tokens(protocol.instructions)
        self._hides_cache = False  # the server leaves cached tokens out of every count

    def checked(self, reply: Reply, message: str) -> Reply:
        """The reply, or `too_large` in its place, so that the batch is halved."""
        if reply.usage is None or reply.fault or self._protocol.simulation:
            return reply
        if self._was_clipped(read := reply.usage.input_tokens, message):
            detail = f"The server clipped the prompt to {read:,} tokens"
        elif (
            reply.reason is Reason.CUT_OFF
            and len(reply.answers) > 1
            and 0 < reply.usage.output_tokens < 0.9 * self._protocol.max_output_tokens
        ):
            detail = "The context was full before the answer ended"
        else:
            return reply
        return voided(reply, Fault(Reason.TOO_LARGE, detail))

    def _was_clipped(self, read: int, message: str) -> bool:
        if read < SMALLEST_CONTEXT:
            return False
        texts = fewest_tokens(message)
        if read >= self._instructions + texts:
            return False
        if not texts <= read <= len(message.encode()) + CACHE_BLOCK:
            return True
        # The count could be that of the texts alone. Contexts are nearly always a power of two.
        is_context = any(abs(read - 2**power) <= 8 for power in range(9, 21))
        self._hides_cache |= not is_context
        return not self._hides_cache
