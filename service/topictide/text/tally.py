"""The kernels that turn a batch's tokens into counts."""

import numpy as np

from topictide.arrays import Array, Bools, Bytes, Floats, Ints, Longs
from topictide.compiled import kernel
from topictide.text.words import HASH_SEED, WordList

PADDING = b" " * 16  # must follow the last token, as tokens are read 16 bytes at a time
_MIX = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
# _BLANKS[n] overwrites all but the first n of 16 bytes with 0xFF, which no token holds.
_BLANKS = np.triu(np.full((17, 16), 0xFF, np.uint8)).view(np.uint64)


def distinct(source: Bytes, starts: Longs, sizes: Ints) -> tuple[WordList, Ints]:
    """The distinct words among tokens of `source`, and each token's number among them."""
    octets = np.ndarray(len(source) - 7, np.uint64, source, strides=(1,))  # from every byte
    data, offsets, numbers = _distinct(source, octets, starts, sizes, HASH_SEED)
    return WordList(data, offsets), numbers


@kernel
def _distinct(
    source: Bytes, octets: Array, starts: Longs, sizes: Ints, seed: np.uint64
) -> tuple[Bytes, Longs, Ints]:
    # A word's first 16 bytes are two integers. Most words are then hashed and compared without
    # a loop over their bytes, whose mispredicted end costs more than all the rest.
    heads = np.empty((len(starts), 2), np.uint64)
    digests = np.empty(len(starts), np.uint32)
    data = np.empty(2 * len(source), np.uint8)  # tokens may overlap
    offsets = np.empty(len(starts) + 1, np.int64)
    numbers = np.empty(len(starts), np.int32)
    offsets[0] = words = token = 0
    room = 256
    while token < len(starts):
        buckets, mask = np.full(room, -1, np.int32), room - 1
        for known in range(words):
            bucket = digests[known] & mask
            while buckets[bucket] >= 0:
                bucket = (bucket + 1) & mask
            buckets[bucket] = known
        while token < len(starts) and 4 * words < room:
            start, size = starts[token], sizes[token]
            low = octets[start] | _BLANKS[min(size, 16), 0]
            high = octets[start + 8] | _BLANKS[min(size, 16), 1]
            digest = (low ^ seed) * _MIX
            digest = (digest ^ digest >> _HALF) * _MIX ^ high
            for at in range(16, size):
                digest = (digest ^ digest >> _HALF) * _MIX ^ source[start + at]
            digest = (digest ^ digest >> _HALF) * _MIX >> _HALF
            bucket = np.int64(digest) & mask
            word = buckets[bucket]
            while word >= 0:
                same = heads[word, 0] == low and heads[word, 1] == high
                if same and size >= 16:
                    same = offsets[word + 1] - offsets[word] == size
                    for at in range(16, size):
                        same = same and data[offsets[word] + at] == source[start + at]
                if same:
                    break
                bucket = (bucket + 1) & mask
                word = buckets[bucket]
            if word < 0:
                buckets[bucket] = word = words
                heads[word, 0], heads[word, 1], digests[word] = low, high, digest
                for at in range(size):
                    data[offsets[word] + at] = source[start + at]
                offsets[word + 1] = offsets[word] + size
                words += 1
            numbers[token] = word
            token += 1
        room *= 4
    return data[: offsets[words]], offsets[: words + 1], numbers


@kernel
def count(
    tokens: Ints, firsts: Longs, stop_numbers: Ints, stopped: Bools, lists: Ints
) -> tuple[Longs, Longs, Ints, Floats]:
    """The words that are used, and each document's counts of them, without its stop words.

    Word w is a stop word in document d if `stopped[lists[d], stop_numbers[w]]`.
    """
    used = np.empty(len(stop_numbers), np.int64)
    places = np.full(len(stop_numbers), -1, np.int32)  # in `used`
    counts = np.zeros(len(stop_numbers), np.int32)  # in one document
    indptr = np.zeros(len(firsts), np.int64)
    indices = np.empty(len(tokens) + 1, np.int32)
    values = np.empty(len(tokens), np.float32)
    words = size = 0
    for document in range(len(lists)):
        for at in range(firsts[document], firsts[document + 1]):
            word = indices[size] = tokens[at]
            kept = not stopped[lists[document], stop_numbers[word]]
            size += kept & (counts[word] == 0)  # no branch, as it could not be predicted
            counts[word] += kept
        for entry in range(indptr[document], size):
            word = indices[entry]
            if places[word] < 0:
                used[words], places[word] = word, words
                words += 1
            indices[entry], values[entry], counts[word] = places[word], counts[word], 0
        indptr[document + 1] = size
    return used[:words], indptr, indices[:size], values[:size]
