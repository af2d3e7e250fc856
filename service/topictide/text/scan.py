"""The kernels that cut UTF-8 into tokens, and the classes of characters they use."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import regex

from topictide.arrays import Bytes, Ints, Longs
from topictide.compiled import helper, inlined, kernel
from topictide.errors import InvalidInputError
from topictide.limits import TOKEN_BYTES
from topictide.text import masks, pace
from topictide.text.masks import BLOCK, ONE, PADDING, within

PRIVATE_DIGITS = 7  # a token with this many may be a phone, card or account number
TOKEN_END = 0xFF  # closes each token that was given as such; UTF-8 never holds this byte

OTHER, APOSTROPHE, LETTER, DIGIT, MARK, KATAKANA, HIRAGANA, HAN = range(8)
# Thai, Lao, Khmer and Myanmar are cut into clusters that no word boundary falls within.
CLUSTER, LEADING, TRAILING, STACKING = range(8, 12)

_MEMBERS = {  # a later line overrides an earlier one
    LETTER: r"\p{L}",
    DIGIT: r"\p{Nd}",
    KATAKANA: r"[\p{L}&&\p{Katakana}]ー",
    HIRAGANA: r"\p{L}&&\p{Hiragana}",
    HAN: r"[\p{L}\p{Nl}]&&\p{Han}",
    CLUSTER: r"\p{L}&&\p{Line_Break=Complex_Context}",
    LEADING: r"\p{Logical_Order_Exception}",  # vowels written before their consonant
    TRAILING: "ะาๅະາ",  # and after it
    MARK: r"\p{M}",
    STACKING: "\u1039\u17d2",  # these put the next consonant under the last
    APOSTROPHE: "'’ʼ",
}
_CODE_POINTS = 0x40000  # higher planes hold no letters, and are read as the last, unassigned one

_UNUSUAL = 1 << 32  # see `_runs`
_A, _N, _T, _ZERO, _NINE, _POINT, _COMMA = b"Ant09.,"  # `ord` in a kernel is slow to compile


def join(documents: Sequence[bytes]) -> tuple[Bytes, Longs]:
    """The documents with a line break on either side of each, and their lengths.

    A document is valid UTF-8, or tokens that are each closed by TOKEN_END. Those closing bytes and
    line breaks stop every loop here.
    """
    source = np.frombuffer(bytearray(b"\n").join([b"", *documents, PADDING]), np.uint8)
    if len(source) >= 1 << 31:
        raise InvalidInputError("That is over 2 GB of text at once. Give it in parts.")
    return source, np.array(list(map(len, documents)), np.int64)


@cache
def character_classes() -> Bytes:
    return code_point_table(_MEMBERS)


def code_point_table(members: dict[int, str]) -> Bytes:
    """For each code point, the key of the last set of characters that holds it, or 0."""
    every = np.arange(_CODE_POINTS, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    table = np.zeros(_CODE_POINTS, np.uint8)
    for key, characters in members.items():
        for run in regex.finditer(f"[{characters}]+", every, regex.VERSION1):
            table[run.start() : run.end()] = key
    return table


@helper
def read_wide(source: Bytes, at: int, table: Bytes) -> tuple[int, int]:
    """The table's entry for a character past ASCII, and where the next character starts."""
    width = 2 + (source[at] >= 0xE0) + (source[at] >= 0xF0)
    code = int(np.int64(source[at])) & (0x7F >> width)
    for following in range(at + 1, at + width):
        code = code << 6 | source[following] & 0x3F
    return table[min(code, _CODE_POINTS - 1)], at + width


@inlined
def _read(source: Bytes, at: int, classes: Bytes) -> tuple[int, int]:
    """The class of the character at `at`, and where the next one starts."""
    if source[at] < 0x80:
        return int(np.int64(classes[source[at]])), at + 1
    return read_wide(source, at, classes)


@helper
def _word(source: Bytes, start: int, classes: Bytes) -> tuple[int, bool]:
    """Where a run of letters and digits ends, and whether it is a token."""
    end, length, digits, leading_digits = start, 0, 0, 0
    while True:
        kind, after = _read(source, end, classes)
        if not LETTER <= kind <= MARK:
            break
        if kind == DIGIT:
            digits += 1
            leading_digits += length == leading_digits
        end, length = after, length + 1
    if kind == APOSTROPHE and source[end - 1] == _N and source[after] == _T:
        kind, _ = _read(source, after + 1, classes)
        if not LETTER <= kind <= MARK:
            return end, False  # the "won" of "won't"
    if leading_digits and start >= 2:  # the "5m" of "1.5m" is no more a word than "15m" is
        is_point = (source[start - 1] == _POINT) | (source[start - 1] == _COMMA)
        leading_digits += is_point & (_ZERO <= source[start - 2] <= _NINE)
    return end, length > 1 and leading_digits <= 1 and digits < min(length, PRIVATE_DIGITS)


@helper
def _kana(source: Bytes, start: int, classes: Bytes, script: int) -> tuple[int, bool]:
    """Where a run of one kana script ends, and whether it is longer than one letter."""
    end, length = start, 0
    while True:
        kind, after = _read(source, end, classes)
        if kind != script and kind != MARK:
            return end, length > 1
        end, length = after, length + 1


@helper
def _cluster_end(source: Bytes, start: int, classes: Bytes) -> int:
    last, end = _read(source, start, classes)
    while True:
        kind, after = _read(source, end, classes)
        pulled = kind == CLUSTER and last in (LEADING, STACKING)
        if not (pulled or kind == MARK or kind >= TRAILING):
            return end
        last, end = kind, after


@helper
def _given(source: Bytes, start: int, classes: Bytes) -> tuple[int, bool]:
    """Where a given token ends, and whether it may be kept."""
    end, digits = start, 0
    while source[end] != TOKEN_END:
        kind, end = _read(source, end, classes)
        digits += kind == DIGIT
    return end, end > start and digits < PRIVATE_DIGITS


@inlined
def _add(starts: Ints, sizes: Bytes, size: int, start: int, end: int, keep: bool) -> int:
    """Write a token after the `size` that there are, and count it if it is kept."""
    starts[np.uint64(size)], sizes[np.uint64(size)] = start, end - start
    return size + (keep & (end - start <= TOKEN_BYTES))


@helper
def _split_run(
    source: Bytes, at: int, stop: int, classes: Bytes, starts: Ints, sizes: Bytes, size: int
) -> int:
    """Add the tokens of a run in any script, and give the new number of tokens."""
    last, paired = OTHER, False
    while at < stop:
        start = at
        kind, at = _read(source, start, classes)
        end, keep = at, False
        if LETTER <= kind <= DIGIT:
            end, keep = _word(source, start, classes)
            at = end
        elif KATAKANA <= kind <= HIRAGANA:
            end, keep = _kana(source, start, classes, kind)
            keep &= kind == KATAKANA or (last != HAN and last != KATAKANA)
            at = end
        elif kind >= HAN:
            end = at = _cluster_end(source, start, classes)
            following, _ = _read(source, at, classes)
            keep = not paired  # a cluster stands alone only if it is in no pair
            paired = following >= HAN and (following == HAN) == (kind == HAN)
            if paired:
                end, keep = _cluster_end(source, at, classes), True
        last = kind
        size = _add(starts, sizes, size, start, end, keep)
    return size


@helper
def _lower_ascii(text: Bytes) -> None:
    for at in range(len(text)):
        text[at] |= 0x20 * (np.uint8(text[at] - _A) < 26)


@helper
def _runs(source: Bytes, start: int, stop: int, given: bool, edges: Longs) -> int:
    """Fill `edges` with the start and end of each run of bytes that tokens can hold; count them.

    An edge is its place, plus _UNUSUAL for each byte before it that is in a run and needs a closer
    look. So a plain word's edges differ by its size. Taking a block at a time spares a mispredicted
    branch at the end of each word, which would cost more than all the rest.
    """
    count, unusual_before, was_inside = np.uint64(0), 0, np.uint64(0)
    for at in range(start, stop, BLOCK):
        unusual = within(source, at, 0x30, 0x39) | within(source, at, 0x80, TOKEN_END - 1)
        if given:
            inside = ~within(source, at, TOKEN_END, TOKEN_END)
        else:
            unusual |= within(source, at, 0x27, 0x27)  # an apostrophe
            inside = unusual | masks.letters(source, at)
        changes = (inside ^ (inside << ONE | was_inside)) & masks.first(stop - at)
        while changes:
            before = masks.before_first(changes)
            unusuals = unusual_before + masks.ones(unusual & before)
            edges[count] = at + masks.ones(before) + _UNUSUAL * unusuals
            count += ONE
            changes &= changes - ONE
        unusual_before += masks.ones(unusual)
        was_inside = inside >> np.uint64(BLOCK - 1)
    return int(np.int64(count))


def split(source: Bytes, lengths: Longs, classes: Bytes) -> tuple[Ints, Bytes, Longs]:
    """Where each token starts, its size in bytes, and each document's first token.

    This takes what `join` gives, and puts the ASCII of texts in lower case.
    """
    starts = np.empty(len(source) // 2, np.int32)
    sizes = np.empty(len(starts), np.uint8)
    firsts = np.zeros(len(lengths) + 1, np.int64)
    edges = np.empty(max(lengths.tolist(), default=0) + 2, np.int64)
    size = _split(source, lengths, classes, edges, starts, sizes, firsts)
    return starts[:size], sizes[:size], firsts


@kernel
def _split(
    source: Bytes,
    lengths: Longs,
    classes: Bytes,
    edges: Longs,
    starts: Ints,
    sizes: Bytes,
    firsts: Longs,
) -> int:
    size, stop = firsts[0], 0  # numba would compile `_split_run` once more for a literal 0
    for document in range(len(lengths)):
        at, stop = stop + 1, stop + 1 + lengths[document]
        given = source[stop - 1] == TOKEN_END
        if not given:
            _lower_ascii(source[at:stop])
        for run in range(_runs(source, at, stop + (not given), given, edges) // 2):
            start, end = edges[np.uint64(2 * run)], edges[np.uint64(2 * run + 1)]
            at, length = start & _UNUSUAL - 1, end - start
            if length < _UNUSUAL:  # most words
                size = _add(starts, sizes, size, at, at + length, given | (length > 1))
            elif given:
                end, keep = _given(source, at, classes)
                size = _add(starts, sizes, size, at, end, keep)
            else:
                size = _split_run(source, at, end & _UNUSUAL - 1, classes, starts, sizes, size)
        firsts[document + 1] = size
        pace.offer_core(document + 1, pace.TEXTS)
    return int(size)
