"""What a run has spent, and whether it can afford another request."""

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

    @property
    def has_reservations(self) -> bool:
        return bool(self._reserved)

    def reserve(self, call: Call) -> bool:
        """False if the limit leaves no room for this call now."""
        if self._limit is None or self._pricer is None or id(call) in self._reserved:
            return True
        most = self._pricer(most_tokens(self._protocol, len(call.prompt.encode())))
        if self._spent + sum(self._reserved.values()) + most > self._limit:
            return False
        self._reserved[id(call)] = most
        return True

    def charge(self, call: Call) -> None:
        """For the attempt that has just ended."""
        reply, reserved = call.reply, self._reserved.pop(id(call), 0.0)
        assert reply is not None
        cost = self._pricer(reply.usage) if self._pricer and reply.usage else None
        # Providers do not bill what they turn down, but may bill a reply that was lost or broken.
        turned_down = reply.outcome is Outcome.EXCLUDED and reply.status not in (None, 200)
        self._spent += 0 if turned_down else reserved if cost is None else cost
        if cost is not None or reply.outcome is not Outcome.EXCLUDED:
            self.cost, call.cost = _sum(self.cost, cost), _sum(call.cost, cost)


def _sum(total: float | None, cost: float | None) -> float | None:
    return None if total is None or cost is None else total + cost
