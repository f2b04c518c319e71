"""Noticing from a reply's token counts that the server's context was too small for the batch."""

import math
import re

from goldcheck.labellers.outcomes import HALVED, Outcome, Reason
from goldcheck.labellers.providers.faults import Fault
from goldcheck.labellers.providers.replies import Reply, voided
from goldcheck.study.protocol import Protocol

SMALLEST_CONTEXT = 256  # a lower count is a placeholder, or that of a prompt that was all cached
CACHE_BLOCK = 512  # the end of the instructions may lie outside the cached part
SLACK = 8  # tokens by which a server's clipped prompts differ from each other, and from its context
FILLER = '{"id":"0","text":"' + " ".join(["This is filler, and needs no label."] * 25) + '"},'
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


def lengthened(message: str) -> str:
    """The filler goes first, so that no cache can hide the texts from the count."""
    return f"[{FILLER}{message[1:]}"


class ContextCheck:
    def __init__(self, protocol: Protocol) -> None:
        self._protocol = protocol

    def checked(self, reply: Reply, message: str) -> Reply:
        """The reply, or `too_large` if it stopped short of the cap, so that the batch is halved."""
        if (
            reply.usage
            and not reply.fault
            and reply.reason is Reason.CUT_OFF
            and len(reply.answers) > 1
            and 0 < reply.usage.output_tokens < 0.9 * self._protocol.max_output_tokens
        ):
            full = Fault(Reason.TOO_LARGE, "The context was full before the answer ended")
            return voided(reply, full)
        return reply


class Clipping:
    """Finds the counts at which a server drops part of a prompt, and answers all the same.

    A count that is only suspect is tested with a longer prompt: a clipped count does not move.
    """

    def __init__(self, protocol: Protocol) -> None:
        self._protocol, self._instructions = protocol, fewest_tokens(protocol.instructions)
        self._clips: set[int] = set()
        self._cleared: dict[int, int] = {}  # a count, and the bytes of a message that truly had it
        self._first_sizes: dict[int, int] = {}  # a count, and those of the first message with it
        self._hides_cache = False  # the server leaves cached tokens out of its counts

    def needs_test(self, reply: Reply, message: str) -> bool:
        read, size = self._count(reply), len(message.encode())
        if not read or self._is_clip(read):
            return False
        if self._is_too_few(read, message):
            if not fewest_tokens(message) <= read <= size + CACHE_BLOCK:  # no cache explains it
                self._clips.add(read)
                return False
            if not self._hides_cache:
                return True
        if not 2 * SMALLEST_CONTEXT - SLACK <= read <= size + self._protocol.fixed_bytes:
            return False
        repeats = not math.isclose(size, self._first_sizes.setdefault(read, size), rel_tol=0.1)
        return (repeats or _is_round(read)) and not any(
            size <= 1.25 * self._cleared.get(count, 0) for count in _about(read)
        )

    def tested(self, reply: Reply, message: str, longer: Reply | None) -> Reply:
        """`longer` is the reply to the lengthened message, or None if the run stopped first."""
        read = self._count(reply)
        if longer and longer.usage:
            if longer.usage.input_tokens in _about(read):
                self._clips.add(read)
            else:
                self._cleared[read] = len(message.encode())
                self._hides_cache |= self._is_too_few(read, message)
        elif longer is None:
            return voided(
                reply, Fault(Reason.STOPPED, "The run stopped before a test for clipping")
            )
        elif longer.fault and longer.outcome is Outcome.EXCLUDED and longer.reason not in HALVED:
            return voided(reply, longer.fault)
        return reply

    def checked(self, reply: Reply) -> Reply:
        """The reply, or `too_large` in its place, so that the batch is halved."""
        if not self._is_clip(read := self._count(reply)):
            return reply
        detail = f"The server clipped the prompt to {read:,} tokens"
        return voided(reply, Fault(Reason.TOO_LARGE, detail))

    def _count(self, reply: Reply) -> int:
        """The prompt's tokens, or 0 if the reply says nothing of them."""
        if reply.usage is None or reply.fault or self._protocol.simulation:
            return 0
        return reply.usage.input_tokens if reply.usage.input_tokens >= SMALLEST_CONTEXT else 0

    def _is_clip(self, read: int) -> bool:
        return not self._clips.isdisjoint(_about(read))

    def _is_too_few(self, read: int, message: str) -> bool:
        return read < self._instructions + fewest_tokens(message)


def _about(count: int) -> range:
    return range(count - SLACK, count + SLACK + 1)


def _is_round(count: int) -> bool:
    """As a context is, or half of one."""
    return any(near.bit_count() == 1 or not (near % 1024 and near % 1000) for near in _about(count))
