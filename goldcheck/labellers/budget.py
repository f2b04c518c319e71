"""What a run has spent, and whether it can afford another request."""

from goldcheck.labellers.outcomes import Outcome, Reason
from goldcheck.labellers.prices import Pricer, most_tokens
from goldcheck.labellers.sender import Call
from goldcheck.study.protocol import Protocol


class Budget:
    """A request reserves the most that it can cost, so that those in flight cannot overspend."""

    def __init__(self, protocol: Protocol, pricer: Pricer | None, limit: float | None) -> None:
        self._protocol, self._pricer, self._limit = protocol, pricer, limit
        self.cost: float | None = 0.0  # None once any call's cost is unknown
        self._spent = 0.0  # at most
        self._reserved: dict[int, float] = {}

    @property
    def has_reservations(self) -> bool:
        return bool(self._reserved)

    def reserve(self, call: Call) -> bool:
        """False if the limit leaves no room for this call now."""
        if self._limit is None or self._pricer is None:
            return True
        most = self._pricer(most_tokens(self._protocol, len(call.prompt.encode())))
        if self._spent + sum(self._reserved.values()) + most > self._limit:
            return False
        self._reserved[id(call)] = most
        return True

    def charge(self, call: Call) -> float | None:
        """The cost of a call that has ended, if it is known."""
        reply, reserved = call.reply, self._reserved.pop(id(call), 0.0)
        assert reply is not None
        cost: float | None = 0.0  # providers do not bill a request that they turn down
        if reply.outcome is not Outcome.EXCLUDED:
            cost = self._pricer(reply.usage) if self._pricer and reply.usage else None
        self.cost = None if cost is None or self.cost is None else self.cost + cost
        # An attempt whose reply was lost on the way may have been billed all the same.
        lost = [*call.retried, reply.reason].count(Reason.NETWORK)
        self._spent += (reserved if cost is None else cost) + lost * (cost or reserved)
        return cost
