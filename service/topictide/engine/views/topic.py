"""One topic in detail, now or in a past slice."""

from collections.abc import Sequence

import msgspec
import numpy as np

from topictide.analysis.topic_set import TopicSet
from topictide.analysis.wording import rows_of_parts
from topictide.arrays import Doubles
from topictide.engine.past import Past
from topictide.engine.topic_queries import get_topic
from topictide.engine.views.columns import Answer, rounded, shown_slices
from topictide.engine.views.overview import outline
from topictide.errors import InvalidInputError
from topictide.slicing import LATEST, UNDATED
from topictide.text.words import WordList
from topictide_client.v1 import topic_service_pb2 as pb

_WORDS, _CHANGES, _RELATED, _MOST_STOPS = 80, 8, 6, 1000
_ERAS = 12


class TopicRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id: int
    at: int | None = None


def topic(past: Past, request: TopicRequest) -> Answer:
    """A topic's words with their use in all topics, its changes, documents and related topics.

    `at` is a moment in a past slice, in Unix seconds; `stops` are slices that the topic lived in.
    """
    life = past.life_of(request.id)
    asking = pb.GetTopicRequest(topic_id=request.id, words=_WORDS)
    peers = past.snapshot.topics
    if request.at is not None:
        if not UNDATED <= request.at < LATEST:
            raise InvalidInputError("`at` is outside the years 1 to 9899. Give Unix seconds.")
        asking.slice.seconds = request.at
        peers = past.topics_at(past.index_at(request.at), hindsight=True)
    elif life.retired is not None:
        # Building a slice's topics is slow, so those that retired at about one time share them.
        step = len(past.slices.starts) // _ERAS + 1
        middle = past.last_index_of(life) // step * step + step // 2
        peers = past.topics_at(min(middle, len(past.slices.starts) - 1), hindsight=True)
    peers = peers.only()
    found = get_topic(past, asking)
    words = [word.word for word in found.topic.words]
    own = np.array([word.probability for word in found.topic.words])
    likes = _likes(peers, words)
    sizes = (peers.totals + 1e-9) / (peers.totals + 1e-9).sum()
    is_peer = request.id in peers.columns
    size = sizes[peers.columns[request.id]] if is_peer else np.median(sizes)
    if is_peer:  # a phrase is taken to be spread over the topics as its words are
        likes *= np.minimum(1, own / np.maximum(likes[:, peers.columns[request.id]], 1e-12))[
            :, None
        ]
    overall = np.maximum(likes @ sizes + (0 if is_peer else own * size), own * size)
    overlap = np.sqrt(own) @ np.sqrt(likes)
    nearest = [c for c in np.argsort(-overlap).tolist() if peers.topic_ids[c] != request.id]
    starts = past.slices.starts[shown_slices(past)]
    starts = starts[life.covers(starts) & (starts != UNDATED)]
    return {
        "topic": outline(found.topic),
        "stops": starts[:: -(len(starts) // _MOST_STOPS + 1)][::-1].tolist(),
        "size": round(float(size), 6),
        "words": words,
        "probabilities": rounded(own, 6),
        "overall": rounded(overall, 8),
        "rising": _changes(found.rising),
        "falling": _changes(found.falling),
        "documents": [
            {"id": each.id, "excerpt": each.excerpt, "weight": round(each.weight, 3)}
            for each in found.documents
        ],
        "related": [int(peers.topic_ids[column]) for column in nearest[:_RELATED]],
    }


def _likes(topics: TopicSet, words: list[str]) -> Doubles:
    """Words x topics. A phrase has no row, and is at most as likely as the rarest of its words."""
    likes = np.zeros((len(words), len(topics.totals)))
    rows = topics.table.find(WordList.of(words))
    likes[rows >= 0] = topics.likes[rows[rows >= 0]][:, : len(topics.totals)]
    for place in np.flatnonzero(rows < 0).tolist():
        if len(parts := rows_of_parts(topics, words[place])):
            likes[place] = topics.likes[parts][:, : len(topics.totals)].min(axis=0)
    return likes


def _changes(changes: Sequence[pb.WordChange]) -> list[tuple[str, float, float]]:
    return [(each.word, round(each.before, 6), round(each.after, 6)) for each in changes[:_CHANGES]]
