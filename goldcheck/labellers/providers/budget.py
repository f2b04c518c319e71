"""What a run has spent, and whether it can afford another request."""

import math

from goldcheck.labellers.outcomes import Outcome
from goldcheck.labellers.providers.prices import Pricer, most_tokens
from goldcheck.labellers.providers.sender import Call
from goldcheck.study.protocol import Protocol


class Budget:
    """Each attempt reserves the most that it can cost, so that those in flight cannot overspend."""

    def __init__(self, protocol: Protocol, pricer: Pricer | None, limit: float | None) -> None:
        self._protocol, self._pricer, self._limit = protocol, pricer, limit
        self.cost: float | None = 0.0  # None once any call's cost is unknown
        self._spent = 0.0  # at most
        self._reserved: dict[int, float] = {}
        self._longest = 0  # the most output tokens in any reply
        self._within_reserve = 0  # replies since the last one that cost more than it had reserved

    @property
    def window(self) -> float:
        """How many requests may be in flight. Only replies show whether the output cap holds."""
        return math.inf if self._limit is None else max(1, self._within_reserve)

    @property
    def has_reservations(self) -> bool:
        return bool(self._reserved)

    def reserve(self, call: Call) -> bool:
        """False if the limit leaves no room for this call now."""
        if self._limit is None or id(call) in self._reserved:
            return True
        most = self._most(call) or 0.0
        if self._spent + sum(self._reserved.values()) + most > self._limit:
            return False
        self._reserved[id(call)] = most
        return True

    def charge(self, call: Call) -> None:
        """For the attempt that has just ended."""
        reply, reserved = call.reply, self._reserved.pop(id(call), 0.0)
        assert reply is not None
        cost = self._pricer(reply.usage) if self._pricer and reply.usage else None
        if reply.usage:
            self._longest = max(self._longest, reply.usage.output_tokens)
        elif not reply.may_be_billed:
            return
        self._within_reserve = 0 if (cost or 0) > reserved else self._within_reserve + 1
        self._spent += reserved if cost is None else cost
        if reply.usage or reply.outcome is not Outcome.EXCLUDED:
            self.cost, call.cost = _sum(self.cost, cost), _sum(call.cost, cost)
        else:
            call.uncosted_attempts += 1
            call.uncosted_bound = _sum(call.uncosted_bound, self._most(call))

    def _most(self, call: Call) -> float | None:
        usage = most_tokens(self._protocol, len(call.prompt.encode()))
        if self._longest > usage.output_tokens:  # this server's cap does not hold for thinking
            usage = usage._replace(output_tokens=2 * self._longest)
        return self._pricer(usage) if self._pricer else None


def _sum(total: float | None, cost: float | None) -> float | None:
    return None if total is None or cost is None else total + cost
