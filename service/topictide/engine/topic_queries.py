"""Questions about topics and their words."""

import numpy as np

from topictide.analysis.intervals import wilson
from topictide.analysis.topic_set import TopicSet
from topictide.analysis.trends import changed_words
from topictide.analysis.wording import terms_of, worded
from topictide.arrays import Doubles
from topictide.engine.past import Past
from topictide.engine.requests import in_hindsight, page_size, page_start, word_count
from topictide.engine.time_queries import slice_at
from topictide.engine.timestamps import moment_in, stamp
from topictide.errors import InvalidInputError, NotFoundError
from topictide.model.tally import TYPICAL_DOCUMENTS
from topictide.storage.history import FOREVER
from topictide.text.modalities import TEXT
from topictide_client.v1 import topic_service_pb2 as pb


class Describer:
    def __init__(self, past: Past, words: int, modality: str = "") -> None:
        self._past, self._words, self._modality = past, words, modality
        past.snapshot.topics.named(modality)  # refuses one that the model lacks
        self._labels = past.history.labels()

    def describe(self, topic_id: int, topics: TopicSet, share: float) -> pb.Topic:
        column, life = topics.columns[topic_id], self._past.lives[topic_id]
        phrases = self._past.snapshot.phrases
        terms, automatic = worded(topics.only(), column, self._words, phrases)
        if self._modality not in ("", TEXT):
            topics = topics.only(self._modality if len(topics.modalities.names) > 1 else "")
            terms = terms_of(topics, column, self._words, None)
        label, pinned = self._labels.get(topic_id, ("", False))
        probabilities = np.array([term.probability for term in terms])
        trials = topics.only().totals[column] + topics.beta * topics.only().words
        words = zip(terms, *wilson(probabilities, trials), strict=True)
        return pb.Topic(
            topic_id=topic_id,
            label=label or automatic or f"topic {topic_id}",
            share=share,
            words=[
                pb.Word(word=t.text, probability=t.probability, low=low, high=high)
                for t, low, high in words
            ],
            labelled=bool(label),
            pinned=pinned or bool(topics.shaping.fixed[column]),
            background=bool(topics.shaping.background[column]),
            born=stamp(life.born),
            retired=stamp(life.retired),
            earlier_topic_id=life.earlier_topic_id,
        )

    def latest(self, topic_id: int) -> pb.Topic:
        """A living topic as it is now, or a retired one as it last was."""
        past, snapshot = self._past, self._past.snapshot
        if topic_id in snapshot.topics.columns:
            return self.describe(
                topic_id, snapshot.topics, snapshot.shares[snapshot.topics.columns[topic_id]]
            )
        index, most = past.last_index_of(past.lives[topic_id]), max(10, self._words)
        topic = self.describe(topic_id, past.topic_alone(topic_id, index, most, self._modality), 0)
        if self._modality:  # its label comes from the text
            topic.label = self.describe(topic_id, past.topic_alone(topic_id, index, most), 0).label
        return topic


def list_topics(past: Past, request: pb.ListTopicsRequest) -> pb.ListTopicsResponse:
    describer, moment = (
        Describer(past, word_count(request), request.modality),
        moment_in(request, "slice"),
    )
    topics, shares = past.snapshot.topics, None
    if moment is not None:
        topics, shares = (
            past.topics_at(past.index_at(moment), in_hindsight(request)),
            past.shares_at(moment),
        )
    wanted = [
        topic_id
        for topic_id, life in past.lives.items()
        if topic_id >= (page_start(request) or 0)
        and (topic_id in topics.columns or (request.include_retired and life.retired is not None))
    ]
    size = page_size(request, word_count(request))
    return pb.ListTopicsResponse(
        model_version=past.snapshot.version,
        topics=[
            describer.describe(topic_id, topics, shares.get(topic_id, 0.0))
            if shares is not None and topic_id in topics.columns
            else describer.latest(topic_id)
            for topic_id in wanted[:size]
        ],
        next_page_token=str(wanted[size]) if len(wanted) > size else "",
    )


def get_topic(past: Past, request: pb.GetTopicRequest) -> pb.GetTopicResponse:
    topic_id, moment = request.topic_id, moment_in(request, "slice")
    describer, life = (
        Describer(past, word_count(request), request.modality),
        past.life_of(topic_id),
    )
    response = pb.GetTopicResponse(model_version=past.snapshot.version)
    if moment is None:
        index, (first, last) = past.last_index_of(life), (-FOREVER, past.present)
        response.topic.CopyFrom(describer.latest(topic_id))
    else:
        index = past.index_at(moment)
        topics = past.topics_at(index, in_hindsight(request))
        if topic_id not in topics.columns:
            raise NotFoundError(
                f"Topic {topic_id} was not alive then. Ask without a slice to see when it was."
            )
        first = last = slice_at(past, moment).start.seconds
        response.topic.CopyFrom(
            describer.describe(topic_id, topics, past.shares_at(moment).get(topic_id, 0.0))
        )
    if len(past.slices.starts):
        rising, falling = _changes(
            past,
            topic_id,
            past.timescale.lately_and_before(index),
            word_count(request),
            request.modality,
        )
        response.rising.extend(rising)
        response.falling.extend(falling)
    starts = past.slices.starts[(past.slices.starts >= first) & (past.slices.starts <= last)]
    for name, excerpt, weight in past.history.typical(topic_id, starts, TYPICAL_DOCUMENTS):
        response.documents.add(id=name, excerpt=excerpt, weight=weight)
    return response


def compare_slices(past: Past, request: pb.CompareSlicesRequest) -> pb.CompareSlicesResponse:
    starts, words = past.slices.starts, word_count(request)
    after, before = moment_in(request, "after"), moment_in(request, "before")
    if len(starts) < 2:
        raise InvalidInputError("There are not yet two slices to compare.")
    after = int(starts[past.index_at(past.present)]) if after is None else after
    if before is None:
        earlier = int(starts.searchsorted(past.snapshot.calendar.bounds(after)[0]))
        if not earlier:
            raise NotFoundError("No earlier slice has documents. Name both slices to compare.")
        before = int(starts[earlier - 1])
    indices = [past.index_at(moment) for moment in (after, before)]
    sets = [past.topics_at(index, hindsight=True) for index in indices]
    shares = [past.shares_at(moment) for moment in (after, before)]
    weights = np.zeros((2, len(starts)))
    weights[[0, 1], indices] = 1
    ranked = sorted(
        {*sets[0].columns, *sets[1].columns},
        key=lambda topic_id: (
            -abs(shares[0].get(topic_id, 0) - shares[1].get(topic_id, 0)),
            topic_id,
        ),
    )
    first = max(0, page_start(request) or 0)
    last = first + page_size(request, 3 * words)
    response = pb.CompareSlicesResponse(
        model_version=past.snapshot.version,
        before=slice_at(past, before),
        after=slice_at(past, after),
        next_page_token=str(last) if last < len(ranked) else "",
    )
    describer = Describer(past, words)
    for topic_id in ranked[first:last]:
        later = 0 if topic_id in sets[0].columns else 1
        rising, falling = _changes(past, topic_id, weights, words) if all(shares) else ([], [])
        response.changes.add(
            topic=describer.describe(topic_id, sets[later], shares[later].get(topic_id, 0.0)),
            share_before=shares[1].get(topic_id, 0.0),
            share_after=shares[0].get(topic_id, 0.0),
            rising=rising,
            falling=falling,
        )
    return response


def _changes(
    past: Past, topic_id: int, weights: Doubles, most: int, modality: str = ""
) -> tuple[list[pb.WordChange], list[pb.WordChange]]:
    """Rising and falling words, from the slices in the second row of weights to the first."""
    word_ids, (after, before) = past.weighted_counts(topic_id, weights, modality)
    rose, fell = changed_words(before, after, most)
    names = past.history.words(word_ids[np.concatenate([rose, fell])])
    totals = before.sum(), after.sum()
    rising, falling = (
        [
            pb.WordChange(
                word=names[word_ids[w]], before=before[w] / totals[0], after=after[w] / totals[1]
            )
            for w in group
        ]
        for group in (rose, fell)
    )
    return rising, falling
