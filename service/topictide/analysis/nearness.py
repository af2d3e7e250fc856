"""Words and values as points in the space of topics."""

import numpy as np
from scipy.sparse import csr_array

from topictide.analysis.topic_set import TopicSet
from topictide.arrays import Array, Doubles, Floats, Longs

_SMALL_TIME = 0.1  # of the mean size: a slice or day with so little text has its score halved
_TRACE = 1e-3  # less is the rounding of single precision


def chances_of(values: TopicSet, mixtures: Array) -> Floats:
    """P(value | mixture), as mixtures x values. A mixture has its topics by ascending id."""
    by_column = np.zeros((len(mixtures), values.likes.shape[1]), np.float32)
    by_column[:, list(values.columns.values())] = mixtures
    return values.chances(by_column.T).T


def largest(scores: Array, most: int) -> Longs:
    """The places of the largest scores along the last axis, the largest first."""
    if most >= scores.shape[-1]:
        return np.argsort(-scores, kind="stable")
    places = np.sort(np.argpartition(-scores, most - 1)[..., :most])
    order = np.argsort(-np.take_along_axis(scores, places, -1), kind="stable")
    return np.take_along_axis(places, order, -1)


def counts_of(values: TopicSet, rows: Longs) -> Doubles:
    """How often each topic has used these values, without the prior: rows x topics by id."""
    columns = list(values.columns.values())
    trials = values.totals[columns] + values.beta * values.words
    counts = values.likes[rows][:, columns] * trials - values.beta
    return np.where(counts > _TRACE * values.beta, counts, 0)


def affinities(values: TopicSet, mixture: Doubles, usual: Doubles) -> Doubles:
    """How well each value goes with a mixture, as a part of how well the best one does.

    The lift of a value's probability over its usual one would alone bring up rare noise, and the
    probability alone what is frequent everywhere. This is √probability × log lift.
    """
    chances, baseline = chances_of(values, np.array([mixture, usual])).astype(np.float64) + 1e-30
    scores = np.sqrt(chances) * np.maximum(np.log(chances / baseline) - _TRACE, 0)
    return np.asarray(scores / max(scores.max(initial=0), 1e-30))


def distinctive(shares: Doubles, usual: Doubles) -> Doubles:
    """A slice's shares, each weighted by its squared lift: its news outweighs its routine."""
    return np.asarray(shares * np.square(shares / np.maximum(usual, 1e-12)))


def nearness_of_times(sums: "csr_array[np.float64]", mixture: Doubles) -> Doubles:
    """1 - the squared Hellinger distance to what is distinctive of each row of times x topics."""
    sizes: Doubles = sums.sum(axis=1)
    entries = sums.tocoo()
    weights = distinctive(entries.data, sums.sum(axis=0)[entries.col])
    weights /= np.maximum(np.bincount(entries.row, weights)[entries.row], 1e-300)
    overlaps = np.bincount(entries.row, np.sqrt(weights * mixture[entries.col]), len(sizes))
    small = _SMALL_TIME * sizes.sum() / max(1, len(sizes))
    return np.asarray(overlaps * sizes / (sizes + small + 1e-9))
