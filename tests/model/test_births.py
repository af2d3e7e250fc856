"""Births, bursts and retirements, on planted text."""

import random
from datetime import timedelta

import numpy as np
import pytest

from tests.support.corpus import NEW_THEMES, START, THEMES, records, text_about, write_jsonl
from tests.support.engines import at, day_of
from topictide.errors import NotFoundError


def day(number, size=300, story=None, share=0.1, themes=tuple(THEMES)):
    rows = records(size, 1, themes=themes, first_day=number)
    rng = random.Random(number)
    for row in rng.sample(rows, round(size * share)) if story else ():
        row["text"] = text_about(story, rng, 8)
    return rows


def days(numbers, **options):
    return [row for number in numbers for row in day(number, **options)]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("size", [500, 25_000])
def test_a_theme_at_three_percent_is_born_in_its_slice(new_model, tmp_path, size, streamed):
    rows = days(range(2), size=size) + day(2, size, "volcano", 0.03)
    model = new_model(slice="1d")
    model.stream(rows, 4096) if streamed else model.fit(write_jsonl(tmp_path / "in.jsonl", rows))
    (birth,) = model.events("birth", "burst")
    assert day_of(birth.slice_start) == "2024-01-03"
    assert set(birth.words) <= set(NEW_THEMES["volcano"].split())
    assert model.topic_of(text_about("volcano")) == birth.topic_id == 50
    assert [point.share for point in model.timeline(50)] == pytest.approx([0, 0, 0.03], abs=0.01)


def test_a_birth_is_noticed_while_its_slice_is_open(new_model):
    model = new_model(topics=6).stream(days(range(3)) + day(3, story="volcano")[:140], size=10)
    assert len(model.events("birth")) == 1
    assert model.slices()[-1].open


def test_copies_of_one_text_are_no_story(new_model):
    copies = [row | {"text": NEW_THEMES["volcano"]} for row in records(40, 1, 9, first_day=3)]
    assert not new_model(topics=6).stream(days(range(4)) + copies + day(4)).events()


def test_a_story_within_a_topic_is_a_burst_of_it(new_model):
    rows = day(4)
    for row in rows[::4]:
        row["text"] += " worldcup qatar"
    model = new_model(topics=4).stream(days(range(4)) + rows + day(5))
    (burst,) = model.events()
    assert model.events("burst") == [burst]
    assert burst.topic_id == model.topic_of(text_about("sport"))
    assert set(burst.words[:2]) == {"worldcup", "qatar"}


@pytest.fixture
def full_model(new_model):
    """Four themes and a volcano story that has since died, in five places."""
    model = new_model(topics=5).stream(days(range(3)) + day(3, story="volcano"))
    return model.stream(days(range(4, 10)))


def test_a_dead_topic_gives_up_its_place_and_keeps_its_history(full_model):
    volcano = full_model.topic_of(text_about("volcano"))
    full_model.stream(day(10, story="comet") + day(11))
    assert full_model.events("retirement")[-1].topic_id == volcano
    assert volcano not in [topic.topic_id for topic in full_model.topics()]
    assert volcano in [topic.topic_id for topic in full_model.topics(include_retired=True)]
    assert "lava" in full_model.words(volcano)
    assert day_of(full_model.topic(volcano).topic.retired) == "2024-01-11"
    assert full_model.topic_of("lava magma", slice=at("2024-01-04")) == volcano
    assert full_model.timeline(volcano)[3].share == pytest.approx(0.1, abs=0.02)
    with pytest.raises(NotFoundError, match="not alive"):
        full_model.topic(volcano, slice=at("2024-01-01"))
    exported = full_model.reader.export(all_slices=True)
    assert (exported["topic_word"].sum(axis=2) > 0).sum(axis=1).tolist() == [5] * 12


def test_a_story_that_returns_is_linked_to_its_earlier_topic(full_model):
    volcano = full_model.topic_of(text_about("volcano"))
    full_model.stream(day(10, story="comet") + days(range(11, 18)))
    full_model.stream(day(18, story="volcano") + day(19))
    birth = full_model.events("birth")[-1]
    assert birth.related_topic_id == volcano != birth.topic_id
    assert full_model.topic(birth.topic_id).topic.earlier_topic_id == volcano


@pytest.mark.parametrize("protection", [{"label": "Etna"}, {"pinned": True}])
def test_a_labelled_or_pinned_topic_is_never_retired(full_model, protection):
    volcano = full_model.topic_of(text_about("volcano"))
    full_model.label(volcano, **protection)
    full_model.stream(day(10, story="comet") + day(11))
    assert "comet" in full_model.events("birth")[-1].words
    assert full_model.topic_of(text_about("volcano")) == volcano


def test_with_every_topic_pinned_nothing_is_retired(full_model):
    for topic in full_model.topics():
        full_model.label(topic.topic_id, pinned=True)
    before = full_model.events("retirement")
    assert full_model.stream(day(10, story="comet") + day(11)).events("retirement") == before


def test_a_near_duplicate_goes_before_a_weaker_topic(new_model):
    model = new_model(topics=5).stream(days(range(4)))
    with model.engine.writer() as writer:  # make the fifth topic a large copy of another
        memory = writer.learner.memory
        order = np.argsort(memory.recent.totals[:5])
        for ledger in memory.ledgers.values():
            ledger.clear_topic(order[0])
            rows = ledger.used_rows()
            ledger.add(rows, ledger.stored[rows, order[-1]] * ledger.scale, order[0])
    model.stream(day(4, story="comet") + day(5))
    (retirement,) = model.events("retirement")
    assert {retirement.topic_id, retirement.related_topic_id} == {order[0], order[-1]}


@pytest.mark.parametrize(("size", "slices"), [(50, 200), (500, 50), (25_000, 3)])
def test_shuffled_text_with_repeats_has_no_stories(new_model, size, slices):
    rng = np.random.default_rng(size)
    themes = rng.dirichlet(np.full(3000, 0.02), 60).cumsum(axis=1)
    popularity = 1 / np.arange(1, 61)
    chosen = rng.choice(60, size * slices, p=popularity / popularity.sum())
    texts = [
        [f"w{word}" for word in themes[theme].searchsorted(rng.random(15))] for theme in chosen
    ]
    for first in range(0, len(texts), 100):
        texts[first : first + 5] = [texts[first]] * 5
    rows = [
        {"tokens": tokens, "timestamp": (START + timedelta(days=number // size)).isoformat()}
        for number, tokens in enumerate(texts)
    ]
    assert len(new_model().stream(rows, 4096).events("birth", "burst")) <= slices // 50
