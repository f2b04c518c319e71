"""The marginal likelihood of the 2PL and 1PL models, with its exact derivatives.

Given ability t, a pattern's score vector for (a, d) is (t·y, y) − m·F(t), where y marks its ones,
m its answered items, and F(t) = (t·P(t), P(t)). Every derivative of the marginal likelihood is a
posterior moment of that vector, and so a matrix product over patterns and quadrature nodes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit, roots_hermitenorm
from threadpoolctl import ThreadpoolController

from goldcheck.errors import InputError
from goldcheck.stats.inputs import Floats, check_choice, check_count
from goldcheck.stats.irt.abilities import BOUND, Items, probabilities
from goldcheck.stats.irt.patterns import Answers, chunks, unpack

# Posterior weights stay above e^-100, since products of smaller ones are slow subnormal numbers.
_LOG_FLOOR = -100.0
_FEWEST_NODES, _MOST_NODES = 31, 5001
# Node spacings over the smallest posterior SD: the one chosen, and the widest without a note.
_FINE, _COARSE = 1.5, 2.0
# Nodes further out have prior weights under e^-50. Without them, the cost grows only as √n.
_REACH = 10.0


class Derivatives(NamedTuple):
    loss: float
    gradient: Floats
    hessian: Floats


class Model:
    """The model's free parameters: the slopes, or the one shared slope, then the intercepts."""

    def __init__(self, name: str, n_items: int, n_quad: int | None) -> None:
        n_quad = _FEWEST_NODES if n_quad is None else n_quad
        check_choice("model", name, ("2pl", "1pl"))
        check_count("n_quad", n_quad, 3)
        if n_quad > _MOST_NODES:
            raise InputError(f"n_quad is {n_quad:,}. Give at most {_MOST_NODES:,} nodes.")
        self.name, self.n_items, self.n_quad = name, n_items, n_quad
        self.nodes, self.log_prior = _quadrature(n_quad)
        self.n_slopes = n_items if name == "2pl" else 1
        self.n_free = self.n_slopes + n_items
        # Which free parameter stands behind each entry of (a, d).
        places = np.arange(n_items)
        self.source = np.concatenate([places % self.n_slopes, self.n_slopes + places])
        self._gather = np.eye(self.n_free)[:, self.source]

    def items(self, parameters: Floats) -> Items:
        return Items(*parameters[self.source].reshape(2, -1))

    def to_free(self, derivatives: Floats) -> Floats:
        """Derivatives by (a, d), along the first axis, as derivatives by the free parameters."""
        return derivatives if self.name == "2pl" else self._gather @ derivatives


class Likelihood:
    """The marginal likelihood at one value of the parameters."""

    def __init__(self, model: Model, parameters: Floats) -> None:
        self.model = model
        self._a, self._d = model.items(parameters)
        logits = self._a[:, None] * model.nodes + self._d[:, None]
        self._p = expit(logits)
        self._f = np.concatenate([self._p * model.nodes, self._p])
        self._log_wrong = -np.logaddexp(0, logits)
        self._log_all_wrong = (model.log_prior + self._log_wrong.sum(axis=0))[:, None]

    def scores(self, patterns: Answers) -> Floats:
        """The gradient of each pattern's log-likelihood, as a column. Pass one chunk."""
        ones, answered = unpack(patterns)
        posterior, _ = self._posterior(ones, answered)
        scores = self._expect(-self._f, posterior, answered)
        scores[: len(ones)] += ones * (self.model.nodes @ posterior)
        scores[len(ones) :] += ones
        return self.model.to_free(scores)

    def derivatives(self, patterns: Answers, weights: Floats) -> Derivatives:
        """Of the weighted sum of negative log-likelihoods. Weights may be negative.

        The Hessian is Louis's: the expected complete-data information, less the posterior
        covariance of the complete-data score.
        """
        n_items, nodes, p, f = self.model.n_items, self.model.nodes, self._p, self._f
        loss, gradient = 0.0, np.zeros(2 * n_items)
        mass = np.zeros(p.shape)  # posterior weight at each node, of those who answered an item
        skipped = None  # the part of mass[l] from those who skipped item j, as [j, l, node]
        ones_ones = np.zeros((n_items, n_items))
        ones_f = np.zeros((n_items, 2 * n_items))
        mean_f_squared = np.zeros((2 * n_items, 2 * n_items))
        ones_node, node_node = np.zeros(p.shape), np.zeros((len(nodes), len(nodes)))

        for chunk in chunks(len(weights)):
            (ones, answered), weight = unpack(patterns[:, chunk]), weights[chunk]
            posterior, log_likelihood = self._posterior(ones, answered)
            mean = nodes @ posterior
            weighted = posterior * weight
            centred = nodes[:, None] - mean
            centred *= weighted
            loss -= float(weight @ log_likelihood)
            gradient[:n_items] -= ones @ (weight * mean)
            gradient[n_items:] -= ones @ weight
            ones_ones += (ones * (nodes @ centred)) @ ones.T
            if answered is None:
                # Without gaps F is the same for all patterns, and is applied once, below.
                mass += weighted.sum(axis=1)
                ones_node += ones @ centred.T
                node_node += weighted @ posterior.T
            else:
                mass += answered @ weighted.T
                ones_f += ones @ self._expect(f, centred, answered).T
                mean_f = self._expect(f, posterior, answered)
                mean_f_squared += (mean_f * weight) @ mean_f.T
                skipped = np.zeros((n_items, *p.shape)) if skipped is None else skipped
                _add_skipped(skipped, answered, weighted)

        gradient += (f.reshape(2, *p.shape) * mass).sum(axis=2).ravel()
        ones_f += ones_node @ f.T
        hessian = mean_f_squared + f @ node_node @ f.T + self._node_terms(mass, skipped)
        hessian[:n_items] += ones_f
        hessian[:, :n_items] += ones_f.T
        hessian[:n_items, :n_items] -= ones_ones
        to_free = self.model.to_free
        return Derivatives(loss, to_free(gradient), to_free(to_free(hessian).T))

    def _node_terms(self, mass: Floats, skipped: Floats | None) -> Floats:
        """The expected complete-data information less the posterior mean of (m·F)(m·F)ᵀ."""
        p, n_items = self._p, self.model.n_items
        powers = self.model.nodes[:, None] ** np.arange(3)
        both = mass if skipped is None else mass - skipped
        terms = -(p[:, None] * (p * both)) @ powers
        items = np.arange(n_items)
        terms[items, items] += (mass * p * (1 - p)) @ powers
        return terms[:, :, [[2, 1], [1, 0]]].transpose(2, 0, 3, 1).reshape(2 * n_items, -1)

    def _posterior(self, ones: Floats, answered: Floats | None) -> tuple[Floats, Floats]:
        """Each pattern's posterior over the nodes, and its log-likelihood."""
        joint = self.model.nodes[:, None] * (self._a @ ones)
        joint += self._log_all_wrong
        if answered is not None:
            joint += self._log_wrong.T @ (answered - 1)
        peak = joint.max(axis=0)
        joint -= peak
        np.exp(np.maximum(joint, _LOG_FLOOR, out=joint), out=joint)
        total = joint.sum(axis=0)
        joint *= 1 / total
        return joint, np.log(total) + peak + self._d @ ones

    @staticmethod
    def _expect(f: Floats, node_weights: Floats, answered: Floats | None) -> Floats:
        sums = f @ node_weights
        if answered is not None:
            halves = sums.reshape(2, *answered.shape)
            halves *= answered
        return sums


def _add_skipped(skipped: Floats, answered: Floats, weighted: Floats) -> None:
    by_pattern, weighted_by_pattern = answered.T.copy(), weighted.T.copy()
    for item, gaps in enumerate(answered == 0):
        if len(who := np.flatnonzero(gaps)):
            skipped[item] += by_pattern[who].T @ weighted_by_pattern[who]


@cache
def _quadrature(n_quad: int) -> tuple[Floats, Floats]:
    """Gauss–Hermite nodes for the ability, and the logarithms of their weights."""
    nodes, weights = roots_hermitenorm(n_quad)
    near = np.abs(nodes) < _REACH
    return nodes[near], np.log(weights[near] / weights.sum())


def nodes_for(items: Items) -> int:
    """The default number of nodes for these items."""
    needed = np.clip(_nodes_at(_FINE, items), _FEWEST_NODES, _MOST_NODES)
    return int(np.ceil((needed - 1) / 10)) * 10 + 1


def too_few_nodes(n_quad: int, items: Items) -> Iterator[str]:
    """A note, if one is due."""
    if n_quad < _nodes_at(_COARSE, items):
        remedy = " Leave n_quad (--n-quad) out to get enough." if n_quad < _MOST_NODES else ""
        yield (
            f"{n_quad:,} quadrature nodes are too few for a test this informative, so the slopes "
            f"may be biased and the intervals may miss.{remedy}"
        )


def _nodes_at(spacing: float, items: Items) -> float:
    """Near zero, n nodes lie π/√n apart. A posterior much narrower than that falls between them,
    and the slopes come out too flat.
    """
    p = probabilities(items, np.linspace(-BOUND, BOUND, 241))
    precision = 1 + (items.a**2 @ (p * (1 - p))).max()
    return float(precision * (np.pi / spacing) ** 2)


_thread_pools = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The products here are too small to share out, and one thread always rounds alike."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield
