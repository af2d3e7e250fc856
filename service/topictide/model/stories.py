"""Noticing stories: groups of words that are suddenly frequent, and come together."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from topictide.arrays import Array, Bools, Bytes, Doubles, Floats, Ints, Longs, Saved
from topictide.compiled import kernel
from topictide.model.kernels import Rows
from topictide.model.rows import take
from topictide.text.counts import frequencies

_FADES = np.array([0.7, 0.95], np.float32)  # of the recent and the lasting baseline, each round
_RISES = np.array([3, 1])  # a story's word is over so many times as frequent as in each
_WORD_SURPRISE, _STORY_SURPRISE = 18, 65  # G-statistics
_LINK = 0.25  # shared documents, over the geometric mean of two words' documents
_COMPANY = 0.4  # shared documents, over the rarer word's
_FEWEST_DOCUMENTS, _SMALLEST_SHARE = 5, 0.01
_MOST_CANDIDATES = 200


@dataclass(frozen=True)
class Story:
    rows: Longs  # its surprising words, most surprising first
    documents: Longs
    profile_rows: Longs  # all of its documents' words
    profile: Floats


class Baseline:
    """In how many documents each word has been: what the present is compared with.

    It is kept twice. The recent one tells that a word is rising; the lasting one has enough
    documents to tell that a rare word is rare.
    """

    def __init__(self, words: int) -> None:
        self._frequencies = np.zeros((2, words), np.float32)
        self._documents = np.zeros(2)

    @property
    def is_empty(self) -> bool:
        return bool(self._documents[0] < _FEWEST_DOCUMENTS)

    def in_use(self, words: int) -> Bools:
        return self._frequencies[0, :words] > 0.5

    def most_frequent(self, words: int, most: int) -> Longs:
        rates = (self._frequencies[:, :words] / self._documents[:, None].astype(np.float32)).max(
            axis=0
        )
        least = np.partition(rates, -most)[-most] if words > most else 0
        return np.flatnonzero(rates > least)

    def add(self, documents: Rows) -> None:
        frequency = _frequencies(documents)
        self._frequencies[:, : len(frequency)] += frequency.astype(np.float32)
        self._documents += len(documents.indptr) - 1

    def fade(self, words: int) -> None:
        in_use = self._frequencies[:, :words]
        in_use *= _FADES[:, None]
        in_use *= in_use > 1e-6
        self._documents *= _FADES

    def keep(self, rows: Longs) -> None:
        self._frequencies[:, : len(rows)] = self._frequencies[:, rows]
        self._frequencies[:, len(rows) :] = 0

    def rarity(self, rows: Array) -> Floats:
        """Inverse document frequency."""
        ratios = np.float32(self._documents[0] + 2) / (self._frequencies[0].take(rows) + 1)
        return np.asarray(np.log(ratios), np.float32)

    def surprises(self, frequency: Longs, size: int) -> tuple[Longs, Doubles]:
        """The words that are surprisingly frequent in `size` documents, and by how much."""
        rows = np.flatnonzero(frequency >= 3)
        rates = self._frequencies.take(rows, axis=1) / self._documents[:, None]
        rows = rows[(frequency[rows] / size > _RISES[:, None] * rates).all(axis=0)]
        past = self._frequencies[:, rows].astype(np.float64)
        recent, lasting = surprise(frequency[rows], size, past, self._documents[:, None])
        scores = np.minimum(lasting, 2 * recent)
        most = min(_MOST_CANDIDATES, int(np.count_nonzero(scores > _WORD_SURPRISE)))
        best = np.argsort(-scores, kind="stable")[:most]
        return rows[best], scores[best]

    def save(self) -> Saved:
        words = np.flatnonzero(self._frequencies[1]).max(initial=0) + 1
        return {"frequencies": self._frequencies[:, :words], "documents": self._documents}

    def load(self, saved: Saved) -> None:
        self._frequencies[:, : saved["frequencies"].shape[1]] = saved["frequencies"]
        self._documents = saved["documents"]


def surprise(
    here: Array, here_total: Array | float, there: Array, there_total: Array | float
) -> Doubles:
    """The G-statistic of two rates being one."""
    pooled = (here + there) / (here_total + there_total)
    evidence = np.zeros(np.shape(pooled))
    for count, total in ((here, here_total), (there, there_total)):
        rest = np.maximum(total - count, 0)
        evidence += xlogy(count, count / total) - xlogy(count, pooled)
        evidence += xlogy(rest, rest / total) - xlogy(rest, np.maximum(1 - pooled, 1e-12))
    return 2 * evidence


def find_stories(documents: Rows, baseline: Baseline, told: Longs) -> list[Story]:
    """Stories in distinct documents, strongest first, leaving out the words already `told` of."""
    size = len(documents.indptr) - 1
    if size < _FEWEST_DOCUMENTS or baseline.is_empty:
        return []
    frequency = _frequencies(documents)
    frequency[told[told < len(frequency)]] = 0
    rows, scores = baseline.surprises(frequency, size)
    if len(rows) < 2 or scores.sum() <= _STORY_SURPRISE:
        return []
    places = np.full(len(frequency), -1, np.int32)
    places[rows] = np.arange(len(rows))
    present, shared = _uses(documents.indptr, documents.rows, places, len(rows))
    products = np.outer(frequency[rows], frequency[rows])
    linked = shared >= _LINK * np.sqrt(products)
    # A frequent word with only rare companions gets a second chance, once other stories have
    # their words: else a word such as "monday" would gather them all.
    rarer = np.minimum.outer(frequency[rows], frequency[rows])
    loosely_linked = linked | ((shared >= _COMPANY * rarer) & (shared >= 3 * products / size))
    stories, free = [], np.ones(len(rows), np.bool_)
    for links in (linked, loosely_linked):
        # Groups only shrink as words are taken, so the other words can lead none.
        is_enough = (links.sum(axis=1) > 1) & ((links * scores).sum(axis=1) > _STORY_SURPRISE)
        for leader in np.flatnonzero(is_enough & free).tolist():
            group = np.flatnonzero(links[leader] & free) if free[leader] else rows[:0]
            if len(group) < 2 or scores[group].sum() <= _STORY_SURPRISE:
                continue
            covered = np.flatnonzero(present[group].sum(axis=0, dtype=np.uint8) >= 2)
            if len(covered) >= max(_FEWEST_DOCUMENTS, _SMALLEST_SHARE * size):
                free[group] = False
                its = take(documents, covered)
                profile = np.bincount(its.rows, its.counts).astype(np.float32)
                profile_rows = np.flatnonzero(profile > 0)
                stories.append(Story(rows[group], covered, profile_rows, profile[profile_rows]))
    return stories


def _frequencies(documents: Rows) -> Longs:
    return frequencies(documents.rows, int(documents.rows.max(initial=-1)) + 1)


@kernel
def _uses(indptr: Longs, rows: Ints, places: Ints, words: int) -> tuple[Bytes, Ints]:
    """Of the words that have places: which documents use each, and how many use each pair."""
    present = np.zeros((words, len(indptr) - 1), np.uint8)
    shared, found = np.zeros((words, words), np.int32), np.empty(len(rows) + 1, np.uint32)
    for d in range(len(indptr) - 1):
        size = 0
        for i in range(np.uint64(indptr[d]), np.uint64(indptr[d + 1])):
            found[np.uint64(size)] = place = places[np.uint32(rows[i])]
            size += place >= 0
        for first in range(size):
            present[found[first], d] = 1
            for second in range(size):
                shared[found[first], found[second]] += 1
    return present, shared
