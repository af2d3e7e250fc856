"""Topics as distributions over words: the live model, or a past slice."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from topictide.analysis.credible import credible_intervals
from topictide.analysis.leaders import leaders
from topictide.analysis.likes import Blocks, Likes, RowsOnDemand, in_pieces, likes_of, some_rows
from topictide.arrays import Array, Doubles, Floats, Longs
from topictide.model import kernels
from topictide.model.kernels import Rows
from topictide.model.methods.base import Method
from topictide.model.regularizers import Shape, thin_topics
from topictide.model.rows import known_rows, known_tokens, span, weighted
from topictide.model.shaping import Shaping
from topictide.sparse_rows import SparseRows
from topictide.text.counts import Counts
from topictide.text.modalities import TEXT, Modalities, plain_words
from topictide.text.words import WordList, WordTable

_CELLS_MADE_AT_ONCE = 1 << 23  # for inference, where rows are made on demand
_LEADERS = 80  # for each topic, or a power of two times as many: enough for a label and phrases


@dataclass(frozen=True)
class Mixtures:
    topic_ids: Longs  # ascending
    weights: Floats  # documents x topics; zeros where no token is known
    known_tokens: Longs
    unknown_tokens: Longs
    lows: Floats | None = None  # like `weights`: the ends of 95% credible intervals, if asked for
    highs: Floats | None = None


@dataclass(frozen=True, eq=False)
class TopicSet:
    table: WordTable
    topic_ids: Longs  # by column
    likes: Likes  # words x padded topics; each modality's rows sum to 1
    blocks: Blocks
    alpha: Doubles
    beta: float
    shaping: Shaping
    method: Method

    @classmethod
    def of(
        cls,
        table: WordTable,
        topic_ids: Longs,
        counts: Floats | SparseRows,
        blocks: Blocks,
        alpha: Doubles,
        beta: float,
        shaping: Shaping | None = None,
        method: Method | None = None,
    ) -> Self:
        """From counts, which it takes over."""
        shaping = shaping or Shaping(np.zeros(len(topic_ids), np.bool_))
        likes = likes_of(counts, blocks, beta, shaping.for_kernels(table, blocks.modalities))
        method = method or Method(len(topic_ids), None, None)
        return cls(table, topic_ids, likes, blocks, alpha, beta, shaping, method)

    @property
    def modalities(self) -> Modalities:
        return self.blocks.modalities

    @cached_property
    def totals(self) -> Doubles:
        """The tokens of text that each topic rests on."""
        return np.asarray(self.blocks.totals[0] / self.modalities.weights[0])

    @property
    def words(self) -> int:
        """Of the text, in the whole vocabulary, of which `table` may hold a part."""
        return int(self.blocks.sizes[0])

    def named(self, modality: str) -> str:
        """For "", the text or, where every document came in other languages, the largest."""
        if modality or self.words:
            return self.modalities.names[self.modalities.kind(modality or TEXT)]
        return self.modalities.names[int((self.blocks.sizes * self.modalities.are_words).argmax())]

    def only(self, modality: str = "") -> "TopicSet":
        """One modality as a set of its own, with its values as plain words."""
        kind = self.modalities.kind(self.named(modality))
        if len(self.modalities.names) == 1:
            return self
        if kind not in self._views:
            rows, blocks = np.flatnonzero(self.blocks.kinds == kind), self.blocks
            table = WordTable(WordList.of(plain_words(self.table.words.take(rows))))
            totals = blocks.totals[kind] / self.modalities.weights[kind]
            its_blocks = Blocks.plain(len(rows), totals, int(blocks.sizes[kind]))
            self._views[kind] = replace(
                self, table=table, likes=some_rows(self.likes, rows), blocks=its_blocks
            )
        return self._views[kind]

    @cached_property
    def _views(self) -> dict[int, "TopicSet"]:
        return {}

    @cached_property
    def columns(self) -> dict[int, int]:
        """By topic id, ascending."""
        return {int(self.topic_ids[column]): int(column) for column in self._by_id}

    @cached_property
    def _by_id(self) -> Longs:
        return np.argsort(self.topic_ids)

    @cached_property
    def _ascending_ids(self) -> Longs:
        return self.topic_ids[self._by_id]

    @cached_property
    def _padded_alpha(self) -> Floats:
        return np.pad(self.alpha, (0, self.likes.shape[1] - len(self.alpha))).astype(np.float32)

    @cached_property
    def _shape(self) -> Shape | None:
        """Of all that shapes the topics, only this acts on a document's mixture."""
        if "sparse-topics" not in self.shaping.strengths:
            return None
        return self.shaping.for_kernels(self.table, self.modalities)

    def weights(self, documents: Rows, thin: bool = False) -> Floats:
        """Each document's posterior mean mixture, by padded column.

        With `thin`, the topics that `sparse-topics` cuts have no weight, not even the prior's.
        """
        documents = weighted(documents, self.blocks.kinds, self.modalities)
        totals = np.zeros((len(documents.indptr) - 1, self.likes.shape[1]), np.float32)
        method, alpha = self.method, self._padded_alpha
        limits = method.most_sweeps, method.tolerance
        for which, some, likes in self._with_likes(documents):
            kernels.infer(method.step(), some, likes, alpha, *limits, totals[which], self._shape)
        weights = method.weights(totals, alpha)
        if thin and self._shape:
            for row in weights:
                thin_topics(row, self._shape.sparse_topics, self._shape.background)
            weights /= weights.sum(axis=1, keepdims=True)
        return weights

    def _with_likes(self, documents: Rows) -> Iterator[tuple[slice, Rows, Floats]]:
        """Runs of the documents, each with a matrix that its rows point into."""
        if not isinstance(self.likes, RowsOnDemand):
            yield slice(None), documents, self.likes
            return
        runs = documents.indptr[:-1] * self.likes.shape[1] // _CELLS_MADE_AT_ONCE
        starts = np.flatnonzero(np.diff(runs, prepend=-1)).tolist()
        for first, last in pairwise([*starts, len(runs)]):
            some = span(documents, first, last)
            rows, places = np.unique(some.rows, return_inverse=True)
            yield slice(first, last), some._replace(rows=places.astype(np.int32)), self.likes[rows]

    def chances(self, mixtures: Array) -> Array:
        """Each word's probability under a mixture by column, or under topics x mixtures."""
        found = [piece[:, : len(mixtures)] @ mixtures for piece in in_pieces(self.likes)]
        return np.concatenate(found) if found else mixtures[:0]

    def mixtures(self, counts: Counts, intervals: bool = False) -> Mixtures:
        """With `intervals`, also each weight's 95% credible interval, as `lows` and `highs`."""
        counts = self.modalities.resolved(counts)
        row_of = self.table.find(counts.words)
        documents = known_rows(counts, row_of, for_learning=False)
        weights = self.weights(documents, thin=True)
        ends = self._intervals(documents, weights[:, : len(self.topic_ids)]) if intervals else ()
        by_id = [each.take(self._by_id, axis=1) for each in (weights, *ends)]
        tokens = known_tokens(counts.indptr, counts.indices, counts.values, row_of)
        known, unknown = tokens[0], tokens[1]  # unpacking an array is slower
        if 0 in known.tolist():
            for each in by_id:
                each[known == 0] = 0
        return Mixtures(self._ascending_ids, by_id[0], known, unknown, *by_id[1:])

    def _intervals(self, documents: Rows, weights: Floats) -> tuple[Floats, Floats]:
        # A modality's weight makes a token count for more, but is no further evidence.
        prior_tokens = self.method.prior_tokens(self.alpha)
        return credible_intervals(documents, self.likes, weights, prior_tokens)

    def top_rows(self, column: int, most: int) -> Longs:
        """The topic's most probable words of text, but for those that only the prior gives it."""
        enough = [size for size in list(self._leaders) if size >= most]
        size = enough[0] if enough else _LEADERS * 2 ** (most // _LEADERS).bit_length()
        if not enough:
            floors = 1.01 * self.beta / (self.totals + self.beta * max(1, self.words))
            self._leaders[size] = leaders(self.likes, self.blocks.kinds == 0, floors, size)
        rows = self._leaders[size][column, :most]
        return rows[rows >= 0]

    @cached_property
    def _leaders(self) -> dict[int, Longs]:
        """By their number. One pass finds them for all topics."""
        return {}
