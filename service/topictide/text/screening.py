"""Finds, in one compiled pass, the few texts that need more than their ASCII in lower case."""

from functools import cache

import numpy as np

from topictide.arrays import Array, Bytes, Longs
from topictide.compiled import kernel
from topictide.text import cleaning, folding, masks, pace, scan
from topictide.text.masks import BLOCK, ONE, within

NOTHING, ADDRESSES, EVERYTHING = range(3)  # what cleaning a text may need
_FIRST_OF_MARKUP = np.uint64(1 << len(cleaning.ADDRESS_CUES))
_BEFORE, _AFTER = 3, 15  # the bytes around a cue's anchor that are compared


def needs(source: Bytes, lengths: Longs) -> Bytes:
    """For each text; markup or an unsettled character calls for EVERYTHING. See `scan.join`."""
    _screen(source, lengths, *_tables(), found := np.zeros(len(lengths), np.uint8))
    return found


@cache
def _tables() -> tuple[Array, Bytes]:
    """The cues that allow each byte at each place around an anchor, and the unsettled code points.

    A cue is one bit. Its anchor is its first byte that is neither a letter nor a space.
    """
    allowed = np.zeros((_BEFORE + 1 + _AFTER, 256), np.uint64)
    for number, cue in enumerate(cleaning.ADDRESS_CUES + cleaning.MARKUP_CUES):
        bit = np.uint64(1 << number)
        anchor = next(at for at, each in enumerate(cue) if not each.isalpha() and each != " ")
        spelling = dict(enumerate(cue, _BEFORE - anchor))
        for place, row in enumerate(allowed):
            wanted = spelling.get(place)
            row[[ord(wanted), ord(wanted.upper())] if wanted else slice(None)] |= bit
    return allowed, scan.code_point_table({EVERYTHING: folding.UNSETTLED})


@kernel
def _screen(source: Bytes, lengths: Longs, allowed: Array, unsettled: Bytes, found: Bytes) -> None:
    end = 0
    for text in range(len(lengths)):
        start, end = end, end + 1 + lengths[text]  # from the line break before it
        for block in range(start, end, BLOCK):
            plain = masks.letters(source, block) | within(source, block, 0x20, 0x20)
            anchors = ~(plain | within(source, block, 0x80, 0xBF)) & masks.first(end - block)
            while anchors:
                at = block + masks.ones(masks.before_first(anchors))
                anchors &= anchors - ONE
                if source[at] >= 0xC0:
                    found[text] = max(found[text], scan.read_wide(source, at, unsettled)[0])
                    continue
                cues = allowed[_BEFORE, source[at]] & allowed[_BEFORE + 1, source[at + 1]]
                cues &= allowed[_BEFORE - 1, source[at - 1]]
                if cues:
                    for place in range(len(allowed)):  # a negative index reads the padding
                        cues &= allowed[place, source[at - _BEFORE + place]]
                    found[text] = max(found[text], (cues != 0) + (cues >= _FIRST_OF_MARKUP))
            if found[text] == EVERYTHING:
                break
        pace.offer_core(text + 1, pace.TEXTS)
