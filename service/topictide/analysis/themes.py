"""The levels above the topics, in words."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from topictide.analysis.likes import Blocks
from topictide.analysis.nearness import largest
from topictide.analysis.topic_set import TopicSet
from topictide.analysis.wording import worded
from topictide.arrays import Doubles
from topictide.model.hierarchy import main_parents
from topictide.model.shaping import Shaping
from topictide.text.phrases import Phrases
from topictide.text.words import WordTable

_FREQUENT_WORDS = 10_000  # no rarer word is common to several topics
_LIFT_WEIGHT = 0.5
_SPARE_TERMS = 30


class Theme(NamedTuple):
    label: str
    words: list[str]
    share: float


def themes_by_level(
    topics: TopicSet, shares: Doubles, links: list[Doubles], most: int, phrases: Phrases | None
) -> list[list[Theme]]:
    """The top level first. `topics` are of one modality, and `shares` and `links` by column."""
    rows = largest(topics.chances(shares.astype(np.float32)), _FREQUENT_WORDS)
    table = WordTable(topics.table.words.take(rows))
    below = topics.likes[rows][:, : len(shares)].astype(np.float64)
    sizes, levels = topics.totals + 1, []
    for each in reversed(links):
        members = main_parents(each)[:, None] == np.arange(each.shape[1])
        common = np.stack([_in_common(below[:, own], sizes[own]) for own in members.T], axis=1)
        below = below @ (members * sizes[:, None]) / np.maximum(sizes @ members, 1)
        sizes, shares = sizes @ members, shares @ members
        nodes = replace(
            topics,
            table=table,
            topic_ids=np.arange(len(sizes)),
            likes=common.astype(np.float32),
            blocks=Blocks.plain(len(rows), sizes, topics.words),
            shaping=Shaping(np.zeros(len(sizes), np.bool_)),
        )
        levels.append(list(_worded(nodes, shares, most, phrases)))
    return levels[::-1]


def _in_common(likes: Doubles, sizes: Doubles) -> Doubles:
    """The children's mean, with each word capped at what half of them, and at least two, reach."""
    if len(sizes) > 1:
        place = -max(2, (len(sizes) + 1) // 2)
        likes = np.minimum(likes, np.partition(likes, place, axis=1)[:, [place]])
    mean = likes @ np.sqrt(sizes)
    return np.asarray(mean / max(mean.sum(), 1e-30))


def _worded(
    nodes: TopicSet, shares: Doubles, most: int, phrases: Phrases | None
) -> Iterator[Theme]:
    for column, share in enumerate(shares.tolist()):
        terms, label = worded(nodes, column, most + _SPARE_TERMS, phrases)
        # By probability alone, every node would lead with the words of the whole corpus.
        terms.sort(key=lambda term: -term.probability / term.overall**_LIFT_WEIGHT)
        yield Theme(label, [term.text for term in terms[:most]], share)
