"""What learning finds of each document."""

from typing import NamedTuple, Self

import numpy as np

from topictide.arrays import Floats, Ints
from topictide.model.lanes import padded


class TokenMixtures(NamedTuple):
    """Tokens per topic: document d has `tokens[d, i]` in column `columns[d, i]`.

    A column may be one of the padding, with no tokens.
    """

    columns: Ints
    tokens: Floats

    @classmethod
    def of(cls, totals: Floats) -> Self:
        """From a matrix with every column, which is not copied."""
        columns = np.arange(totals.shape[1], dtype=np.int32)
        return cls(np.broadcast_to(columns, totals.shape), totals)

    def tail(self, documents: int) -> "TokenMixtures":
        return TokenMixtures(self.columns[-documents:], self.tokens[-documents:])

    def last(self, documents: int, topics: int) -> Floats:
        """The last so many documents, with a column for each topic."""
        columns, tokens = self.tail(documents)
        totals = np.zeros((len(tokens), padded(topics)), np.float32)
        totals[np.arange(len(tokens))[:, None], columns] = tokens
        return totals[:, :topics]

    def fullest_of(self, column: int) -> int:
        """The document that has the most tokens in a column."""
        return int((self.tokens * (self.columns == column)).max(axis=1).argmax())
