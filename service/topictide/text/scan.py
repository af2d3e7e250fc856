"""The kernels that cut UTF-8 into tokens, and the classes of characters they use."""

from functools import cache

import numpy as np
import regex

from topictide.arrays import Bytes, Ints, Longs
from topictide.compiled import inlined, kernel
from topictide.limits import TOKEN_BYTES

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
_CODE_POINTS = 0x40000  # higher planes hold no letters


@cache
def character_classes() -> Bytes:
    """Each code point's class."""
    every = np.arange(_CODE_POINTS, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    classes = np.full(_CODE_POINTS, OTHER, np.uint8)
    for kind, members in _MEMBERS.items():
        for run in regex.finditer(f"[{members}]+", every, regex.VERSION1):
            classes[run.start() : run.end()] = kind
    return classes


@kernel
def _read_wide(source: Bytes, at: int, classes: Bytes) -> tuple[int, int]:
    width = 2 + (source[at] >= 0xE0) + (source[at] >= 0xF0)
    code = int(np.int64(source[at])) & (0x7F >> width)
    for following in range(at + 1, at + width):
        code = code << 6 | source[following] & 0x3F
    return (classes[code] if code < _CODE_POINTS else OTHER), at + width


@inlined
def _read(source: Bytes, at: int, classes: Bytes) -> tuple[int, int]:
    """The class of the character at `at`, and where the next one starts."""
    if source[at] < 0x80:
        return int(np.int64(classes[source[at]])), at + 1
    return _read_wide(source, at, classes)


@kernel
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
    if kind == APOSTROPHE and source[end - 1] == ord("n") and source[after] == ord("t"):
        kind, _ = _read(source, after + 1, classes)
        if not LETTER <= kind <= MARK:
            return end, False  # the "won" of "won't"
    if leading_digits and start >= 2:  # the "5m" of "1.5m" is no more a word than "15m" is
        before = source[start - 1]
        if before == ord(".") or before == ord(","):
            leading_digits += ord("0") <= source[start - 2] <= ord("9")
    return end, length > 1 and leading_digits <= 1 and digits < min(length, PRIVATE_DIGITS)


@kernel
def _kana(source: Bytes, start: int, classes: Bytes, script: int) -> tuple[int, bool]:
    """Where a run of one kana script ends, and whether it is longer than one letter."""
    end, length = start, 0
    while True:
        kind, after = _read(source, end, classes)
        if kind != script and kind != MARK:
            return end, length > 1
        end, length = after, length + 1


@kernel
def _cluster_end(source: Bytes, start: int, classes: Bytes) -> int:
    last, end = _read(source, start, classes)
    while True:
        kind, after = _read(source, end, classes)
        pulled = kind == CLUSTER and last in (LEADING, STACKING)
        if not (pulled or kind == MARK or kind >= TRAILING):
            return end
        last, end = kind, after


@kernel
def _given(source: Bytes, start: int, classes: Bytes) -> tuple[int, bool]:
    """Where a given token ends, and whether it may be kept."""
    end, digits = start, 0
    while source[end] != TOKEN_END:
        kind, end = _read(source, end, classes)
        digits += kind == DIGIT
    return end, end > start and digits < PRIVATE_DIGITS


@kernel
def split(source: Bytes, ends: Longs, classes: Bytes) -> tuple[Longs, Ints, Longs]:
    """Where each token starts, its size in bytes, and each document's first token.

    Document d stops before `ends[d]`. It is valid UTF-8 and a closing space, or tokens that are
    each closed by TOKEN_END. Those closing bytes stop every loop here.
    """
    starts = np.empty(len(source) // 2, np.int64)
    sizes = np.empty(len(starts), np.int32)
    firsts = np.zeros(len(ends) + 1, np.int64)
    size = at = 0
    for document in range(len(ends)):
        given = ends[document] > at and source[ends[document] - 1] == TOKEN_END
        last, paired = OTHER, False
        while at < ends[document]:
            start = at
            if given:
                end, keep = _given(source, start, classes)
                at = end + 1
            else:
                kind, at = _read(source, start, classes)
                end, keep = at, False
                if LETTER <= kind <= DIGIT:
                    while ord("a") <= source[np.uint64(end)] <= ord("z"):
                        end += 1
                    if source[start] >= ord("a") and source[end] == ord(" "):  # most words
                        keep = end > at
                        at = end + 1
                    else:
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
            if keep and end - start <= TOKEN_BYTES:
                starts[size], sizes[size] = start, end - start
                size += 1
        firsts[document + 1] = size
    return starts[:size], sizes[:size], firsts
