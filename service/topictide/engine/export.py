"""A model as plain arrays."""

import os

import numpy as np

from topictide.analysis.topic_set import TopicSet
from topictide.arrays import Array
from topictide.engine.past import Among, Past
from topictide.errors import InvalidInputError, NotFoundError
from topictide.model.lanes import padded
from topictide.sparse_rows import pieces
from topictide.text.modalities import plain_words
from topictide.text.words import WordTable


def live_arrays(topics: TopicSet) -> dict[str, Array]:
    if not len(topics.table):
        raise NotFoundError("No document has had a value of that modality. Check the field's name.")
    columns = list(topics.columns.values())
    topic_word = np.empty((len(columns), len(topics.table)))
    for rows in pieces(*topics.likes.shape):
        topic_word[:, rows] = topics.likes[rows][:, columns].T
    topic_word /= np.maximum(topic_word.sum(axis=1, keepdims=True), 1e-30)
    return {
        "vocabulary": np.array(topics.table.words.strings()),
        "topic_ids": np.array(list(topics.columns)),
        "topic_word": topic_word,
    }


def slice_arrays(
    past: Past, since: float | None, until: float | None, hindsight: bool, modality: str = ""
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
        past.heaviest_words([past.weighted_counts(t, overall, modality) for t in alive])
    )
    shown = np.flatnonzero(past.shows(word_ids, modality))
    word_ids, words = word_ids[shown], words.take(shown)
    _check_size(len(chosen), len(alive), len(word_ids), len(starts))
    topic_word = np.zeros((len(chosen), len(alive), len(word_ids)), np.float32)
    among = Among(word_ids)
    for column, (topic_id, when) in enumerate(alive.items()):
        its_ids, its_counts = past.weighted_counts(topic_id, weights[when], modality)
        places, known = among.places(its_ids)
        topic_word[np.flatnonzero(when)[:, None], column, places] = its_counts[:, known]
    topic_ids, table = np.array(list(alive)), WordTable(words)
    for place, counts in enumerate(topic_word):
        columns = np.flatnonzero([when[place] for when in alive.values()])
        by_word = np.zeros((len(table), padded(len(columns))), np.float32)
        by_word[:, : len(columns)] = counts[columns].T * past.weight_of(modality)
        likes = past.topics_of(table, topic_ids[columns], by_word).likes
        counts[columns] = likes[:].T[: len(columns)]
    return {
        "vocabulary": np.array(plain_words(words)),
        "topic_ids": topic_ids,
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
