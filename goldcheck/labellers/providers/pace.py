"""How fast requests leave: within the stated limits, and slower while the provider throttles."""

import math
import time
from collections import deque
from collections.abc import Callable

EPOCH_SECONDS = 1.0  # the pace is judged this often,
EPOCH_REPLIES = 5  # on at least this many replies
EPOCHS_REMEMBERED = 8
HEADROOM = 1.05
# Some providers throttle at random. Without a probe now and then, a run would slow to a halt.
PROBE = 1.6
SLOWEST = 0.2  # requests a second
CATCH_UP_SECONDS = 0.05  # timers fire late, and the lost time may be made up


class Pacer:
    """Spaces requests evenly. The clock is an argument so that hours can be simulated."""

    def __init__(
        self,
        requests_per_minute: float | None = None,
        tokens_per_minute: float | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._seconds_per_request = 60 / (requests_per_minute or math.inf)
        self._seconds_per_token = 60 / (tokens_per_minute or math.inf)
        self._clock = clock
        self.rate = math.inf  # requests a second that the provider seems to allow
        self.accepted = 0
        self._next_request = self._next_tokens = self._epoch_start = clock()
        self._epochs = self._calm_epochs = self._replies = self._throttled = 0
        self._accepted_rates: deque[float] = deque(maxlen=EPOCHS_REMEMBERED)

    def wait(self) -> float:
        """Seconds until the next request may leave."""
        return max(self._next_request, self._next_tokens) - self._clock()

    def sent(self, tokens: int) -> None:
        now = self._clock()
        interval = max(1 / self.rate, self._seconds_per_request)
        self._next_request = max(self._next_request, now - CATCH_UP_SECONDS) + interval
        self._next_tokens = max(self._next_tokens, now) + tokens * self._seconds_per_token

    def replied(self, *, throttled: bool, extra_tokens: int = 0) -> None:
        """`extra_tokens` is by how much the request's estimate fell short."""
        self._next_tokens += extra_tokens * self._seconds_per_token
        self._replies += 1
        self._throttled += throttled
        self.accepted += not throttled
        elapsed = self._clock() - self._epoch_start
        if elapsed >= EPOCH_SECONDS and self._replies >= EPOCH_REPLIES:
            self._adapt(elapsed)
            self._epoch_start, self._replies, self._throttled = self._clock(), 0, 0

    def _adapt(self, elapsed: float) -> None:
        """Follow the best rate that was lately accepted, and speed up while none is throttled."""
        self._epochs += 1
        self._calm_epochs = 0 if self._throttled else self._calm_epochs + 1
        accepted_rate = (self._replies - self._throttled) / elapsed
        best = max(self._accepted_rates, default=math.inf)
        paid_off = accepted_rate > best + 2 / elapsed  # by more than the count's rounding
        if accepted_rate:
            self._accepted_rates.append(accepted_rate)
        if self._throttled == self._replies:
            self.rate = max(min(self.rate, self._replies / elapsed) / 2, SLOWEST)
        elif self._throttled:
            probing = paid_off or self._epochs % EPOCHS_REMEMBERED == 0
            self.rate = (PROBE if probing else HEADROOM) * max(self._accepted_rates)
        else:
            self.rate = max(self.rate * min(1 + self._calm_epochs / 5, 2), *self._accepted_rates)
