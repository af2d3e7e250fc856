"""The order in which finite input is learned. It depends on the documents, not on their rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from topictide.arrays import Array, Doubles
from topictide.document import Visit
from topictide.engine.clock import slices_of
from topictide.model.learner import WINDOW_DOCUMENTS
from topictide.model.methods.catalogue import METHODS
from topictide.slicing import Calendar

_WIDTHS = ("15m", "1h", "6h", "1d", "1w", "1mo", "1y", "10y", "100y")
_MOST_SLICES = 400
_BATCH_DOCUMENTS, _BATCH_BYTES = 32_768, 4_500_000
_PASS_BYTES, _MOST_PASSES = 40 << 20, 40  # small input gets passes until it has been this much


@dataclass(frozen=True)
class Step:
    entries: Array
    visit: Visit


def choose_width(times: Doubles, timezone: str) -> str:
    """The narrowest width that gives at most a few hundred slices, and that the dates can fill."""
    moments = np.unique(times[~np.isnan(times)])
    if len(moments) < 2:
        return "1d"
    # Without the outermost dates, which may be mistakes.
    first, last = np.nanquantile(times, [0.01, 0.99], method="nearest")
    span = (last - first) or moments[-1] - moments[0]
    calendars = [Calendar(width, timezone) for width in _WIDTHS]
    fitting = [each for each in calendars if span / each.seconds <= _MOST_SLICES] or calendars[-1:]
    for narrow, wide in pairwise(fitting):
        if len(np.unique(slices_of(moments, wide))) < len(np.unique(slices_of(moments, narrow))):
            return narrow.width
    return fitting[-1].width


def plan(
    entries: Array, calendar: Calendar, passes: int | None, method: str = "collapsed"
) -> list[Step]:
    """Batches of documents by slice, shuffled within it by their digests."""
    slices = slices_of(entries["time"], calendar)
    order = np.lexsort((entries["digest"], slices))
    entries, slices = entries[order], slices[order]
    edges = [0, *(np.flatnonzero(np.diff(slices)) + 1).tolist(), len(entries)]
    if passes is None:
        # More passes gain little where each slice starts from the one before.
        size = max(1, int(entries["size"].sum()))
        budget = _PASS_BYTES * METHODS[method].effort
        passes = max(1, min(_MOST_PASSES, budget // size)) if len(edges) == 2 else 1
    # A slice that fits the learner's window is replayed there; a larger one is shown again.
    steps: list[Step] = []
    done = 0
    for first, last in pairwise(edges):
        if passes > 1 and last - first > WINDOW_DOCUMENTS:
            steps += [Step(each, Visit(passes)) for each in batches(entries[done:first])]
            for number in range(passes):
                visit = Visit(first=number == 0, last=number == passes - 1)
                steps += [Step(each, visit) for each in batches(entries[first:last])]
            done = last
    return steps + [Step(each, Visit(passes)) for each in batches(entries[done:])]


def batches(entries: Array) -> Iterator[Array]:
    while len(entries):
        sizes = np.cumsum(entries["size"][:_BATCH_DOCUMENTS])
        count = int(sizes.searchsorted(_BATCH_BYTES)) + 1
        yield entries[: min(count, _BATCH_DOCUMENTS)]
        entries = entries[min(count, _BATCH_DOCUMENTS) :]
