"""Topics as distributions over words: the live model, or a past slice."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from topictide.arrays import Doubles, Floats, Longs
from topictide.model import kernels
from topictide.model.kernels import Rows
from topictide.model.rows import known_rows, tokens_before
from topictide.text.counts import Counts
from topictide.text.words import WordTable

_MOST_SWEEPS, _TOLERANCE = 30, 0.002  # the share of a document's tokens that a sweep still moves
_LABEL_WORDS, _LABEL_CANDIDATES = 3, 20
_LIFT_WEIGHT = 0.4  # Sievert and Shirley's relevance, at their lambda of 0.6


@dataclass(frozen=True)
class Mixtures:
    topic_ids: Longs  # ascending
    weights: Floats  # documents x topics; zeros where no token is known
    known_tokens: Longs
    unknown_tokens: Longs


def smoothed(counts: Floats, totals: Doubles, beta: float, words: int) -> Floats:
    """Turn counts, in place, into probabilities; padding beyond `totals` becomes 0."""
    inverse = np.zeros(counts.shape[1], np.float32)
    inverse[: len(totals)] = 1 / (totals + beta * words)
    counts += np.float32(beta)
    counts *= inverse
    return counts


@dataclass(frozen=True, eq=False)
class TopicSet:
    table: WordTable
    topic_ids: Longs  # by column
    likes: Floats  # words x padded topics
    totals: Doubles  # the tokens that each topic rests on
    alpha: Doubles
    beta: float
    words: int  # in the whole vocabulary, of which `table` may hold a part

    @cached_property
    def columns(self) -> dict[int, int]:
        """By topic id, ascending."""
        return {int(self.topic_ids[column]): int(column) for column in self._by_id}

    @cached_property
    def _by_id(self) -> Longs:
        return np.argsort(self.topic_ids)

    @cached_property
    def _padded_alpha(self) -> Floats:
        return np.pad(self.alpha, (0, self.likes.shape[1] - len(self.alpha))).astype(np.float32)

    def weights(self, documents: Rows) -> Floats:
        """Each document's posterior mean mixture, by padded column."""
        totals = np.zeros((len(documents.indptr) - 1, self.likes.shape[1]), np.float32)
        kernels.infer(documents, self.likes, self._padded_alpha, _MOST_SWEEPS, _TOLERANCE, totals)
        totals += self._padded_alpha
        totals /= totals.sum(axis=1, keepdims=True)
        return totals

    def mixtures(self, counts: Counts) -> Mixtures:
        row_of = self.table.find(counts.words)
        weights = self.weights(known_rows(counts, row_of, for_learning=False))[:, self._by_id]
        unknown_values = counts.values * (row_of < 0)[counts.indices]
        every, unknown = (
            np.diff(tokens_before(counts.indptr, values)).astype(np.int64)
            for values in (counts.values, unknown_values)
        )
        weights[every == unknown] = 0
        return Mixtures(self.topic_ids[self._by_id], weights, every - unknown, unknown)

    def top_rows(self, column: int, most: int) -> Longs:
        """The topic's most probable words, leaving out those that only the prior gives it."""
        likes = np.ascontiguousarray(self.likes[:, column])
        floor = 1.01 * self.beta / (self.totals[column] + self.beta * self.words)
        rows = np.flatnonzero(likes > floor)
        if len(rows) > most:
            rows = rows[likes[rows] >= np.partition(likes[rows], -most)[-most]]
        return rows[np.argsort(-likes[rows], kind="stable")[:most]]

    def summary(self, column: int, most: int) -> tuple[Longs, str]:
        """The topic's most probable words, and a label from those that set it apart."""
        rows = self.top_rows(column, max(most, _LABEL_CANDIDATES))
        likes = self.likes[rows[:_LABEL_CANDIDATES], : len(self.totals)].astype(np.float64)
        relevance = np.log(likes[:, column]) - _LIFT_WEIGHT * np.log(likes @ (self.totals + 1e-9))
        best = rows[np.argsort(-relevance, kind="stable")[:_LABEL_WORDS]]
        return rows[:most], ", ".join(self.table.words.take(best).strings())
