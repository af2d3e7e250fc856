"""Gibbs sampling, collapsed or plain, of one document under topics that stand still.

This serves Infer, and a document's first reading. `chain` samples documents and topics together.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from topictide.arrays import Doubles, Floats, Ints
from topictide.compiled import helper
from topictide.model.lane_math import draw
from topictide.model.lanes import LANES, lane_sum, load, multiply_add, splat, store
from topictide.model.methods.base import Method
from topictide.model.methods.chance import gamma, random_bits, stream
from topictide.model.regularizers import Shape
from topictide.model.steps import settles

_MOST_DRAWS = 16  # for one word of a document; past that, a draw stands for several tokens
_LEAST_ALPHA, _LEAST_PRIOR_TOKENS = 0.05, 2.5  # in learning: for a topic, and for many together


class GibbsStep(NamedTuple):
    seed: int
    plain: bool
    best: bool


@helper
def _draws(count: np.float32) -> int:
    return min(math.ceil(count), _MOST_DRAWS)


@settles(GibbsStep)
def _sample(
    step: GibbsStep,
    number: int,
    likes: Floats,
    counts: Floats,
    alpha: Floats,
    sweeps: int,
    tolerance: float,
    totals: Floats,
    shares: Floats,
    norms: Floats,
    shape: Shape | None,
) -> None:
    """The shares are the mean of the later sweeps' conditionals, or the likeliest sample."""
    width, size, zero = len(alpha), len(counts), splat(0.0)
    state, assigned = stream(step.seed, number), np.empty(size * _MOST_DRAWS, np.int32)
    space = np.empty(3 * width, np.float32)
    prior, mixture, running = space[:width], space[width : 2 * width], space[2 * width :]
    for k in range(0, width, LANES):
        store(prior, k, load(alpha, k) + load(totals, k))
        store(mixture, k, load(prior, k))
        store(totals, k, zero)
    for at in range(0, size * width, LANES):
        store(shares, at, zero)
    highest = -np.inf
    for sweep in range(sweeps):
        collapsed = not step.plain or sweep == 0
        averaging = not step.best and sweep >= sweeps // 3
        if not collapsed:
            for k in range(width):
                mixture[k] = gamma(state, float(max(totals[k], np.float32(0)) + prior[k]))
        token = 0
        for i in range(size):
            draws, row = _draws(counts[i]), i * width
            weight = counts[i] / np.float32(draws)
            for _ in range(draws):
                if sweep:
                    old = assigned[token]
                    totals[old] -= weight
                    if collapsed:
                        mixture[old] = max(totals[old], np.float32(0)) + prior[old]
                whole = zero
                for k in range(0, width, LANES):
                    whole = multiply_add(load(likes, row + k), load(mixture, k), whole)
                    store(running, k, whole)
                if averaging:
                    norm = splat(np.float32(1) / lane_sum(whole))
                    for k in range(0, width, LANES):
                        share = load(likes, row + k) * load(mixture, k)
                        store(shares, row + k, multiply_add(share, norm, load(shares, row + k)))
                new = assigned[token] = draw(running, random_bits(state))
                totals[new] += weight
                if collapsed:
                    mixture[new] = totals[new] + prior[new]
                token += 1
        if step.best:
            highest = _keep_if_best(likes, counts, prior, assigned, totals, shares, highest)
    _sum_up(counts, 1 if step.best else sweeps - sweeps // 3, totals, shares, norms)


@helper
def _keep_if_best(
    likes: Floats,
    counts: Floats,
    prior: Floats,
    assigned: Ints,
    totals: Floats,
    shares: Floats,
    highest: float,
) -> float:
    width, joint, token = len(prior), 0.0, 0
    for k in range(width):
        if totals[k] > 1e-3:
            joint += math.lgamma(float(totals[k] + prior[k])) - math.lgamma(float(prior[k]))
    for i in range(len(counts)):
        for _ in range(_draws(counts[i])):
            joint += counts[i] / _draws(counts[i]) * math.log(likes[i * width + assigned[token]])
            token += 1
    if joint <= highest:
        return highest
    token = 0
    for i in range(len(counts)):
        for k in range(0, width, LANES):
            store(shares, i * width + k, splat(0.0))
        for _ in range(_draws(counts[i])):
            shares[i * width + assigned[token]] += 1
            token += 1
    return joint


@helper
def _sum_up(counts: Floats, samples: int, totals: Floats, shares: Floats, norms: Floats) -> None:
    width = len(totals)
    for i in range(len(counts)):
        norms[i] = 1 / (samples * max(1, _draws(counts[i])))
    for k in range(0, width, LANES):
        total = splat(0.0)
        for i in range(len(counts)):
            total = multiply_add(load(shares, i * width + k), splat(norms[i] * counts[i]), total)
        store(totals, k, total)


class Gibbs(Method):
    refuses = ("regularize", "background")  # corrected counts are no posterior's
    most_sweeps = 60
    wariness, effort = 0.3, 10
    plain = best = False

    @property
    def learning_alpha(self) -> Doubles:
        """A small alpha holds a document in the topics that it first drew, and starves others."""
        if self._given_alpha:
            return self.alpha
        least = min(_LEAST_ALPHA, _LEAST_PRIOR_TOKENS / len(self.alpha))
        return np.maximum(self.alpha, max(self.alpha.mean(), least))

    def _draws_from_alpha(self, totals: Floats) -> Doubles:
        if (totals != np.rint(totals)).any():  # an average of samples
            return super()._draws_from_alpha(totals)
        return np.asarray(
            self.alpha * (digamma(self.alpha + totals) - digamma(self.alpha)).sum(axis=0)
        )

    def step(self, seed: int | None = None) -> GibbsStep:
        # A first reading only starts the chain, and an average starts it better.
        return GibbsStep(seed or 0, self.plain, self.best and seed is None)


class PlainGibbs(Gibbs):
    """It draws the mixtures and the topics too, where `Gibbs` integrates them out."""

    plain = True
    most_sweeps = 120
