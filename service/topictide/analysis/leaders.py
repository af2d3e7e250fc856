"""Every topic's likeliest words, in one pass over the matrix."""

import numpy as np

from topictide.analysis.likes import Likes
from topictide.arrays import Bools, Doubles, Floats, Longs
from topictide.compiled import kernel
from topictide.sparse_rows import pieces


def leaders(likes: Likes, eligible: Bools, floors: Doubles, most: int) -> Longs:
    """Columns x places: rows above each column's floor, then -1. Of equals, the first leads."""
    rows = np.full((len(floors), most), -1, np.int64)
    bars = floors.astype(np.float32)
    values = np.repeat(bars[:, None], most, axis=1)
    for some in pieces(*likes.shape):
        _admit(likes[some], eligible[some], some.start, bars, values, rows)
    return np.take_along_axis(rows, np.lexsort((rows, -values)), axis=1)


@kernel
def _admit(
    likes: Floats, eligible: Bools, first: int, bars: Floats, values: Floats, rows: Longs
) -> None:
    """Each column's `values` are a heap with the one to leave next on top, and that is its bar."""
    most = values.shape[1]
    for place in range(len(likes)):
        cells, passing = likes[place], np.int32(0)
        for k in range(len(bars)):
            passing += np.int32(cells[k] > bars[k])
        for k in range(len(bars) if passing and eligible[place] else 0):
            if cells[k] <= bars[k]:
                continue
            at, child = 0, 1
            while child < most:
                if child + 1 < most:
                    left, right = values[k, child], values[k, child + 1]
                    child += (right < left) | (
                        (right == left) & (rows[k, child + 1] > rows[k, child])
                    )
                if values[k, child] >= cells[k]:
                    break
                values[k, at], rows[k, at] = values[k, child], rows[k, child]
                at, child = child, 2 * child + 1
            values[k, at], rows[k, at] = cells[k], first + place
            bars[k] = values[k, 0]
