"""Finds, in one compiled pass, the few texts that need more than their ASCII in lower case."""

from functools import cache

import numpy as np

from topictide.arrays import Array, Bools, Bytes, Longs
from topictide.compiled import kernel
from topictide.text import cleaning, folding, scan
from topictide.text.words import WordList

# Setting this bit makes letters lower case. It confuses a few other bytes, which costs only time.
_CASE_BIT = 0x20


def suspects(source: Bytes, lengths: Longs) -> Bools:
    """Which texts hold a cue for cleaning or an unsettled character. See `scan.join`."""
    pairs = np.ndarray(len(source) - 1, "<u2", source, strides=(1,))  # from every byte
    return _suspects(source, pairs, lengths, *_tables())


@cache
def _tables() -> tuple[Bools, Bytes, Longs, Bytes]:
    """The pairs of bytes that are worth a closer look, the cues, and the unsettled code points."""
    cues = WordList.of(cleaning.CUES)
    data = (cues.data | _CASE_BIT).astype(np.uint8)
    openings = np.zeros((256, 256), np.bool_)  # by second byte, then first
    openings[:, 0xC0:] = True
    for start, size in zip(cues.offsets, np.diff(cues.offsets), strict=False):
        openings[data[start + 1] if size > 1 else slice(None), data[start]] = True
    folded = np.arange(256) | _CASE_BIT
    openings = openings[np.ix_(folded, folded)]
    return openings.ravel(), data, cues.offsets, scan.code_point_table({1: folding.UNSETTLED})


@kernel
def _suspects(
    source: Bytes,
    pairs: Array,
    lengths: Longs,
    openings: Bools,
    cues: Bytes,
    offsets: Longs,
    unsettled: Bytes,
) -> Bools:
    found = np.zeros(len(lengths), np.bool_)
    end = 0
    for text in range(len(lengths)):
        at, end = end, end + 1 + lengths[text]  # from the line break before it
        while at < end and not found[text]:
            while at < end and not openings[pairs[np.uint64(at)]]:
                at += 1
            if at == end:
                break
            if source[at] >= 0xC0:
                found[text] = scan.read_wide(source, at, unsettled)[0] != 0
            else:
                for cue in range(len(offsets) - 1):
                    first, after = offsets[cue], offsets[cue + 1]
                    same = 0
                    while (
                        first + same < after and source[at + same] | _CASE_BIT == cues[first + same]
                    ):
                        same += 1
                    found[text] |= first + same == after
            at += 1
    return found
