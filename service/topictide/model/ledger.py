"""A matrix of counts that fades as a whole, at the cost of one multiplication."""

import contextlib
import mmap

import numpy as np

from topictide.arrays import Array, Doubles, Floats, Longs, Saved

_SMALLEST_SCALE = 1e-12
_NEGLIGIBLE = 1e-12


def blank(rows: int, width: int) -> Floats:
    """Zeros that start on a cache line and take no memory until they are written."""
    pages = mmap.mmap(-1, max(1, 4 * rows * width), flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        with contextlib.suppress(OSError):  # a hint, which some kernels do not take
            pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, np.float32, rows * width).reshape(rows, width)


class Ledger:
    """Word-topic counts, equal to `stored * scale`. Only rows marked as `used` are not zero."""

    def __init__(self, words: int, width: int) -> None:
        self.stored = blank(words, width)
        self.stored_totals: Doubles = np.zeros(width)
        self.used = np.zeros(words, np.bool_)
        self.scale = 1.0

    @property
    def totals(self) -> Doubles:
        return self.stored_totals * self.scale

    def used_rows(self) -> Longs:
        return np.flatnonzero(self.used)

    def add(self, rows: Array, counts: Floats, topics: int | slice = slice(None)) -> None:
        """Add counts to distinct rows."""
        self.stored[rows, topics] += counts * np.float32(1 / self.scale)
        self.stored_totals[topics] += counts.sum(axis=0, dtype=np.float64) / self.scale
        self.used[rows] = True

    def fade(self, factor: float) -> None:
        self.scale *= factor
        self.rescale_if_small()

    def rescale_if_small(self) -> None:
        if self.scale >= _SMALLEST_SCALE:
            return
        rows = self.used_rows()
        counts = self.stored[rows] * np.float32(self.scale)
        counts[counts < _NEGLIGIBLE] = 0  # before they turn denormal, which is slow
        self.stored[rows] = counts
        self.stored_totals *= self.scale
        self.scale = 1.0

    def drain(self) -> tuple[Longs, Floats]:
        """Empty the ledger, and return its used rows as they were stored."""
        rows = self.used_rows()
        counts = self.stored[rows]
        self.stored[rows], self.used[rows] = 0, False
        self.stored_totals[:], self.scale = 0, 1.0
        return rows, counts

    def clear_words(self, rows: Array) -> None:
        lost = self.stored[rows].sum(axis=0, dtype=np.float64)
        self.stored_totals = np.maximum(self.stored_totals - lost, 0)
        self.stored[rows] = 0

    def clear_topic(self, column: int, heir: int | None = None) -> None:
        rows = self.used_rows()
        if heir is not None:
            self.stored[rows, heir] += self.stored[rows, column]
            self.stored_totals[heir] += self.stored_totals[column]
        self.stored[rows, column] = self.stored_totals[column] = 0

    def scale_topic(self, column: int, factor: float) -> None:
        self.stored[self.used_rows(), column] *= np.float32(factor)
        self.stored_totals[column] *= factor

    def keep(self, rows: Longs) -> None:
        """Drop all other rows, and move these to the front."""
        places = np.flatnonzero(self.used[rows])
        counts, scale = self.stored[rows[places]], self.scale
        self.stored = blank(*self.stored.shape)
        self.used[:], self.stored_totals[:], self.scale = False, 0, 1.0
        self.add(places, counts)
        self.scale = scale

    def save(self) -> Saved:
        rows = self.used_rows()
        whole = len(rows) == 0 or rows[-1] == len(rows) - 1
        counts = self.stored[: len(rows)] if whole else self.stored[rows]
        return {"rows": rows, "counts": counts, "totals": self.stored_totals, "scale": self.scale}

    def load(self, saved: Saved) -> None:
        """Take up saved counts, which may have fewer topics."""
        width = len(saved["totals"])
        self.stored[saved["rows"], :width] = saved["counts"]
        self.used[saved["rows"]] = True
        self.stored_totals[:width], self.scale = saved["totals"], float(saved["scale"])
