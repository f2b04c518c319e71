"""Responses drawn from the 2PL model, and stated designs for a Monte Carlo study."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from goldcheck.errors import InputError
from goldcheck.stats.inputs import Floats, check_count, check_share
from goldcheck.stats.irt.abilities import Items, probabilities
from goldcheck.stats.irt.likelihood import Model, nodes_for
from goldcheck.stats.irt.patterns import Answers, chunks
from goldcheck.stats.irt.responses import check_enough_items, read_items
from goldcheck.stats.result import counted

_PUBLISHED_ITEMS, _PUBLISHED_NODES = 8, 11
_SLOPE_FACTOR, _INTERCEPT_SHIFT = 0.9, 0.25
_MOST_ITEMS, _MOST_RESPONSES = 500, 2 * 10**8


def simulate_2pl(
    theta: ArrayLike, items: pd.DataFrame, *, rng: np.random.Generator | int
) -> pd.DataFrame:
    """A row of 0/1 responses for each ability. `items` has the columns `a` and `d`."""
    known = read_items(items)
    if not isinstance(rng, np.random.Generator):
        check_count("rng", rng, 0)
    answers = _respond(known.parameters, _numbers("theta", theta), np.random.default_rng(rng))
    return pd.DataFrame(answers.T, columns=known.items, copy=False)


def _respond(items: Items, theta: Floats, rng: np.random.Generator) -> Answers:
    answers = np.empty((len(items.a), len(theta)), np.int8)
    for chunk in chunks(len(theta)):
        p = probabilities(items, theta[chunk])
        answers[:, chunk] = rng.random(p.shape) < p
    return answers


def _even_items(
    n_items: int, slope_factor: float, intercept_shift: float
) -> dict[str, tuple[float, ...]]:
    a, d = np.linspace(0.8, 1.6, n_items), np.linspace(-1.1, 1.1, n_items)
    arrays = {"a": a, "d": d, "llm_a": slope_factor * a, "llm_d": d + intercept_shift}
    return {name: tuple(values.tolist()) for name, values in arrays.items()}


_PUBLISHED = _even_items(_PUBLISHED_ITEMS, _SLOPE_FACTOR, _INTERCEPT_SHIFT)


@dataclass(frozen=True, kw_only=True)
class Design:
    """What a Monte Carlo study draws from. The defaults are the published study.

    `a` and `d` are the humans' item parameters, and `llm_a` and `llm_d` the LLM's. Two settings
    say how closely a predicted row follows its human:

    - `ability_correlation`, between the human's ability and the one that the LLM acts out.
    - `agreement`, the share of responses in which the LLM also has the human's luck. At 0 the two
      are independent given their abilities. At 1, with the same parameters, they are identical.

    `extreme_scores` counts rows on a bound in the risk, as the published study does. Without
    `n_quad`, the published items get that study's 11 nodes, and others 31 or as many as they need.
    """

    a: tuple[float, ...] = _PUBLISHED["a"]
    d: tuple[float, ...] = _PUBLISHED["d"]
    llm_a: tuple[float, ...] = _PUBLISHED["llm_a"]
    llm_d: tuple[float, ...] = _PUBLISHED["llm_d"]
    n: int = 500
    n_generated: int = 100_000
    ability_correlation: float = 1.0
    agreement: float = 0.0
    n_quad: int | None = None
    replications: int = 16
    extreme_scores: bool = True

    def __post_init__(self) -> None:
        for name in _PUBLISHED:
            values = tuple(_numbers(name, getattr(self, name)).tolist())
            object.__setattr__(self, name, values)
            if len(values) != len(self.a):
                raise InputError(
                    f"{name} has {counted(len(values), 'value')} and a has {len(self.a):,}. "
                    "Give a, d, llm_a and llm_d one value for each item."
                )
        check_enough_items("The design", len(self.a), "2pl")
        if self.n_quad is None:
            object.__setattr__(self, "n_quad", self._default_nodes())
        Model("2pl", len(self.a), self.n_quad)
        for name in ("n", "n_generated", "replications"):
            check_count(name, getattr(self, name), 2)
        # A pair takes far more memory to draw than a generated row does.
        if len(self.a) * (20 * self.n + self.n_generated) > _MOST_RESPONSES:
            raise InputError("The design has too many responses to hold. Lower n or n_generated.")
        for name in ("ability_correlation", "agreement"):
            check_share(name, getattr(self, name), "a number from 0 to 1")

    @classmethod
    def from_options(
        cls,
        *,
        items: int = _PUBLISHED_ITEMS,
        slope_factor: float = _SLOPE_FACTOR,
        intercept_shift: float = _INTERCEPT_SHIFT,
        **settings: Any,
    ) -> "Design":
        """Slopes from 0.8 to 1.6 and intercepts from −1.1 to 1.1, in even steps.

        The LLM has `slope_factor` · a and d + `intercept_shift`. `settings` are other fields.
        """
        check_count("items", items, 3)
        if items > _MOST_ITEMS:
            raise InputError(f"items is {items:,}. Give at most {_MOST_ITEMS}.")
        for name, value in (("slope_factor", slope_factor), ("intercept_shift", intercept_shift)):
            _numbers(name, [value])
        fields: dict[str, Any] = _even_items(items, slope_factor, intercept_shift) | settings
        return cls(**fields)

    def _items(self) -> tuple[Items, Items]:
        return Items(*np.array([self.a, self.d])), Items(*np.array([self.llm_a, self.llm_d]))

    def _default_nodes(self) -> int:
        if all(getattr(self, name) == values for name, values in _PUBLISHED.items()):
            return _PUBLISHED_NODES
        return max(map(nodes_for, self._items()))  # the pooled fit follows the LLM

    def draw(self, rng: np.random.Generator) -> tuple[Answers, Answers, Answers]:
        """One data set: observed, predicted and generated, each with a row for a respondent."""
        human, llm = self._items()
        theta, unrelated = rng.standard_normal((2, self.n))
        rho = self.ability_correlation
        acted = rho * theta + np.sqrt(1 - rho**2) * unrelated
        luck, own_luck, coin = rng.random((3, len(self.a), self.n))
        llm_luck = np.where(coin < self.agreement, luck, own_luck)
        observed = (luck < probabilities(human, theta)).astype(np.int8)
        predicted = (llm_luck < probabilities(llm, acted)).astype(np.int8)
        generated = _respond(llm, rng.standard_normal(self.n_generated), rng)
        return observed.T, predicted.T, generated.T

    def describe(self) -> str:
        def span(values: tuple[float, ...]) -> str:
            return f"from {min(values):z.3g} to {max(values):z.3g}"

        kind = "the published design" if self == Design() else "a stated design"
        return (
            f"This is a simulation from {kind}. The humans have slopes {span(self.a)} and "
            f"intercepts {span(self.d)}, and the LLM has slopes {span(self.llm_a)} and "
            f"intercepts {span(self.llm_d)}. "
            f"The LLM's ability correlates {self.ability_correlation:g} with "
            f"its human's, and it shares that human's luck in {self.agreement:.0%} of responses."
        )


def _numbers(name: str, values: ArrayLike) -> Floats:
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError):
        raise InputError(f"{name} holds something other than numbers. Give numbers.") from None
    if array.ndim != 1:
        raise InputError(f"{name} is not one-dimensional. Give a list of numbers.")
    if not (finite := np.isfinite(array)).all():
        place = f" at position {finite.argmin() + 1:,}" if len(array) > 1 else ""
        raise InputError(f"{name} is {array[finite.argmin()]}{place}. Give a finite number.")
    return array
