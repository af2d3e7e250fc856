"""A matrix of counts that fades as a whole, at the cost of one multiplication."""

import contextlib
import mmap
from collections.abc import Iterator

import numpy as np

from topictide.arrays import Array, Bools, Bytes, Doubles, Floats, Ints, Longs, Saved
from topictide.compiled import inlined, kernel
from topictide.model.lanes import LANES, load, multiply_add, prefetch, splat, store
from topictide.sparse_rows import pieces

_SMALLEST_SCALE = 1e-12
_ROWS_AHEAD, _USUAL_WORDS = 8, 20_000
_NEGLIGIBLE = np.float32(1e-12)
_LARGE, _HUGE = 1 << 19, 1 << 22  # counts
# A ledger's first counts, of the words that came first, are nearly all in use. Later ones are
# written here and there, so huge pages would fill memory with zeros.
_CROWDED = 1 << 25


def blank(rows: int, width: int, crowded: int | None = None) -> Floats:
    """Zeros that start on a cache line and take no memory until they are written.

    All of them get huge pages, which are faster, or else the first so many `crowded` ones.
    """
    pages = mmap.mmap(-1, max(1, 4 * rows * width), flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        with contextlib.suppress(OSError):  # a hint, which some kernels do not take
            pages.madvise(mmap.MADV_HUGEPAGE, 0, len(pages) if crowded is None else 4 * crowded)
    return np.frombuffer(pages, np.float32, rows * width).reshape(rows, width)


class Ledger:
    """Word-topic counts, equal to `stored * scale`. Only rows marked as `used` are not zero."""

    def __init__(self, kinds: Bytes, width: int) -> None:
        """`kinds` is the vocabulary's own array, which tells each row's modality."""
        words, self._kinds = len(kinds), kinds
        self.stored = blank(words, width, _CROWDED)
        self.stored_totals: Doubles = np.zeros((1, width))  # a row for each kind
        self._eights = np.zeros(words // 8 + 1, np.uint64)  # of `used`, to skip eight at a time
        self.used = self._eights.view(np.bool_)[:words]
        self.scale = 1.0

    @property
    def totals(self) -> Doubles:
        """Over all kinds."""
        return np.asarray(self.stored_totals.sum(axis=0) * self.scale)

    @property
    def kind_totals(self) -> Doubles:
        return self.stored_totals * self.scale

    def make_room(self, kinds: int) -> None:
        self.stored_totals = np.pad(
            self.stored_totals, [(0, kinds - len(self.stored_totals)), (0, 0)]
        )

    def _sums(self, rows: Array, counts: Floats) -> Doubles:
        return sums_by_kind(counts, self._kinds[rows], len(self.stored_totals))

    def mark_used(self, rows: Ints) -> None:
        _mark(self.used, rows)

    def used_rows(self) -> Longs:
        return _used_rows(self._eights)

    def add(self, rows: Array, counts: Floats, topics: int | slice = slice(None)) -> None:
        """Add counts to distinct rows."""
        self.stored[rows, topics] += counts * np.float32(1 / self.scale)
        self.stored_totals[:, topics] += self._sums(rows, counts) / self.scale
        self.used[rows] = True

    def fade(self, factor: float) -> None:
        self.scale *= factor
        self.rescale_if_small()

    def rescale_if_small(self) -> None:
        if self.scale >= _SMALLEST_SCALE:
            return
        _rescale(self.stored, self.used_rows(), np.float32(self.scale))
        self.stored_totals *= self.scale
        self.scale = 1.0

    def pour_into(self, first: "Ledger", second: "Ledger") -> None:
        """Add these counts to two other ledgers, and become empty."""
        rows = self.used_rows()
        weights = self.scale / first.scale, self.scale / second.scale
        _pour(self.stored, rows, first.stored, second.stored, *weights)
        for other in (first, second):
            other.stored_totals += self.kind_totals / other.scale
            other.used[rows] = True
        self.clear()

    def clear(self) -> None:
        rows, (words, width) = self.used_rows(), self.stored.shape
        if len(rows) * width > _HUGE or rows.max(initial=0) * width > _CROWDED:
            self.stored = blank(words, width, _CROWDED)  # which gives the memory back
        else:
            _clear(self.stored, rows)
        self.used[rows], self.stored_totals[:], self.scale = False, 0, 1.0

    def clear_words(self, rows: Array) -> None:
        lost = self._sums(rows, self.stored[rows])
        self.stored_totals = np.maximum(self.stored_totals - lost, 0)
        self.stored[rows] = 0

    def clear_topic(self, column: int, heir: int | None = None) -> None:
        _move_column(self.stored, self.used_rows(), column, column if heir is None else heir)
        if heir is not None:
            self.stored_totals[:, heir] += self.stored_totals[:, column]
        self.stored_totals[:, column] = 0

    def scale_topic(self, column: int, factor: float) -> None:
        self.stored[self.used_rows(), column] *= np.float32(factor)
        self.stored_totals[:, column] *= factor

    def topic(self, column: int, rows: Array | slice) -> Floats:
        """One topic's counts of some words."""
        return self.stored[rows, column] * np.float32(self.scale)

    def keep(self, rows: Longs) -> None:
        """Drop all other rows, and move these to the front."""
        places = np.flatnonzero(self.used[rows])
        counts, scale = self.stored[rows[places]], self.scale
        self.clear()
        self.stored[places], self.used[places], self.scale = counts, True, scale
        self.stored_totals = self._sums(rows[places], counts)

    def save(self) -> Saved:
        rows = self.used_rows()
        end = rows.max(initial=-1) + 1
        is_small = len(rows) < 0.7 * end and len(rows) * self.stored.shape[1] < _CROWDED
        counts = self.stored[rows] if is_small else self.stored[:end]  # which needs no copy
        return {"rows": rows, "counts": counts, "totals": self.stored_totals, "scale": self.scale}

    def load(self, saved: Saved) -> None:
        """Take up saved counts, which may have fewer topics."""
        rows, counts = saved["rows"], saved["counts"]
        width = counts.shape[1]
        places = saved_places(saved)
        for some in pieces(len(rows), width):  # they may be sparse, and large
            self.stored[rows[some], :width] = counts[places[some]]
        self.used[rows] = True
        self.stored_totals[:, :width], self.scale = saved["totals"], float(saved["scale"])


def touching(*ledgers: Ledger) -> Iterator[None]:
    """Have the system provide the memory for a usual vocabulary, a piece at each turn.

    Fresh memory can take longer to touch than to learn in, so this is for idle moments.
    """
    width = ledgers[0].stored.shape[1]
    for rows in pieces(min(_USUAL_WORDS, _CROWDED // width), width, _LARGE):
        for ledger in ledgers:
            ledger.stored[rows].ravel()[:: mmap.PAGESIZE // 4] *= 1
            yield


def saved_places(ledger: Saved) -> Longs:
    """Where its used rows are among its saved counts, which may hold the unused ones too."""
    rows: Longs = ledger["rows"]
    return np.arange(len(rows)) if len(rows) == len(ledger["counts"]) else rows


def sums_by_kind(counts: Floats, kinds: Bytes, number: int) -> Doubles:
    if number == 1:
        return np.asarray(counts.sum(axis=0, dtype=np.float64, keepdims=True))
    return np.array([counts[kinds == kind].sum(axis=0, dtype=np.float64) for kind in range(number)])


def weighted_sum(terms: list[tuple[Ledger, float]], rows: Array) -> Floats:
    """Some rows of several ledgers' counts, each with its weight."""
    width = terms[0][0].stored.shape[1]
    is_large = len(rows) * width > _LARGE  # then its memory goes back to the system when freed
    counts = blank(len(rows), width) if is_large else np.zeros((len(rows), width), np.float32)
    for ledger, weight in terms:
        _take_rows(
            counts,
            ledger.stored,
            ledger.used,
            rows.astype(np.int64),
            np.float32(ledger.scale * weight),
        )
    return counts


@kernel
def _mark(used: Bools, rows: Ints) -> None:
    for row in rows:
        used[np.uint32(row)] = True


@kernel
def _used_rows(eights: Array) -> Longs:
    rows, size = np.empty(8 * len(eights), np.int64), np.uint64(0)
    for first, eight in enumerate(eights):
        if eight:
            for place in range(8):
                rows[size] = 8 * first + place
                size += eight >> np.uint64(8 * place) & np.uint64(1)
    return rows[:size]


@kernel
def _move_column(stored: Floats, rows: Longs, column: int, heir: int) -> None:
    for row in rows:
        stored[row, heir] += stored[row, column]
        stored[row, column] = 0


@kernel
def _clear(stored: Floats, rows: Longs) -> None:
    for row in rows:
        for k in range(0, stored.shape[1], LANES):
            store(stored, row * stored.shape[1] + k, splat(np.float32(0)))


@kernel
def _rescale(stored: Floats, rows: Longs, scale: np.float32) -> None:
    for row in rows:
        for k in range(stored.shape[1]):
            count = stored[row, k] * scale
            stored[row, k] = count if count > _NEGLIGIBLE else 0  # before it is denormal, and slow


@inlined
def _add_row(target: Floats, place: int, source: Floats, row: int, weight: np.float32) -> None:
    width = target.shape[1]
    for k in range(0, width, LANES):
        count = load(target, place * width + k)
        store(
            target,
            place * width + k,
            multiply_add(load(source, row * width + k), splat(weight), count),
        )


@kernel
def _pour(
    source: Floats, rows: Longs, first: Floats, second: Floats, weight: float, other_weight: float
) -> None:
    width = source.shape[1]
    for place in range(len(rows)):
        row, ahead = rows[place], rows[min(place + _ROWS_AHEAD, len(rows) - 1)] * width
        for k in range(0, width, LANES):
            prefetch(source, ahead + k)
            prefetch(first, ahead + k)
            prefetch(second, ahead + k)
        _add_row(first, row, source, row, np.float32(weight))
        _add_row(second, row, source, row, np.float32(other_weight))


@kernel
def _take_rows(
    target: Floats, source: Floats, used: Bools, rows: Longs, weight: np.float32
) -> None:
    for place, row in enumerate(rows):
        if used[row]:
            _add_row(target, place, source, row, weight)
