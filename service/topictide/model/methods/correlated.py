"""Blei and Lafferty's correlated topic model: a document's log weights are jointly normal."""

from typing import NamedTuple, Self

import numpy as np

from topictide.arrays import Doubles, Floats, Longs, Saved
from topictide.compiled import helper, kernel
from topictide.model.lane_math import exp
from topictide.model.lanes import LANES, lane_sum, load, multiply_add, padded, splat, store
from topictide.model.methods.base import Method
from topictide.model.methods.splitting import keep_shares, split, thin
from topictide.model.regularizers import Shape
from topictide.model.steps import settles

_FIRST_VARIANCE, _MOST_VARIANCE = 4.0, 9.0
_RIDGE = 0.02  # of each variance is the topic's alone, so the covariance always has an inverse
_SAMPLED_DOCUMENTS, _MEMORY = 256, 1000  # for each update; in sampled documents
_UPDATES = 2  # at most, for each lesson
_FIRST_CLIMBS, _CLIMBS = 2, 12  # to fit log weights to given tokens per topic
_POLISHES, _FEWEST_FOR_MEDIANS = 10, 5
_LEAST_VARIANCE = 1e-3
_SEEDED_MEAN = -2.0  # in learning, or a theme would move in while the topic waits for its seeds
_LONGEST_MOVE = np.float32(1.5)


class NormalStep(NamedTuple):
    """The prior, padded with zeros."""

    mean: Floats
    precision: Floats
    pull: Floats  # the sums of the precision's rows
    expected: Floats  # the mixture of a document without words
    topics: int


# Rows of a document's scratch space. Its log weights are normal, about `_LOGS` with `_VARIANCES`.
# `_SLOPES` is precision x (logs - mean), and `_WEIGHTS` is exp(logs + variances / 2).
_LOGS, _VARIANCES, _SLOPES, _WEIGHTS = range(4)


@helper
def _begin(prior: NormalStep, belief: Floats) -> None:
    width = len(prior.mean)
    for k in range(0, width, LANES):
        store(belief, _LOGS * width + k, load(prior.mean, k))
        store(belief, _VARIANCES * width + k, splat(0.0))
        store(belief, _SLOPES * width + k, splat(0.0))
        store(belief, _WEIGHTS * width + k, load(prior.expected, k))


@helper
def _climb(prior: NormalStep, totals: Floats, belief: Floats) -> None:
    """Raise the variational bound by one Newton step in each log weight, one after another."""
    width, precision = len(totals), prior.precision
    tokens = whole = splat(0.0)
    for k in range(0, width, LANES):
        tokens, whole = tokens + load(totals, k), whole + load(belief, _WEIGHTS * width + k)
    scale, slopes = lane_sum(tokens) / lane_sum(whole), _SLOPES * width
    all_slopes = all_pull = np.float32(0)
    for k in range(prior.topics):
        expected = scale * belief[_WEIGHTS, k]
        belief[_VARIANCES, k] = np.float32(1) / (precision[k, k] + expected)
        # From below, the curve is steeper ahead than here.
        stiffness = precision[k, k] + max(expected, np.float32(0.5) * (expected + totals[k]))
        move = (totals[k] - expected - belief[_SLOPES, k]) / stiffness
        move = min(max(move, -_LONGEST_MOVE), _LONGEST_MOVE)
        belief[_LOGS, k] += move
        for j in range(0, width, LANES):
            slope = multiply_add(
                load(precision, k * width + j), splat(move), load(belief, slopes + j)
            )
            store(belief, slopes + j, slope)
    # Moving all of them alike changes no weight, so the prior alone decides how far.
    for k in range(prior.topics):
        all_slopes += belief[_SLOPES, k]
        all_pull += prior.pull[k]
    shift = splat(-all_slopes / all_pull)
    for k in range(0, width, LANES):
        logs = load(belief, _LOGS * width + k) + shift
        store(belief, _LOGS * width + k, logs)
        store(
            belief, slopes + k, multiply_add(load(prior.pull, k), shift, load(belief, slopes + k))
        )
        logs = multiply_add(load(belief, _VARIANCES * width + k), splat(0.5), logs)
        store(belief, _WEIGHTS * width + k, exp(logs))
    for k in range(prior.topics, width):
        belief[_WEIGHTS, k] = belief[_LOGS, k] = 0


@settles(NormalStep)
def _settle(
    step: NormalStep,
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
    belief = np.empty((4, len(alpha)), np.float32)
    _begin(step, belief)
    mixture = np.empty(len(alpha), np.float32)
    for k in range(0, len(alpha), LANES):  # only a start
        store(mixture, k, load(alpha, k) + load(totals, k))
    split(likes, counts, mixture, totals, norms)
    for _ in range(_FIRST_CLIMBS):
        _climb(step, totals, belief)
    for _ in range(sweeps):
        thin(totals, shape)
        _climb(step, totals, belief)
        for k in range(0, len(alpha), LANES):
            store(mixture, k, exp(load(belief, _LOGS * len(alpha) + k)))
        if split(likes, counts, mixture, totals, norms) < tolerance:
            break
    keep_shares(likes, len(counts), mixture, shares)


@kernel
def _beliefs(prior: NormalStep, totals: Floats, beliefs: Floats) -> None:
    for d in range(len(totals)):
        _begin(prior, beliefs[d])
        for _ in range(_CLIMBS):
            _climb(prior, totals[d], beliefs[d])


@kernel
def _invert(matrix: Doubles) -> None:
    """Gauss and Jordan's, in place, of a positive definite matrix. BLAS's sums vary by threads."""
    pivots = np.empty(len(matrix))
    for p in range(len(matrix)):
        inverse, matrix[p, p] = 1 / matrix[p, p], 1
        for j in range(len(matrix)):
            pivots[j] = matrix[p, j] * inverse
        for i in range(len(matrix)):
            row = matrix[i]
            factor, row[p] = row[p], 0
            for j in range(len(row)):
                row[j] = pivots[j] if i == p else row[j] - factor * pivots[j]


def _inverse(matrix: Doubles) -> Doubles:
    _invert(inverse := np.array(matrix, order="C"))
    return inverse


def _step_of(mean: Doubles, covariance: Doubles) -> NormalStep:
    topics, variances = len(mean), covariance.diagonal()
    # A variance that all share changes no mixture, but frees the log weights to move.
    precision = _inverse(covariance + _RIDGE * np.diag(variances) + variances.mean())
    expected = np.exp(mean + variances / 2)
    parts = mean, precision, precision.sum(axis=1), expected / expected.sum()
    room = 0, padded(topics) - topics
    return NormalStep._make([*(np.pad(x, room).astype(np.float32) for x in parts), topics])


class Correlated(Method):
    """The mean and covariance are replaced, never changed, as readers' copies share them."""

    refuses = ("samples", "alpha")
    most_topics = 500  # a document costs their square, and an update of the prior their cube
    bulk_sweeps = 5
    seeded = slice(0)  # columns

    def __init__(self, topics: int, alpha: float | None, beta: float | None) -> None:
        super().__init__(topics, alpha, beta)
        self.set_normal(np.zeros(topics), _FIRST_VARIANCE * np.eye(topics))

    def set_normal(self, mean: Doubles, covariance: Doubles) -> None:
        self.mean, self.covariance = mean - mean.mean(), covariance
        self._steps: dict[bool, NormalStep] = {}  # by whether it is for learning

    @property
    def correlations(self) -> Doubles:
        """Mixtures tell only the differences of log weights, whose covariance leans negative.

        Of all that give the same differences, this takes the one in which a topic's median
        covariance with the others is 0. A few topics have no median to speak of.
        """
        covariance, topics = self.covariance.copy(), len(self.mean)
        others = ~np.eye(topics, dtype=np.bool_)
        for _ in range(_POLISHES if topics >= _FEWEST_FOR_MEDIANS else 0):
            medians = np.median(covariance[others].reshape(topics, -1), axis=1)
            covariance -= np.add.outer(medians, medians) / 2
        deviations = np.sqrt(np.maximum(covariance.diagonal(), self.covariance.diagonal() / 4))
        return np.where(others, covariance / np.outer(deviations, deviations), 1).clip(-1, 1)

    def step(self, seed: int | None = None) -> NormalStep:
        """Learning takes only the correlations, and treats all topics as of one size.

        Under the means, a large topic would win the words of a small one, which shrinks on.
        """
        if (learning := seed is not None) not in self._steps:
            mean, covariance = self.mean, self.covariance
            if learning:
                scales = np.sqrt(covariance.diagonal().mean() / covariance.diagonal())
                mean, covariance = np.zeros_like(mean), covariance * np.outer(scales, scales)
                mean[self.seeded] = _SEEDED_MEAN
            self._steps[learning] = _step_of(mean, covariance)
        return self._steps[learning]

    def _beliefs(self, totals: Floats) -> Floats:
        beliefs = np.empty((len(totals), 4, totals.shape[1]), np.float32)
        _beliefs(self.step(), totals, beliefs)
        return beliefs

    def weights(self, totals: Floats, alpha: Floats) -> Floats:
        weights = self._beliefs(totals)[:, _WEIGHTS]
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def observe_documents(self, totals: Floats) -> None:
        super().observe_documents(totals)  # alpha only tells how much the prior is worth
        totals = totals[totals.any(axis=1)][-_UPDATES * _SAMPLED_DOCUMENTS :]
        for first in range(0, len(totals), _SAMPLED_DOCUMENTS):
            self._update(totals[first : first + _SAMPLED_DOCUMENTS])

    def _update(self, totals: Floats) -> None:
        """A step of online EM."""
        topics, step = len(self.mean), self.step()
        beliefs = self._beliefs(np.pad(totals, ((0, 0), (0, len(step.mean) - topics))))
        gaps = beliefs[:, _LOGS, :topics] - self.mean
        # What is left open about each document also runs along the correlations. Taking only its
        # variances, as mean-field does, would wear them away.
        doubt = step.precision[:topics, :topics].astype(np.float64)
        np.fill_diagonal(doubt, 1 / beliefs[:, _VARIANCES, :topics].mean(axis=0))
        spread = np.einsum("dj,dk->jk", gaps, gaps) / len(gaps) + _inverse(doubt)
        rate = len(gaps) / _MEMORY
        move = rate * gaps.mean(axis=0)
        covariance = (1 - rate) * self.covariance + rate * spread - np.outer(move, move)
        covariance -= covariance.mean(axis=0)  # what all log weights share says nothing
        covariance -= covariance.mean(axis=1, keepdims=True)
        covariance += _LEAST_VARIANCE * rate * np.eye(topics)
        shrink = np.sqrt(np.minimum(1, _MOST_VARIANCE / covariance.diagonal()))
        mean = np.maximum(self.mean + move, np.median(self.mean) - 3)  # an idle topic can return
        self.set_normal(mean, (covariance + covariance.T) / 2 * np.outer(shrink, shrink))

    def _take(self, mean: Doubles, covariance: Doubles, columns: Longs) -> None:
        """Some columns of a normal. Each -1 is a typical topic that goes with no other."""
        known = columns >= 0
        taken = covariance[np.ix_(columns, columns)] * np.outer(known, known)
        taken += np.diag(~known * np.median(covariance.diagonal()))
        self.set_normal(np.where(known, mean[columns], np.median(mean)), taken)

    def reset_topic(self, column: int) -> None:
        super().reset_topic(column)
        columns = np.arange(len(self.mean))
        columns[column] = -1
        self._take(self.mean, self.covariance, columns)

    def over(self, columns: Longs) -> Self:
        frozen = super().over(columns)
        if not np.array_equal(columns, np.arange(len(self.mean))):
            frozen._take(self.mean, self.covariance, columns)
        return frozen

    def save(self) -> Saved:
        return super().save() | {"mean": self.mean, "covariance": self.covariance}

    def load(self, saved: Saved) -> None:
        super().load(saved)
        columns = np.arange(len(self.mean))
        self._take(
            saved["mean"], saved["covariance"], np.where(columns < len(saved["mean"]), columns, -1)
        )
