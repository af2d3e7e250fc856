"""The kernels against a slow reference, written as a pattern over the characters' classes."""

import random
import re
from collections import Counter
from itertools import pairwise

import numpy as np

from topictide import limits
from topictide.text import scan, tally
from topictide.text.words import WordList

# One letter for each class, in the order of their numbers.
CLASS_LETTERS = ".'ldmkihcvts"
CLUSTER = r"(?:[mts]|(?<=[vs])c)*"
RUN = re.compile(rf"[ld][ldm]*|k[km]*|i[im]*|(?:h{CLUSTER})+|(?:[cvts]{CLUSTER})+")


def reference(text):
    classes = scan.character_classes()
    kinds = "".join(CLASS_LETTERS[classes[ord(character)]] for character in text)
    tokens, previous = [], None
    for run in RUN.finditer(kinds):
        start, end = run.span()
        word, shape = text[start:end], run[0]
        if shape[0] in "ld":
            negated = re.match("n['’]t", text[end - 1 :]) and kinds[end + 2 : end + 3] in (
                "",
                *".'kihcvts",
            )
            fraction = shape[0] == "d" and re.search(r"[0-9][.,]\Z", text[:start])
            numeric = shape.startswith("dd") or fraction or shape.count("d") >= 7
            tokens += [word] * (len(word) > 1 and not negated and not numeric)
        elif shape[0] in "ki":
            grammar = shape[0] == "i" and previous in ((start, "h"), (start, "k"))
            tokens += [word] * (len(word) > 1 and not grammar)
        else:
            clusters = [word[m.start() : m.end()] for m in re.finditer(f".{CLUSTER}", shape)]
            tokens += [a + b for a, b in pairwise(clusters)] or clusters
        previous = (end, shape[0])
    return [token for token in tokens if len(token.encode()) <= limits.TOKEN_BYTES]


def scanned(texts):
    source, lengths = scan.join([text.encode() for text in texts])
    starts, sizes, firsts = scan.split(source, lengths, scan.character_classes())
    words, numbers = tally.distinct(source, starts, sizes)
    return words.strings(), numbers, firsts


def test_scan_agrees_with_the_reference():
    rng = random.Random(0)
    pieces = [*"antz19  .,'’éж٣\u0301水火𠀀のかアーเกา็ក្😀", "n't", "long" * 11, "1234"]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(30))) for _ in range(4000)]
    words, numbers, firsts = scanned(texts)
    for text, (first, last) in zip(texts, pairwise(firsts), strict=True):
        assert [words[number] for number in numbers[first:last]] == reference(text), text


def test_given_tokens_are_kept_whole_unless_long_or_private():
    rng, end = random.Random(0), bytes([scan.TOKEN_END])
    pieces = [*"aZ 1'é٣水", "123", "long" * 11]
    lists = [
        ["".join(rng.choices(pieces, k=rng.randrange(8))) for _ in range(rng.randrange(1, 20))]
        for _ in range(1000)
    ]
    source, lengths = scan.join([b"".join(t.encode() + end for t in each) for each in lists])
    starts, sizes, firsts = scan.split(source, lengths, scan.character_classes())
    found = [source[at:][:size].tobytes().decode() for at, size in zip(starts, sizes, strict=True)]
    for tokens, (first, last) in zip(lists, pairwise(firsts), strict=True):
        fitting = [token for token in tokens if 0 < len(token.encode()) <= limits.TOKEN_BYTES]
        assert found[first:last] == [t for t in fitting if sum(map(str.isdecimal, t)) < 7]


def test_words_that_share_a_long_start_stay_distinct():
    rng = random.Random(0)
    tokens = ["a" * rng.randrange(1, 24) + "".join(rng.choices("abc", k=5)) for _ in range(20_000)]
    words, numbers, _ = scanned([" ".join(tokens)])
    assert words == list(dict.fromkeys(tokens))
    assert [words[number] for number in numbers] == tokens


def test_counting_agrees_with_a_counter():
    rng = np.random.default_rng(0)
    tokens, firsts = rng.integers(50, size=2000, dtype=np.int32), np.arange(0, 2001, 40)
    stopped, lists = rng.random((3, 50)) < 0.3, rng.integers(3, size=50, dtype=np.int32)
    words = WordList.of(map(str, range(50)))
    data, offsets, indptr, indices, values = tally.count(
        words.data, words.offsets, tokens, firsts, stopped, lists
    )
    used = np.array(WordList(data, offsets).strings(), int)
    for document, (start, end) in enumerate(pairwise(indptr)):
        own = tokens[firsts[document] : firsts[document + 1]]
        expected = Counter(own[~stopped[lists[document], own]])
        assert list(zip(used[indices[start:end]], values[start:end], strict=True)) == [
            *expected.items()
        ]
