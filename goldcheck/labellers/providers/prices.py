"""What calls cost, in US dollars. An unknown price is None, never zero."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from goldcheck.labellers.providers.apis import Usage
from goldcheck.study.protocol import Protocol
from goldcheck.study.settings import Price

BYTES_PER_TOKEN = 4
Pricer = Callable[[Usage], float]


def find_pricer(protocol: Protocol, stated: Price | None) -> Pricer | None:
    if stated:
        cached = stated.input if stated.cached is None else stated.cached
        return lambda usage: (
            1e-6
            * (
                (usage.input_tokens - usage.cached_tokens) * stated.input
                + usage.cached_tokens * cached
                + usage.output_tokens * stated.output
            )
        )
    if protocol.source != "AI-generated":
        return lambda _: 0.0
    return None if protocol.service == "other" else _listed_pricer(protocol)


def _listed_pricer(protocol: Protocol) -> Pricer | None:
    import genai_prices  # slow to import; reads its bundled table and never the network

    try:
        listed = genai_prices.calc_price(
            genai_prices.Usage(), protocol.model, provider_id=protocol.service
        ).model_price
    except LookupError:
        return None

    @lru_cache(maxsize=4096)
    def price(usage: Usage) -> float:
        counts = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            output_tokens=usage.output_tokens,
        )
        return float(listed.calc_price(counts)["total_price"])

    return price


@dataclass(frozen=True)
class Estimate:
    """Leaves out caching, which lowers the cost, and reasoning, which raises it."""

    units: int
    requests: int
    input_tokens: int
    output_tokens: int
    cost: float | None

    def __str__(self) -> str:
        return (
            f"{self.units:,} units in {self.requests:,} requests: about {self.input_tokens:,} "
            f"input and {self.output_tokens:,} output tokens, cost {format_cost(self.cost)}"
        )


def estimate_cost(protocol: Protocol, pricer: Pricer | None, units: int, n_bytes: int) -> Estimate:
    if protocol.provider == "column" or units == 0:
        return Estimate(units, 0, 0, 0, 0.0)
    requests = -(-units // protocol.batch_size)
    answer = 12 + sum(
        6 + len(name) + sum(variable.answer_sizes) // len(variable.answer_sizes)
        for name, variable in protocol.codebook.variables.items()
    )
    sent = (requests * protocol.fixed_bytes + n_bytes + 32 * units) // BYTES_PER_TOKEN
    received = (requests * 16 + units * answer) // 3  # JSON's punctuation makes tokens short
    typical = Usage(input_tokens=sent // requests, output_tokens=received // requests)
    return Estimate(units, requests, sent, received, pricer(typical) * requests if pricer else None)


def most_tokens(protocol: Protocol, n_bytes: int) -> Usage:
    """What a request can use at worst: a token a byte, all written to the cache, and a full cap."""
    sent = protocol.fixed_bytes + n_bytes + 256  # the chat format adds a few
    return Usage(sent, 0, protocol.fixed_bytes, protocol.max_output_tokens)


def format_cost(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:,.2f}" if cost >= 0.1 or cost == 0 else f"${cost:.2g}"


def format_spending(usage: Mapping[str, Any]) -> str:
    """A run's cost, with the attempts that it leaves out. Older results do not count those."""
    cost = format_cost(usage["cost"])
    if not (n := usage.get("uncosted_attempts")):
        return cost
    bound = usage["uncosted_bound"]
    most = "" if bound is None else f" (up to {format_cost(bound)})"
    return f"{cost}, plus {n:,} attempt{'s' * (n > 1)} that may have been billed{most}"
