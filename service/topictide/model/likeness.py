"""How alike topics are, to each other and to a story: cosines, with rare words weighing more."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from topictide.arrays import Array, Floats, Longs
from topictide.compiled import inlined, kernel
from topictide.model.kernels import aligned
from topictide.model.lane_moves import append
from topictide.model.lanes import LANES, load, multiply_add, prefetch, splat, store
from topictide.model.ledger import Ledger

_HEAVY = np.float32(0.01)  # of a topic's length: lighter words add next to nothing to a cosine
_ROWS_AHEAD = 4

Terms = tuple[Floats, float, Floats, float]  # two matrices, each with its weight


class Likeness:
    """Over some frequent words, ascending. With many topics it is dear, so stories share one."""

    def __init__(
        self,
        terms: list[tuple[Ledger, float]],
        topics: int,
        rows: Longs,
        rarity: Callable[[Longs], Floats],
    ) -> None:
        """`terms` has one or two ledgers."""
        self._terms, self._topics, self._rows, self._rarity = terms, topics, rows, rarity
        self._weights = rarity(rows)
        self._squares = _sums(self._stored, rows, self._weights, self._weights)[1, :topics]

    @property
    def _stored(self) -> Terms:
        (first, weight), (second, other_weight) = [*self._terms, (self._terms[0][0], 0.0)][:2]
        return first.stored, first.scale * weight, second.stored, second.scale * other_weight

    def to_profile(self, rows: Longs, counts: Floats) -> Floats:
        """Each topic's cosine with some words' counts."""
        rarity = self._rarity(rows)
        others = np.append(self._rows, -1)[self._rows.searchsorted(rows)] != rows
        sums = _sums(self._stored, rows, rarity * unit(counts * rarity), rarity * others)
        products, squares = sums[:, : self._topics]
        return np.asarray(products / (np.sqrt(self._squares + squares) + 1e-20))

    @cached_property
    def between_topics(self) -> Array:
        """Topics x topics, with 0 for a topic and itself."""
        scales = np.zeros(self._terms[0][0].stored.shape[1], np.float32)
        np.divide(1, np.sqrt(self._squares), scales[: self._topics], where=self._squares > 0)
        cosines = _cosines(self._stored, self._rows, self._weights, scales)
        cosines = np.triu(cosines[: self._topics, : self._topics], 1)
        return cosines + cosines.T

    def renew(self, columns: list[int]) -> None:
        """These topics' counts have changed. They are no twins of any other, for now."""
        for column in columns:
            counts = sum(each.topic(column, self._rows) * weight for each, weight in self._terms)
            self._squares[column] = np.square(counts * self._weights).sum()
            self.between_topics[column] = self.between_topics[:, column] = 0


def unit(vector: Array) -> Floats:
    return np.asarray(vector / (np.sqrt(np.square(vector).sum()) + 1e-20), np.float32)


@inlined
def _counts(terms: Terms, rows: Longs, place: int, k: int) -> Array:
    first, weight, second, other_weight = terms
    at = rows[place] * first.shape[1] + k
    ahead = rows[min(place + _ROWS_AHEAD, len(rows) - 1)] * first.shape[1] + k
    prefetch(first, ahead)
    prefetch(second, ahead)
    counts: Array = multiply_add(
        load(first, at), splat(weight), load(second, at) * splat(other_weight)
    )
    return counts


@kernel
def _sums(terms: Terms, rows: Longs, factors: Floats, weights: Floats) -> Floats:
    """By topic: the sum of counts x factors, and that of the squares of counts x weights."""
    width = terms[0].shape[1]
    sums = np.zeros((2, width), np.float32)
    for place in range(len(rows)):
        factor, weight = splat(factors[place]), splat(weights[place])
        for k in range(0, width, LANES):
            counts = _counts(terms, rows, place, k)
            store(sums, k, multiply_add(counts, factor, load(sums, k)))
            counts = counts * weight
            store(sums, width + k, multiply_add(counts, counts, load(sums, width + k)))
    return sums


@kernel
def _cosines(terms: Terms, rows: Longs, weights: Floats, scales: Floats) -> Floats:
    """Right of the diagonal: each topic with the later ones, but for words that are light."""
    width = len(scales)
    cosines, every = np.zeros((width, width), np.float32), np.arange(width).astype(np.int32)
    vector, heavy = aligned(width), np.empty(width + LANES, np.int32)
    for place in range(len(rows)):
        size = 0
        for k in range(0, width, LANES):
            some = _counts(terms, rows, place, k) * splat(weights[place]) * load(scales, k)
            store(vector, k, some)
            size = append(heavy, size, load(every, k), some - splat(_HEAVY))
        for i in range(size - 1):
            column = np.uint32(heavy[i])
            if size * LANES < width:
                for other in heavy[i + 1 : size]:
                    cosines[column, np.uint32(other)] += vector[column] * vector[np.uint32(other)]
                continue
            for k in range(column // LANES * LANES, width, LANES):  # then whole vectors cost less
                at = column * width + k
                store(
                    cosines,
                    at,
                    multiply_add(load(vector, k), splat(vector[column]), load(cosines, at)),
                )
    return cosines
