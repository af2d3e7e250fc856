"""Noticing stories: groups of words that are suddenly frequent, and come together."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlogy

from topictide.arrays import Array, Doubles, Floats, Longs, Saved
from topictide.model.kernels import Rows
from topictide.model.rows import take

_RISE = 3  # times its past rate
_WORD_SURPRISE, _STORY_SURPRISE = 15, 60  # G-statistics
_LINK = 0.25  # shared documents, over the geometric mean of two words' documents
_FEWEST_DOCUMENTS, _SMALLEST_SHARE = 5, 0.01
_MOST_CANDIDATES = 200


@dataclass(frozen=True)
class Story:
    rows: Longs  # its surprising words, most surprising first
    documents: Longs
    profile_rows: Longs  # all of its documents' words
    profile: Floats


class Baseline:
    """In how many documents each word has been, discounted: what the present is compared with."""

    def __init__(self, words: int) -> None:
        self.frequency = np.zeros(words, np.float32)
        self.documents = 0.0

    def add(self, documents: Rows) -> None:
        frequency = np.bincount(documents.rows)
        self.frequency[: len(frequency)] += frequency
        self.documents += len(documents.indptr) - 1

    def fade(self, factor: float) -> None:
        self.frequency *= factor
        self.frequency[self.frequency < 1e-6] = 0
        self.documents *= factor

    def keep(self, rows: Longs) -> None:
        self.frequency[: len(rows)] = self.frequency[rows]
        self.frequency[len(rows) :] = 0

    def rarity(self, rows: Array | slice) -> Floats:
        """Inverse document frequency."""
        return np.asarray(np.log((self.documents + 2) / (self.frequency[rows] + 1)), np.float32)

    def save(self) -> Saved:
        return {"frequency": np.trim_zeros(self.frequency, "b"), "documents": self.documents}

    def load(self, saved: Saved) -> None:
        self.frequency[: len(saved["frequency"])] = saved["frequency"]
        self.documents = float(saved["documents"])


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
    if size < _FEWEST_DOCUMENTS or baseline.documents < _FEWEST_DOCUMENTS:
        return []
    frequency = np.bincount(documents.rows)
    frequency[told[told < len(frequency)]] = 0
    rows = np.flatnonzero(frequency >= 3)
    rows = rows[frequency[rows] / size > _RISE * baseline.frequency[rows] / baseline.documents]
    scores = surprise(
        frequency[rows], size, baseline.frequency[rows].astype(np.float64), baseline.documents
    )
    best = np.argsort(-scores, kind="stable")[
        : min(_MOST_CANDIDATES, (scores > _WORD_SURPRISE).sum())
    ]
    rows, scores = rows[best], scores[best]
    if len(rows) < 2 or scores.sum() <= _STORY_SURPRISE:
        return []
    uses = _uses(documents, rows, len(frequency))
    shared = (uses @ uses.T).toarray()
    linked = shared >= _LINK * np.sqrt(np.outer(frequency[rows], frequency[rows]))
    stories, free = [], np.ones(len(rows), np.bool_)
    for leader in range(len(rows)):
        if not free[leader]:
            continue
        group = np.flatnonzero(linked[leader] & free)
        free[group] = False
        if len(group) < 2 or scores[group].sum() <= _STORY_SURPRISE:
            continue
        covered = np.flatnonzero(uses[group].sum(axis=0) >= 2)
        if len(covered) >= max(_FEWEST_DOCUMENTS, _SMALLEST_SHARE * size):
            its = take(documents, covered)
            profile_rows, places = np.unique(its.rows, return_inverse=True)
            profile = np.bincount(places, its.counts).astype(np.float32)
            stories.append(Story(rows[group], covered, profile_rows.astype(np.int64), profile))
    return stories


def _uses(documents: Rows, rows: Longs, words: int) -> "csr_array[np.int32]":
    """Which documents use each of the words."""
    place = np.full(words, -1)
    place[rows] = np.arange(len(rows))
    entries = np.flatnonzero(place[documents.rows] >= 0)
    owners = np.searchsorted(documents.indptr, entries, "right") - 1
    ones = np.ones(len(entries), np.int32)
    shape = len(rows), len(documents.indptr) - 1
    return csr_array((ones, (place[documents.rows[entries]], owners)), shape)
