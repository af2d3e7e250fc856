"""A Markov chain over the topics of some documents' tokens, whose limit is LDA's posterior."""

import hashlib
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from topictide.arrays import Array, Bytes, Doubles, Floats, Ints, Longs, Saved
from topictide.compiled import kernel
from topictide.model.kernels import Rows
from topictide.model.lane_math import draw
from topictide.model.lanes import LANES, load, multiply_add, prefetch, splat, store
from topictide.model.methods.chance import gamma, random_bits

_TOKENS_AHEAD = 6
_UNASSIGNED = -1


class Tokens:
    """A batch of documents, token by token. Counts that are not whole are rounded in turn."""

    def __init__(self, documents: Rows) -> None:
        ends = np.append(0, np.rint(np.cumsum(documents.counts, dtype=np.float64))).astype(np.int64)
        self.indptr: Longs = ends[documents.indptr]
        self.rows: Ints = np.repeat(documents.rows, np.diff(ends))
        self.key = hashlib.sha256(self.indptr.tobytes() + self.rows.tobytes()).hexdigest()[:16]


class Topics(NamedTuple):
    """Matrices are words x padded topics, and totals are kinds x topics."""

    kinds: Bytes  # by row
    prior: Floats  # each topic's Dirichlet prior
    prior_totals: Doubles  # also of the words that have no row here
    counts: Floats
    totals: Doubles
    drawn: Floats  # the topics themselves; empty while they are integrated out


class Chain:
    """Holds each token's topic. Documents come in batches, each known again by its content."""

    def __init__(self, kinds: Bytes, prior: Floats, prior_totals: Doubles, seed: int) -> None:
        counts, totals = np.zeros_like(prior), np.zeros_like(prior_totals)
        self.topics = Topics(kinds, prior, prior_totals, counts, totals, counts[:0].copy())
        self.assigned: dict[str, Array] = {}  # by batch
        self._state = np.array([seed], np.uint64)

    def sweep(self, batch: Tokens, alpha: Floats, sweeps: int) -> Floats:
        """Draw each token's topic so many times. Returns each document's tokens per topic."""
        if batch.key not in self.assigned:
            self.assigned[batch.key] = np.full(len(batch.rows), _UNASSIGNED, np.int16)
        held = np.zeros((len(batch.indptr) - 1, len(alpha)), np.float32)
        assigned = self.assigned[batch.key]
        _sweep(self.topics, batch.indptr, batch.rows, assigned, alpha, sweeps, self._state, held)
        return held

    def draw_topics(self) -> None:
        """From now on, sweeps use these topics, and draw each document's mixture too."""
        self.topics = self.topics._replace(drawn=np.zeros_like(self.topics.prior))
        _draw_topics(self.topics, self._state)

    def log_words(self) -> float:
        """The log-probability of the words, given their topics."""
        topics, used = self.topics, self.topics.counts > 0
        cells = _log_rising(topics.prior[used], topics.counts[used])
        return cells - _log_rising(topics.prior_totals, topics.totals)

    def save(self) -> Saved:
        return {"topics": self.topics._asdict(), "assigned": self.assigned, "state": self._state}

    def load(self, saved: Saved) -> None:
        self.topics = Topics(**{name: np.asarray(each) for name, each in saved["topics"].items()})
        self._state = saved["state"]
        self.assigned = saved["assigned"]


def log_topics(held: Floats, alpha: Floats) -> float:
    """The log-probability of the tokens' topics, from each document's tokens per topic."""
    documents, topics = np.nonzero(held)
    lengths = held.sum(axis=1)
    cells = _log_rising(alpha[topics], held[documents, topics])
    return cells - _log_rising(np.full_like(lengths, alpha.sum()), lengths)


def _log_rising(prior: Array, counts: Array) -> float:
    start = prior.astype(np.float64)
    return float((gammaln(start + counts) - gammaln(start)).sum())


@kernel
def _sweep(
    topics: Topics,
    indptr: Longs,
    rows: Ints,
    assigned: Array,
    alpha: Floats,
    sweeps: int,
    state: Array,
    held: Floats,
) -> None:
    """A token's topic goes as (its word's counts + prior) x `factors`, or `drawn` x `factors`."""
    kinds, prior, prior_totals, counts, totals, drawn = topics
    width, collapsed = len(alpha), len(drawn) == 0
    factors, running = np.zeros(width, np.float32), np.zeros(width, np.float32)
    source = prior if collapsed else drawn
    for d in range(len(indptr) - 1):
        for i in range(indptr[d], indptr[d + 1]):
            if assigned[i] != _UNASSIGNED:
                held[d, assigned[i]] += 1
        kind = -1  # that `factors` are for
        for _ in range(sweeps):
            for k in range(0 if collapsed else totals.shape[1]):
                factors[k] = gamma(state, float(held[d, k] + alpha[k]))
            for i in range(indptr[d], indptr[d + 1]):
                row, old = rows[i], assigned[i]
                if kinds[row] != kind:
                    kind = kinds[row]
                    for k in range(totals.shape[1] if collapsed else 0):
                        factors[k] = (held[d, k] + alpha[k]) / (
                            totals[kind, k] + prior_totals[kind, k]
                        )
                if old != _UNASSIGNED:
                    counts[row, old] -= 1
                    held[d, old] -= 1
                    totals[kind, old] -= 1
                    if collapsed:
                        size = totals[kind, old] + prior_totals[kind, old]
                        factors[old] = (held[d, old] + alpha[old]) / size
                whole, at = splat(0.0), row * width
                ahead = rows[min(i + _TOKENS_AHEAD, len(rows) - 1)] * width
                for k in range(0, width, LANES):
                    prefetch(source, ahead + k)
                    prefetch(counts, ahead + k)
                    like = load(source, at + k)
                    if collapsed:
                        like = like + load(counts, at + k)
                    whole = multiply_add(like, load(factors, k), whole)
                    store(running, k, whole)
                new = assigned[i] = draw(running, random_bits(state))
                counts[row, new] += 1
                held[d, new] += 1
                totals[kind, new] += 1
                if collapsed:
                    size = totals[kind, new] + prior_totals[kind, new]
                    factors[new] = (held[d, new] + alpha[new]) / size


@kernel
def _draw_topics(topics: Topics, state: Array) -> None:
    kinds, prior, prior_totals, counts, totals, drawn = topics
    sums, unlisted = np.zeros(prior_totals.shape), prior_totals.copy()
    for row in range(len(counts)):
        for k in range(totals.shape[1]):
            drawn[row, k] = gamma(state, float(counts[row, k] + prior[row, k]))
            sums[kinds[row], k] += drawn[row, k]
            unlisted[kinds[row], k] -= prior[row, k]
    for kind in range(len(sums)):
        for k in range(totals.shape[1]):
            rest, whole = unlisted[kind, k], prior_totals[kind, k] + totals[kind, k]
            if rest > 0:
                sums[kind, k] += gamma(state, rest)
            else:  # a seed's pull is no part of the totals, or it would crowd out other words
                sums[kind, k] *= whole / (whole - rest)
    for row in range(len(counts)):
        for k in range(totals.shape[1]):
            drawn[row, k] /= sums[kinds[row], k]
