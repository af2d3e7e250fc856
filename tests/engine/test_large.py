"""What only a large model or a long history reaches, with the thresholds lowered."""

import numpy as np
import pytest

from tests.support import corpus, shaped
from tests.support.engines import Model, same_arrays, seconds
from topictide import sparse_rows
from topictide.analysis import topic_set
from topictide.analysis.likes import RowsOnDemand
from topictide.engine import live, topic_counts
from topictide.engine.local import LocalClient
from topictide.engine.reader import open_reader

SHAPES = [
    {},
    {"modality": {"tag": 2.0}, "levels": [2]},
    {"background": 1, "seed_topic": {"sport": ["goal"]}, "regularize": {"sparse-words": 1.0}},
]


def answers(reader):
    model, client = Model(LocalClient(reader)), LocalClient(reader)
    texts = ["", *map(corpus.text_about, corpus.THEMES), "unheard", ""]
    return [
        model.infer(*texts, intervals=True, token_topics=True),
        model.infer(),
        list(model.topics(words=100)),
        client.nearest("goal"),
        reader.export()["topic_word"].tolist(),
    ]


@pytest.mark.parametrize("shape", SHAPES)
def test_sparse_counts_give_the_same_answers(new_model, monkeypatch, shape):
    model = new_model(topics=6, slice="1d", **shape)
    model.stream(shaped.wordy(corpus.records(600, days=3)))
    monkeypatch.setattr(sparse_rows.pieces, "__defaults__", (1000,))
    dense = answers(model.reader)
    monkeypatch.setattr(live, "_MOST_DENSE_CELLS", 0)
    monkeypatch.setattr(topic_set, "_CELLS_MADE_AT_ONCE", 300)
    with open_reader(model.engine.settings) as reader:
        likes = reader.ask(lambda past, _: past.snapshot.topics.likes, None)
        assert isinstance(likes, RowsOnDemand)
        assert answers(reader) == dense
    with model.engine.writer() as writer:
        its_own = live.live_topics(writer.learner).likes
    assert isinstance(its_own, RowsOnDemand)
    assert np.array_equal(its_own[:], likes[:])


def test_the_counts_kept_between_slices_are_bounded(new_model, monkeypatch):
    model = new_model(topics=6, slice="1d").stream(shaped.wordy(corpus.records(600, days=3)))
    whole = model.reader.export(all_slices=True)
    monkeypatch.setattr(topic_counts, "_KEPT_ENTRIES", 1000)
    with open_reader(model.engine.settings) as reader:
        assert same_arrays(reader.export(all_slices=True), whole)
        kept = reader.ask(lambda past, _: past.snapshot.cache["counts"]._kept, None)
    assert 0 < len(kept) < 6
    assert sum(each.counts.nnz for each in kept.values()) <= 1000


def test_older_versions_do_not_pile_up_what_was_read_for_them(new_model):
    model, rows = new_model(topics=6, slice="1d"), corpus.records(800, days=8)
    versions = []
    with model.engine.writer() as writer:
        shelf = writer.shelf
    for first in range(0, 700, 100):
        model.stream(rows[first : first + 100])
        versions.append(shelf.newest)
    for each in versions[:-1]:
        model.infer(
            "goal",
            slice={"seconds": int(seconds(rows[0]["timestamp"]))},
            model_version=each.version,
        )
    assert [bool(each.cache) for each in versions[:-1]] == [False] * 2 + [True] * 4
    model.stream(rows[700:])
    assert not any(each.cache for each in versions)
