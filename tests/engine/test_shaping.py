import numpy as np
import pytest

from tests.durability.states import learned, story, with_rare_words
from tests.support.corpus import NEW_THEMES, THEMES, records, text_about, write_jsonl
from tests.support.engines import at, opened, same_arrays, seconds
from tests.support.shaped import (
    GENERAL,
    blended,
    in_language,
    main_topic,
    top_words,
    translated,
    wordy,
)
from topictide.document import Document
from topictide.engine.lineage import inherit
from topictide.errors import StateError
from topictide_client.v1 import topic_service_pb2 as pb

BACKGROUND, SEEDED = 0, 1  # topic ids
FIXED = {"background": 1, "seed_topic": {"Medicine": ["Doctor", "vaccine", "nurse", "ward"]}}
EVERYTHING = FIXED | {
    "topics": 12,  # with few to spare, the background may take a theme for itself
    "slice": "1d",
    "phrases": False,
    "regularize": {"decorrelate": 0.2, "sparse-words": 0.5, "sparse-topics": 0.2, "smooth": 0.02},
    "modality": {"tag": 3, "time": 0.5},
    "levels": [2],
}
HELD_OUT = [Document(row["text"]) for row in blended(200, seed=9)]
SECOND_DAY = "2024-01-02T12:00"


def words_of(theme):
    return {*(THEMES | NEW_THEMES)[theme].split(), *(f"{theme}{n}" for n in range(150))}


def about(theme):
    return " ".join(sorted(words_of(theme)))


def full_story():
    """Six days in two languages, with tags and general words. A volcano erupts on the fifth."""
    return translated(wordy(story(300)), ("en", "de"))


def effects(model, slice=None):
    """For each regularizer, the figure that it should raise."""
    arrays = model.reader.export(all_slices=slice is not None)
    topic_word = arrays["topic_word"] if slice is None else arrays["topic_word"][1]
    roots = np.sqrt(topic_word)
    overlap = (roots @ roots.T)[np.triu_indices(len(roots), 1)].mean()
    return {
        "decorrelate": 1 - overlap,
        "smooth": overlap,
        "sparse-words": (topic_word == 0).mean(),
        "sparse-topics": (model.reader.mixtures(HELD_OUT, slice).weights == 0).mean(),
    }


def assert_in_shape(model, themes=tuple(THEMES), slice=None):
    """Each theme has a topic, which its words in either language and its tag all lead to."""
    assert set(model.words(BACKGROUND)[:6]) <= set(GENERAL)
    homes = {theme: main_topic(model, about(theme), slice) for theme in themes}
    assert len(set(homes.values()) - {BACKGROUND}) == len(themes)
    assert homes["health"] == SEEDED
    for theme, home in homes.items():
        # With topics to spare a theme may have two, which tie.
        in_german = main_topic(model, in_language(about(theme), "de"), slice, language="de")
        assert in_german == home or set(model.words(in_german)[:10]) <= words_of(theme)
        assert {word[:-2] for word in model.words(home, modality="de")[:5]} <= words_of(theme)
        assert set(model.words(home)[:5]) <= words_of(theme)
        assert model.words(home, modality="tag")[0] == theme.title()
    return homes


@pytest.mark.parametrize("name", ["decorrelate", "smooth", "sparse-words", "sparse-topics"])
def test_a_regularizer_has_its_effect_now_and_in_the_past_at_any_size(new_model, name):
    gains = []
    for size in (600, 6000):
        rows = blended(size, days=3)
        plain, shaped = (
            new_model(topics=4, slice="1d", regularize=given).stream(rows)
            for given in ({}, {name: 0.5})
        )
        for slice in (seconds(SECOND_DAY), None):
            gains.append(effects(shaped, slice)[name] - effects(plain, slice)[name])
        assert len({main_topic(shaped, text_about(theme)) for theme in THEMES}) == 4
    assert min(gains) > 0.02
    assert max(gains) < 2 * min(gains)


def test_strengths_of_zero_change_nothing(new_model):
    plain, zero = (
        new_model(topics=4, regularize=given).stream(blended(600, days=2)).reader.export()
        for given in ({}, {"decorrelate": 0, "sparse-words": 0, "sparse-topics": 0, "smooth": 0})
    )
    assert same_arrays(plain, zero)


def test_a_strength_may_change_and_acts_at_once_on_the_past_too(tmp_path):
    with opened(tmp_path, topics=4, slice="1d") as model:
        before = model.stream(blended(600, days=3)).reader.export()
    with opened(tmp_path, regularize={"sparse-words": 0.5}) as model:
        assert effects(model)["sparse-words"] > 0.2
        assert effects(model, seconds(SECOND_DAY))["sparse-words"] > 0.2
    with opened(tmp_path) as model:
        assert effects(model)["sparse-words"] > 0.2
    with opened(tmp_path, regularize={"sparse-words": 0}) as model:
        assert same_arrays(model.reader.export(), before)


@pytest.mark.parametrize("topics", [2, 40])
def test_extreme_sparsing_gives_no_empty_mixture_or_topic(new_model, topics):
    extreme = {"sparse-words": 1, "sparse-topics": 1, "decorrelate": 1}
    model = new_model(topics=topics, slice="1d", regularize=extreme)
    model.stream(with_rare_words(blended(600, days=3), 900))
    arrays = model.reader.export()
    np.testing.assert_allclose(arrays["topic_word"].sum(axis=1), 1, rtol=1e-4)
    documents = HELD_OUT + [Document(word) for word in arrays["vocabulary"].tolist()]
    for slice in (None, seconds(SECOND_DAY)):
        weights = model.reader.mixtures(documents, slice).weights
        np.testing.assert_allclose(weights.sum(axis=1), 1, rtol=1e-4)


def test_a_background_topic_takes_the_general_words_from_the_others(new_model):
    rows = wordy(records(1500, 3))
    plain, shaped = (
        new_model(topics=5, slice="1d", phrases=False, background=count).stream(rows)
        for count in (0, 1)
    )
    assert not any(topic.background for topic in plain.topics())
    assert sum(bool({w.word for w in t.words} & set(GENERAL)) for t in plain.topics()) > 1
    for options in ({}, {"slice": at(SECOND_DAY)}):
        for topic in shaped.topics(words=8, **options):
            assert topic.background == (topic.topic_id == BACKGROUND)
            assert {word.word in GENERAL for word in topic.words} == {topic.background}


def test_seeded_and_background_topics_outlast_a_lull_full_of_births(new_model):
    model = new_model(topics=5, slice="1d", **FIXED).stream(wordy(records(900, 3)))
    others = ("sport", "money", "weather")
    model.stream(wordy(records(3000, 10, themes=others, first_day=3)))
    for day, theme in ((13, "volcano"), (16, "comet")):
        model.stream(wordy(records(900, 3, themes=(*others, theme), first_day=day)))
    retired = {event.topic_id for event in model.events("retirement")}
    assert retired
    assert not retired & {BACKGROUND, SEEDED}
    assert model.topic(SEEDED).topic.label == "Medicine"
    assert set(top_words(model.reader.export(), SEEDED)) <= words_of("health")
    assert set(top_words(model.reader.export(), BACKGROUND, 8)) == set(GENERAL)
    assert model.topic_of("patient surgery therapy") == SEEDED


def test_a_seeded_topic_waits_for_its_theme(new_model):
    model = new_model(topics=6, slice="1d", seed_topic={"Eruptions": ["lava", "magma"]})
    model.stream(records(1200, 4))
    assert 0 not in {model.topic_of(text_about(theme)) for theme in THEMES}
    model.stream(records(900, 3, themes=(*THEMES, "volcano"), first_day=4))
    assert model.topic_of("crater caldera ashfall") == 0


def test_everything_combines_on_a_stream_and_in_each_slice(new_model):
    model = new_model(**EVERYTHING).stream(full_story(), size=100)
    homes = assert_in_shape(model, (*THEMES, "volcano"))
    assert_in_shape(model, slice=seconds(SECOND_DAY))
    (birth,) = model.events("birth")
    assert birth.topic_id == homes["volcano"]
    assert {word.removesuffix("de") for word in birth.words} <= words_of("volcano")
    for modality, spelling in (("", str), ("de", lambda word: word + "de")):
        arrays = model.reader.export(all_slices=True, modality=modality)
        alive = arrays["topic_word"].sum(axis=2)
        assert not alive[:4, list(arrays["topic_ids"]).index(birth.topic_id)].any()
        np.testing.assert_allclose(alive[alive > 0], 1, rtol=1e-3)
        assert (arrays["topic_word"][alive > 0] == 0).mean() > 0.5
        for day in range(6):
            assert set(top_words(arrays, SEEDED, 8, day)) <= set(map(spelling, words_of("health")))
            assert set(top_words(arrays, BACKGROUND, 8, day)) == set(map(spelling, GENERAL))


def test_an_interrupted_stream_equals_a_whole_one(tmp_path):
    rows = with_rare_words(wordy(story(300)), 500)
    rows, settings = rows[:600] + translated(rows[600:]), EVERYTHING | {"max_words": 1600}
    with opened(tmp_path / "whole", **settings) as model:
        for first in range(0, len(rows), 450):
            model.stream(rows[first : first + 450], size=150)
    for first in range(0, len(rows), 450):
        with opened(tmp_path / "broken", **({} if first else settings)) as model:
            model.stream(rows[first : first + 450], size=150)
    assert learned(tmp_path / "broken") == learned(tmp_path / "whole")


def test_the_shape_survives_evictions(new_model):
    model = new_model(max_words=1600, **EVERYTHING)
    model.stream(translated(with_rare_words(wordy(records(1800, 6)), 3000), ("en", "de")), size=100)
    live, ever = (len(model.reader.export(every)["vocabulary"]) for every in (False, True))
    assert live < ever
    assert_in_shape(model)
    assert_in_shape(model, slice=seconds(SECOND_DAY))


def test_stop_words_leave_every_language_and_the_seeds_but_not_the_tags(tmp_path):
    stopped = ["doctor", "goalde", "Sport"]
    with opened(tmp_path, **EVERYTHING) as model:
        model.stream(translated(wordy(records(900, 3))))
        model.engine.editor.add_stop_words(pb.AddStopWordsRequest(words=stopped))
    with opened(tmp_path) as model:
        model.stream(translated(wordy(records(600, 2, first_day=3))))
        assert_in_shape(model)
        for all_slices in (False, True):
            for name, word in zip(("", "de", "tag"), stopped, strict=True):
                words = model.reader.export(all_slices, modality=name)["vocabulary"]
                assert (word in words) == (name == "tag")


def test_more_topics_keep_the_shape(tmp_path):
    rows = full_story()
    with opened(tmp_path, **EVERYTHING) as model:
        before = assert_in_shape(model.stream(rows[:1200]))
    with opened(tmp_path, topics=20) as model:  # past one vector's width
        assert assert_in_shape(model) == before
        assert_in_shape(model.stream(rows[1200:]), (*THEMES, "volcano"))
        assert_in_shape(model, slice=seconds(SECOND_DAY))
        assert [topic.background for topic in model.topics()] == [True] + [False] * 19


def test_a_rebuild_with_a_shape_inherits_ids_and_labels(tmp_path):
    path = write_jsonl(tmp_path / "in.jsonl", wordy(records(1200, 4)))
    with opened(tmp_path / "old", topics=4, slice="1d") as old:
        ids = {theme: old.fit(path).topic_of(about(theme)) for theme in THEMES}
        old.label(ids["sport"], label="Football")
    with opened(tmp_path / "new", **EVERYTHING) as new:
        assert inherit(new.fit(path).engine, tmp_path / "old") == {}
    with opened(tmp_path / "new") as new:
        for theme, topic_id in ids.items():
            assert set(new.words(topic_id)[:5]) <= words_of(theme)
        for options in ({}, {"slice": at(SECOND_DAY)}):
            topics = {topic.topic_id: topic for topic in new.topics(**options)}
            assert topics[ids["sport"]].label == "Football"
            assert topics[ids["health"]].label == "Medicine"
            (background,) = (each for each in topics if topics[each].background)
            assert background not in ids.values()


@pytest.mark.parametrize(
    "change",
    [{"background": 2}, {"seed_topic": {"Other": ["rain"]}}, {"modality": {"tag": 4}}],
    ids=lambda change: next(iter(change)),
)
def test_what_the_model_cannot_follow_is_refused(tmp_path, change):
    with opened(tmp_path, **EVERYTHING) as model:
        model.stream(wordy(records(40, 1)))
    flag = "--" + next(iter(change)).replace("_", "-")
    with pytest.raises(StateError, match=f"{flag} .*--inherit"), opened(tmp_path, **change):
        pass
