"""From a model's counts to each topic's probabilities of words: all at once, or as asked for."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from topictide.arrays import Array, Bytes, Doubles, Floats, Longs
from topictide.model.ledger import sums_by_kind
from topictide.model.regularizers import Shape, regularize
from topictide.sparse_rows import SparseRows, pieces
from topictide.text.modalities import Modalities
from topictide.text.words import WordTable


@dataclass(frozen=True)
class Blocks:
    """How a table's rows fall into modalities. Totals and sizes are of the whole vocabulary."""

    modalities: Modalities
    kinds: Bytes  # by row
    totals: Doubles  # kinds x topics, weighted as the counts are
    sizes: Longs  # by kind

    @classmethod
    def of(cls, modalities: Modalities, table: WordTable, counts: Floats, topics: int) -> Self:
        kinds, number = modalities.kinds(table.words), len(modalities.names)
        totals = sums_by_kind(counts, kinds, number)[:, :topics]
        return cls(modalities, kinds, totals, np.bincount(kinds, minlength=number))

    @classmethod
    def plain(cls, rows: int, totals: Doubles, words: int) -> Self:
        return cls(Modalities({}), np.zeros(rows, np.uint8), totals[None], np.array([words]))


@dataclass(frozen=True)
class RowsOnDemand:
    """A matrix too large to hold, whose rows are worked out when they are indexed."""

    make: Callable[[Array], Floats]
    shape: tuple[int, int]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Array | slice) -> Floats:
        return self.make(np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows)


Likes = Floats | RowsOnDemand


def in_pieces(likes: Likes) -> Iterator[Floats]:
    return (likes[rows] for rows in pieces(*likes.shape))


def some_rows(likes: Likes, rows: Longs) -> Likes:
    if isinstance(likes, RowsOnDemand):
        return RowsOnDemand(lambda some: likes[rows[some]], (len(rows), likes.shape[1]))
    return likes[rows]


def likes_of(
    counts: Floats | SparseRows, blocks: Blocks, beta: float, shape: Shape | None
) -> Likes:
    """Each modality's probabilities, with 0 for the padding. Dense counts are changed in place."""
    recipe, every = _Recipe(blocks, beta, shape, counts.shape[1]), np.arange(len(counts))
    if isinstance(counts, SparseRows):
        parts = (every[some] for some in pieces(*counts.shape))
        finish = recipe.finisher((recipe.shaped(counts[rows], rows), rows) for rows in parts)
        return RowsOnDemand(
            lambda rows: finish(recipe.shaped(counts[rows], rows), rows), counts.shape
        )
    return recipe.finisher([(recipe.shaped(counts, every), every)])(counts, every)


class _Recipe:
    """Two steps, each on the counts of any rows, and in place."""

    def __init__(self, blocks: Blocks, beta: float, shape: Shape | None, width: int) -> None:
        self._blocks, self._beta, self._shape, self._width = blocks, beta, shape, width
        tokens = blocks.totals + 1
        self._sizes = self._padded(tokens / tokens.sum(axis=1, keepdims=True))

    def _padded(self, by_topic: Doubles) -> Floats:
        values = np.zeros((len(by_topic), self._width), np.float32)
        values[:, : by_topic.shape[1]] = by_topic
        return values

    def shaped(self, counts: Floats, rows: Array) -> Floats:
        shape, blocks, sizes = self._shape, self._blocks, self._sizes
        if shape is None:
            return counts
        tokens, kinds = blocks.totals.sum(axis=1) + 1, blocks.kinds
        regularize(shape, counts.ravel(), rows.astype(np.int32), kinds, sizes, tokens, blocks.sizes)
        if shape.sparse_words:  # zeros stay zeros, but every word needs some topic
            unplaced = np.flatnonzero(~counts.any(axis=1))
            counts[unplaced] = self._beta * sizes[kinds[rows[unplaced]]]
        return counts

    def finisher(self, shaped: Iterable[tuple[Floats, Array]]) -> Callable[[Floats, Array], Floats]:
        """The step that adds the prior and divides. `shaped` gives all rows, if they are needed."""
        shape, blocks = self._shape, self._blocks
        totals, kinds = blocks.totals, blocks.kinds
        weights = blocks.modalities.weights.astype(np.float64)[:, None]
        betas = np.full(totals.shape, self._beta) * weights
        if shape is not None and shape.sparse_words:
            betas[shape.are_words] = 0
        # A correction moves little between topics, so for a few words the old totals will do.
        if shape is not None and len(kinds) == blocks.sizes.sum():
            sums = (sums_by_kind(counts, kinds[rows], len(betas)) for counts, rows in shaped)
            totals = sum(sums, np.zeros(self._sizes.shape))[:, : betas.shape[1]]
            # A topic that has lost all of its words falls back on the prior.
            betas[(totals == 0) & (betas == 0)] = self._beta
        wholes = np.maximum(totals + betas * np.maximum(blocks.sizes, 1)[:, None], 1e-9)
        prior, inverse = self._padded(betas), self._padded(1 / wholes)

        def finish(counts: Floats, rows: Array) -> Floats:
            by_row = kinds[rows] if len(prior) > 1 else 0
            counts += prior[by_row]
            counts *= inverse[by_row]
            return counts

        return finish
