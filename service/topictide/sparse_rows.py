"""Matrices of counts without their zeros. A word is in few topics, so most cells are zero."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from topictide.arrays import Array, Floats, Longs
from topictide.compiled import kernel

_CELLS_AT_ONCE = 1 << 17  # these fit the cache
SAMPLED_ROWS = slice(None, None, 61)


def pieces(rows: int, width: int, cells: int = _CELLS_AT_ONCE) -> list[slice]:
    """A matrix's rows, so many cells at a time."""
    step = max(1, cells // width)
    return [slice(first, first + step) for first in range(0, rows, step)]


def is_sparse(sample: Floats) -> bool:
    """Whether leaving out the zeros saves a third of the room."""
    return bool(np.count_nonzero(sample) < 0.45 * sample.size)


@dataclass(frozen=True)
class SparseRows:
    """Row r has the `values` from `indptr[r]` to `indptr[r + 1]`. Indexing gives dense rows."""

    indptr: Longs
    columns: Array  # of 16 bits
    values: Floats
    shape: tuple[int, int]

    @classmethod
    def of(cls, parts: Iterable[Floats], shape: tuple[int, int]) -> Self:
        """From all of a matrix's rows, in parts."""
        indptr, cells, row = np.zeros(shape[0] + 1, np.int64), shape[0] * shape[1], 0
        # Room that is never written takes no memory, and is then given back without a copy.
        columns, values = np.empty(cells, np.uint16), np.empty(cells, np.float32)
        for part in parts:
            _pack(np.ascontiguousarray(part), indptr[row:], columns, values)
            row += len(part)
        for each in (columns, values):
            each.resize(indptr[-1], refcheck=False)
        return cls(indptr, columns, values, shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Array) -> Floats:
        dense = np.zeros((len(rows), self.shape[1]), np.float32)
        _unpack(self.indptr, self.columns, self.values, rows.astype(np.int64), dense)
        return dense

    def __array__(self, dtype: object = None, copy: object = None) -> Floats:
        return self[np.arange(len(self))]


@kernel
def _pack(dense: Floats, indptr: Longs, columns: Array, values: Floats) -> None:
    end = np.uint64(indptr[0])
    for row in range(len(dense)):
        cells = dense[row]
        for k in range(len(cells)):  # with no branch, which would often be guessed wrong
            columns[end], values[end] = k, cells[k]
            end += np.uint64(cells[k] != 0)
        indptr[row + 1] = end


@kernel
def _unpack(indptr: Longs, columns: Array, values: Floats, rows: Longs, dense: Floats) -> None:
    for place, row in enumerate(rows):
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            dense[place, columns[at]] = values[at]
