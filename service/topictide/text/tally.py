"""The kernels that turn a batch's tokens into counts.

Hot indices are unsigned, which spares numba's test for negative ones.
"""

import numpy as np

from topictide.arrays import Array, Bools, Bytes, Floats, Ints, Longs
from topictide.compiled import helper, kernel
from topictide.text.masks import octet
from topictide.text.pace import TOKENS, offer_core
from topictide.text.words import HASH_SEED, WordList

_FIRST_ROOM = 1 << 15  # buckets, at most; they grow fourfold when a quarter are in use
_MIX = np.uint64(0x9E3779B97F4A7C15)
_ONE, _HALF = np.uint64(1), np.uint64(32)
# _BLANKS[n] overwrites all but the first n of 16 bytes with 0xFF, which no token holds.
_BLANKS = np.triu(np.full((17, 16), 0xFF, np.uint8)).view(np.uint64)


def distinct(source: Bytes, starts: Ints, sizes: Bytes) -> tuple[WordList, Ints]:
    """The distinct words among tokens of `source`, and each token's number among them.

    Tokens are read 16 bytes at a time, so `source` must be padded.
    """
    data, offsets, numbers = _distinct(source, starts, sizes, HASH_SEED)
    return WordList(data, offsets), numbers


@kernel
def _distinct(
    source: Bytes, starts: Ints, sizes: Bytes, seed: np.uint64
) -> tuple[Bytes, Longs, Ints]:
    # A word's first 16 bytes are two integers. Most words are then hashed and compared without
    # a loop over their bytes, whose mispredicted end costs more than all the rest.
    heads = np.empty((0, 2), np.uint64)
    known = np.empty((0, 2), np.uint64)  # each word's digest and first token
    numbers = np.empty(len(starts), np.int32)
    words = token = 0
    room = 256
    while room < min(2 * len(starts), _FIRST_ROOM):
        room *= 2
    while token < len(starts):
        buckets, mask = np.full(room, -1, np.int32), np.uint64(room - 1)
        heads, known = _grown(heads, room // 4), _grown(known, room // 4)
        for earlier in range(words):
            bucket = known[earlier, 0] & mask
            while buckets[bucket] >= 0:
                bucket = (bucket + _ONE) & mask
            buckets[bucket] = earlier
        while token < len(starts) and 4 * words < room:
            start, size = starts[np.uint64(token)], int(np.int64(sizes[np.uint64(token)]))
            low = octet(source, start) | _BLANKS[np.uint64(min(size, 16)), 0]
            high = octet(source, start + 8) | _BLANKS[np.uint64(min(size, 16)), 1]
            digest = (low ^ seed) * _MIX
            digest = (digest ^ digest >> _HALF) * _MIX ^ high
            for at in range(16, size):
                digest = (digest ^ digest >> _HALF) * _MIX ^ source[start + at]
            digest = (digest ^ digest >> _HALF) * _MIX >> _HALF
            bucket = digest & mask
            word = buckets[bucket]
            while word >= 0:
                same = heads[np.uint32(word), 0] == low and heads[np.uint32(word), 1] == high
                if same and size >= 16:
                    first = known[word, 1]
                    same = sizes[first] == size
                    for at in range(16, size):
                        same = same and source[starts[first] + at] == source[start + at]
                if same:
                    break
                bucket = (bucket + _ONE) & mask
                word = buckets[bucket]
            if word < 0:
                buckets[bucket] = word = words
                heads[word, 0], heads[word, 1] = low, high
                known[word, 0], known[word, 1] = digest, token
                words += 1
            numbers[np.uint64(token)] = word
            token += 1
            offer_core(token, TOKENS)  # a bare name is a literal to numba, so nothing is divided
        room *= 4
    offsets = np.zeros(words + 1, np.int64)
    for number in range(words):
        offsets[number + 1] = offsets[number] + sizes[known[number, 1]]
    data = np.empty(offsets[words], np.uint8)
    for number in range(words):
        start = starts[known[number, 1]]
        for at in range(offsets[number + 1] - offsets[number]):
            data[offsets[number] + at] = source[start + at]
    return data, offsets, numbers


@helper
def _grown(pairs: Array, rows: int) -> Array:
    grown = np.empty((rows, 2), np.uint64)
    for row in range(len(pairs)):
        grown[row, 0], grown[row, 1] = pairs[row, 0], pairs[row, 1]
    return grown


@kernel
def count(
    data: Bytes,
    offsets: Longs,
    tokens: Ints,
    firsts: Longs,
    stopped: Bools,
    lists: Ints,
) -> tuple[Bytes, Longs, Longs, Ints, Floats]:
    """The words that are used, and each document's counts of them, without its stop words.

    Word w is a stop word in document d if `stopped[lists[d], w]`.
    """
    used, ends = np.empty(len(data), np.uint8), np.zeros(len(offsets), np.int64)
    places = np.full(len(offsets), -1, np.int32)  # among those used
    counts = np.zeros(len(offsets), np.int32)  # in one document
    indptr = np.zeros(len(firsts), np.int64)
    indices = np.empty(len(tokens) + 1, np.int32)
    values = np.empty(len(tokens), np.float32)
    words = size = 0
    for document in range(len(lists)):
        stops = stopped[lists[document]]
        for token in tokens[firsts[document] : firsts[document + 1]]:
            word = indices[np.uint64(size)] = np.uint32(token)
            kept = not stops[word]
            size += kept & (counts[word] == 0)  # no branch, as it could not be predicted
            counts[word] += kept
        for entry in range(np.uint64(indptr[document]), np.uint64(size)):
            word = np.uint32(indices[entry])
            if places[word] < 0:
                start, length = offsets[word], offsets[word + 1] - offsets[word]
                for at in range(length):
                    used[ends[words] + at] = data[start + at]
                ends[words + 1], places[word] = ends[words] + length, words
                words += 1
            indices[entry], values[entry], counts[word] = places[word], counts[word], 0
        indptr[document + 1] = size
    return used[: ends[words]], ends[: words + 1], indptr, indices[:size], values[:size]
