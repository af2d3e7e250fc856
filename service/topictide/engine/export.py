"""A model as plain arrays."""

import os

import numpy as np

from topictide.analysis.topic_set import TopicSet
from topictide.arrays import Array
from topictide.engine.past import Past, places_among
from topictide.errors import InvalidInputError, NotFoundError


def live_arrays(topics: TopicSet) -> dict[str, Array]:
    topic_word = topics.likes[:, list(topics.columns.values())].T.astype(np.float64, order="C")
    return {
        "vocabulary": np.array(topics.table.words.strings()),
        "topic_ids": np.array(list(topics.columns)),
        "topic_word": topic_word / topic_word.sum(axis=1, keepdims=True),
    }


def slice_arrays(
    past: Past, since: float | None, until: float | None, hindsight: bool
) -> dict[str, Array]:
    """The topics of each slice that has documents."""
    starts, chosen = past.slices.starts, past.between(since, until)
    if not len(chosen):
        raise NotFoundError("No slice in that range has documents. List the slices to see theirs.")
    alive = {topic_id: life.covers(starts[chosen]) for topic_id, life in past.lives.items()}
    alive = {topic_id: when for topic_id, when in alive.items() if when.any()}
    _check_size(len(chosen), len(alive), len(past.snapshot.word_ids), len(starts))
    weights = past.timescale.weights(chosen, hindsight)
    overall = weights.sum(axis=0, keepdims=True)
    word_ids, words = past.with_live_words(
        past.heaviest_words([past.weighted_counts(t, overall) for t in alive])
    )
    _check_size(len(chosen), len(alive), len(word_ids), len(starts))
    topic_word = np.zeros((len(chosen), len(alive), len(word_ids)), np.float32)
    for column, (topic_id, when) in enumerate(alive.items()):
        its_ids, its_counts = past.weighted_counts(topic_id, weights[when])
        places, known = places_among(word_ids, its_ids)
        counts = np.full((len(its_counts), len(word_ids)), past.snapshot.topics.beta)
        counts[:, places] += its_counts[:, known]
        topic_word[when, column] = counts / counts.sum(axis=1, keepdims=True)
    return {
        "vocabulary": np.array(words.strings()),
        "topic_ids": np.array(list(alive)),
        "topic_word": topic_word,
        "slice_start": starts[chosen],
    }


def _check_size(slices: int, topics: int, words: int, all_slices: int) -> None:
    size = slices * (4 * topics * words + 32 * all_slices)  # the second part is for the weights
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if size > memory / 2:
        raise InvalidInputError(
            f"{slices:,} slices of {topics:,} topics and {words:,} words take "
            f"{size / 1e9:,.1f} GB, over half of this machine's memory. Export less at a time, "
            "with --since and --until."
        )
