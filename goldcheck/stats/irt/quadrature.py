"""Gauss–Hermite nodes for the ability, and how many a test needs.

Near zero, n nodes lie π/√n apart. A posterior much narrower than that falls between them, and
the slopes come out too flat.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy.special import roots_hermitenorm

from goldcheck.stats.inputs import Floats
from goldcheck.stats.irt.abilities import BOUND, probabilities

FEWEST_NODES, MOST_NODES = 31, 5001
# Node spacings over the smallest posterior SD: the one chosen, and the widest without a note.
_FINE, _COARSE = 1.5, 2.0
# Nodes further out have prior weights under e^-50. Without them, the cost grows only as √n.
_REACH = 10.0


@cache
def quadrature(n_quad: int) -> tuple[Floats, Floats]:
    """The nodes, and the logarithms of their weights."""
    nodes, weights = roots_hermitenorm(n_quad)
    near = np.abs(nodes) < _REACH
    return nodes[near], np.log(weights[near] / weights.sum())


def nodes_for(a: Floats, d: Floats) -> int:
    """The default number of nodes for these items."""
    needed = np.clip(_nodes_at(_FINE, a, d), FEWEST_NODES, MOST_NODES)
    return int(np.ceil((needed - 1) / 10)) * 10 + 1


def too_few_nodes(n_quad: int, a: Floats, d: Floats) -> Iterator[str]:
    """A note, if one is due."""
    if n_quad < _nodes_at(_COARSE, a, d):
        remedy = " Leave n_quad (--n-quad) out to get enough." if n_quad < MOST_NODES else ""
        yield (
            f"{n_quad:,} quadrature nodes are too few for a test this informative, so the slopes "
            f"may be biased and the intervals may miss.{remedy}"
        )


def _nodes_at(spacing: float, a: Floats, d: Floats) -> float:
    p = probabilities(a, d, np.linspace(-BOUND, BOUND, 241))
    precision = 1 + (a**2 @ (p * (1 - p))).max()
    return float(precision * (np.pi / spacing) ** 2)
