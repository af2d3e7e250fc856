"""What is wrong with a set of topics, as far as figures can tell."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import rel_entr

from topictide.analysis.coherence import Company
from topictide.analysis.likes import in_pieces
from topictide.analysis.topic_set import TopicSet
from topictide.arrays import Bools, Doubles, Longs

_COMPARED_WORDS = 50
_DUPLICATE = 0.6
_UNUSED = 0.05  # of an even share
_GENERIC = 0.3  # of the median topic's divergence from the words of all topics together
_LOOSE_NPMI = 0.5  # of the median topic's
_LOOSE_LEADING = 0.7  # the share of documents that a topic leads, over its share of their weight
_CHANCE_MARGIN, _ENOUGH_MEETINGS = 1.05, 200


def top_words(topics: TopicSet, most: int) -> Longs:
    """Columns x places: rows, the likeliest first, and -1 where a topic has no more."""
    top = np.full((len(topics.totals), most), -1, np.int64)
    for column, places in enumerate(top):
        rows = topics.top_rows(column, most)
        places[: len(rows)] = rows
    return top


def diversity(top: Longs) -> float:
    """The share of all topics' top words that are distinct."""
    rows = top[top >= 0]
    return len(np.unique(rows)) / max(1, len(rows))


def junk(topics: TopicSet, company: Company, shares: Doubles, leading: Doubles) -> dict[str, Bools]:
    """For each kind of junk, the columns that are of it. Most bars are set by the median topic.

    `shares` are the topics' mean weights in the reference, and `leading` the shares of its
    documents in which each is the heaviest.
    """
    divergences, npmi = _divergences(topics), company.npmi()
    met, by_chance = company.pairs_met()
    unused = (shares < _UNUSED / len(shares)) | (topics.totals < _UNUSED * topics.totals.mean())
    loose = (npmi < np.median(npmi) - _LOOSE_NPMI * abs(np.median(npmi))) & (
        leading < _LOOSE_LEADING * shares
    )
    accidental = (met < _CHANCE_MARGIN * by_chance) & (by_chance > _ENOUGH_MEETINGS)
    return {
        "unused": unused,
        "generic": ~unused & (divergences < _GENERIC * np.median(divergences)),
        "incoherent": ~unused & (loose | accidental),
    }


def duplicates(topics: TopicSet) -> dict[int, int]:
    """For each column that is much like a larger one, the most alike of those."""
    top = top_words(topics, _COMPARED_WORDS)
    columns, places = np.nonzero(top >= 0)
    rows = top[columns, places]
    likes = np.concatenate(
        [topics.likes[its[its >= 0]][:, c] for c, its in enumerate(top)], dtype=float
    )
    roots = np.sqrt(likes / np.bincount(columns, likes)[columns])
    vectors = csr_array((roots, (columns, rows)), (len(top), len(topics.likes)))
    ranks = np.argsort(np.argsort(-topics.totals, kind="stable"))
    overlaps = (vectors @ vectors.T).toarray() * (ranks[:, None] > ranks)  # Bhattacharyya's
    alike = np.flatnonzero(overlaps.max(axis=1) > _DUPLICATE)
    return {int(column): int(overlaps[column].argmax()) for column in alike}


def _divergences(topics: TopicSet) -> Doubles:
    """Each topic's Kullback-Leibler divergence from the mixture of them all."""
    weights = topics.totals / topics.totals.sum()
    divergences = np.zeros(len(weights))
    for piece in in_pieces(topics.likes):
        likes = piece[:, : len(weights)]
        divergences += rel_entr(likes, (likes @ weights)[:, None]).sum(axis=0)
    return divergences
