"""The pacer against a simulated provider, on a simulated clock."""

import heapq
import random

import pytest

from goldcheck.labellers.providers.pace import Pacer


def simulate(allowed, seconds, random_share=0.0, tokens=(1, 1), **limits):
    """The times of the accepted and the throttled requests of 64 senders that never rest."""
    now, luck = 0.0, random.Random(1)
    pacer = Pacer(**limits, clock=lambda: now)
    events = [(0.0, None)] * 64  # a sender is ready, or a reply arrives
    accepted, throttled, bucket, filled = [], [], 0.0, 0.0
    while now < seconds:
        now, was_throttled = heapq.heappop(events)
        if was_throttled is not None:
            pacer.replied(throttled=was_throttled, extra_tokens=tokens[1] - tokens[0])
            heapq.heappush(events, (now + luck.uniform(0.25, 0.5) * was_throttled + 1e-7, None))
        elif (wait := pacer.wait()) > 0:
            heapq.heappush(events, (now + wait + luck.random() / 100, None))
        else:
            pacer.sent(tokens[0])
            bucket, filled = min(bucket + (now - filled) * allowed(now), allowed(now)), now
            refused = bucket < 1 or luck.random() < random_share
            bucket -= not refused
            (throttled if refused else accepted).append(now)
            heapq.heappush(events, (now + luck.uniform(0.4, 0.6), refused))
    return accepted, throttled


def rate(times, start, end):
    return sum(start <= time < end for time in times) / (end - start)


@pytest.mark.parametrize("allowed", [3, 40])
def test_it_settles_at_the_provider_s_rate_with_few_throttled_requests(allowed):
    accepted, throttled = simulate(lambda _: allowed, 80)
    assert rate(accepted, 30, 80) > 0.95 * allowed
    assert rate(throttled, 30, 80) < 0.35 * allowed


def test_it_recovers_when_the_limit_is_lifted():
    accepted, _ = simulate(lambda now: 5 if now < 30 else 1000, 60)
    assert rate(accepted, 45, 60) > 100


def test_random_throttling_does_not_slow_it_to_a_halt():
    accepted, _ = simulate(lambda _: 1000, 60, random_share=0.25)
    assert rate(accepted, 40, 60) > 50


def test_stated_limits_hold_even_when_requests_use_more_tokens_than_estimated():
    accepted, _ = simulate(lambda _: 1000, 70, requests_per_minute=120)
    assert rate(accepted, 5, 65) == pytest.approx(2, abs=0.02)
    accepted, _ = simulate(lambda _: 1000, 70, tokens=(100, 300), tokens_per_minute=36_000)
    assert rate(accepted, 5, 65) == pytest.approx(2, abs=0.05)
