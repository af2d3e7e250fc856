import numpy as np
import pytest

from tests.support.corpus import THEMES, records, text_about
from tests.support.engines import at, same_arrays, seconds
from tests.support.shaped import in_language, main_topic, theme_of, top_words, translated, wordy
from topictide import limits
from topictide.document import Document
from topictide.errors import NotFoundError


def tagged(rows, language):
    return [
        row | {"text": in_language(row["text"], language), "language": language} for row in rows
    ]


def homes(model, language="en", **options):
    texts = (in_language(text_about(theme), language) for theme in THEMES)
    return [main_topic(model, text, language=language, **options) for text in texts]


def tag_of(model, *text, **fields):
    """The likeliest tag of a document's main topic."""
    return top_words(model.reader.export(modality="tag"), main_topic(model, *text, **fields), 1)[0]


def assert_tags_go_with_texts(model):
    for theme, words in THEMES.items():
        assert tag_of(model, words) == theme.title()
        home = main_topic(model, modalities={"tag": [theme.title()]})
        top = top_words(model.reader.export(), home, 30)
        assert len(set(top) & set(words.split())) >= 3


def test_a_modality_has_its_own_vocabulary_and_leads_to_the_same_topics(new_model):
    model = new_model(topics=8, modality={"tag": 5}).stream(wordy(records(800, 2)))
    text, tags = (model.reader.export(modality=name) for name in ("", "tag"))
    assert sorted(tags["vocabulary"]) == sorted(map(str.title, THEMES))
    assert not set(tags["vocabulary"]) & set(text["vocabulary"])
    assert_tags_go_with_texts(model)
    with pytest.raises(NotFoundError, match=r"'place'\. It has: text, tag"):
        model.reader.export(modality="place")


def test_values_that_the_model_was_not_told_of_change_nothing(new_model):
    rows = wordy(records(400, 2))
    with_tags, without = (
        new_model(topics=4).stream(each).reader.export()
        for each in (rows, [row | {"modalities": None} for row in rows])
    )
    assert same_arrays(with_tags, without)


def test_the_weight_says_how_much_a_value_counts_against_words(new_model):
    rows = wordy(records(800, 2))
    for weight, winner in ((1, "sport"), (20, "money")):
        model = new_model(topics=8, modality={"tag": weight}).stream(rows)
        found = tag_of(model, "goal match league coach", modalities={"tag": ["Money"]})
        assert found == winner.title()


def test_values_are_kept_as_given_but_for_spacing_and_unicode_form(new_model):
    longest = "é" * limits.VALUE_CHARACTERS
    given = [" New\x1f York\n", "New York", "Cafe\u0301", "Café", "the", "7", "", " ", longest]
    rows = [row | {"modalities": {"tag": given}} for row in records(40, 1)]
    model = new_model(topics=2, modality={"tag": 1}).stream(rows)
    for all_slices in (False, True):
        values = model.reader.export(all_slices, modality="tag")["vocabulary"]
        assert sorted(values) == ["7", "Café", "New York", "the", longest]


def test_a_token_cannot_pose_as_a_value_or_a_language(new_model):
    odd = ["\x1ftag\x1fFake", "\x1fde\x1fwort", "\x1fxx\x1f", "\x1f"]
    rows = [row | {"tokens": [*row["text"].split(), *odd]} for row in wordy(records(40, 1))]
    model = new_model(topics=2, modality={"tag": 1}).stream(rows)
    assert "Fake" not in model.reader.export(modality="tag")["vocabulary"]
    with pytest.raises(NotFoundError):
        model.reader.export(modality="de")


@pytest.mark.parametrize("days", [1, 10], ids=["within a round", "a round each"])
def test_a_modality_that_is_missing_for_ten_batches_survives(new_model, days):
    model = new_model(topics=4, slice="1d", modality={"tag": 5}, regularize={"sparse-words": 0.5})
    model.stream(wordy(records(800, 2)))
    model.stream([row | {"modalities": None} for row in wordy(records(5120, days, first_day=2))])
    assert_tags_go_with_texts(model)


def test_a_modality_may_start_late_and_bring_no_story(new_model):
    model = new_model(topics=4, slice="1d", modality={"tag": 5, "time": 1}).stream(records(900, 3))
    with pytest.raises(NotFoundError, match="No document has had a value"):
        model.reader.export(modality="tag")
    later = records(900, 3, first_day=3)
    model.stream([row | {"modalities": {"tag": [theme_of(row).title()]}} for row in later])
    assert_tags_go_with_texts(model)
    assert not model.events()


def test_time_is_the_day_in_the_models_zone(new_model):
    days = {"sport": 1, "money": 2, "health": 3, "weather": 4}
    rows = [row | {"timestamp": f"2024-01-0{days[theme_of(row)]}T23:00"} for row in records(800)]
    model = new_model(topics=4, slice="1y", timezone="Asia/Tokyo", modality={"time": 2})
    dates = model.stream(rows).reader.export(modality="time")
    for home, day in zip(homes(model), days.values(), strict=True):
        assert top_words(dates, home, 1) == [date := f"2024-01-0{day + 1}"]
        assert main_topic(model, modalities={"time": [date]}) == home
        assert main_topic(model, time=seconds(f"{date}T03:00")) == home


def test_a_past_slice_has_the_values_of_its_time(new_model):
    model = new_model(topics=4, slice="1d", modality={"author": 3})
    for day, name in ((0, "Ada"), (4, "Bo")):
        rows = records(1200, 4, first_day=day)
        model.stream([r | {"modalities": {"author": [f"{name} {theme_of(r)}"]}} for r in rows])
    sport, every = homes(model)[0], model.reader.export(all_slices=True, modality="author")
    assert [top_words(every, sport, 1, day)[0] for day in (0, 7)] == ["Ada sport", "Bo sport"]
    assert model.words(sport, modality="author", slice=at("2024-01-01"))[0] == "Ada sport"
    assert model.words(sport, modality="author")[0] == "Bo sport"


def test_translations_put_every_language_in_one_space(new_model):
    model = new_model(topics=4, slice="1d").stream(translated(records(800, 2)))
    assert len(set(homes(model))) == 4
    for language in ("de", "fr"):
        assert homes(model, language) == homes(model)
        assert homes(model, language, slice=seconds("2024-01-01")) == homes(model)
        words = model.reader.export(modality=language)["vocabulary"]
        assert sorted(words) == sorted(in_language(" ".join(THEMES.values()), language).split())
    regional = Document(in_language(text_about("sport"), "de"), language="DE-at")
    assert model.reader.mixtures([regional]).known_tokens == [20]


def test_single_language_documents_go_on_from_the_translations(new_model):
    model = new_model(topics=4, slice="1d").stream(translated(records(400, 1)))
    later = tagged(records(3000, 10, first_day=1), "de")
    model.stream([row | {"text": f"{row['text']} neu{theme_of(row)}"} for row in later])
    assert homes(model, "de") == homes(model, "fr") == homes(model)
    assert [main_topic(model, f"neu{theme}", language="de") for theme in THEMES] == homes(model)
    assert "neusport" not in model.reader.export()["vocabulary"]


def test_a_stream_in_one_other_language_is_plain_text(new_model):
    rows = [row | {"text": row["text"] + " und"} for row in tagged(records(400, 2), "de")]
    model = new_model(topics=4).stream(rows)
    assert len(set(homes(model, "de"))) == 4
    assert model.topic_of("goalde matchde") == homes(model, "de")[0]
    words = model.reader.export()["vocabulary"]
    assert ("goalde" in words, "und" in words) == (True, False)
    with pytest.raises(NotFoundError, match="It has: text"):
        model.reader.export(modality="de")


def test_a_language_that_came_alone_is_linked_by_later_translations(new_model):
    model = new_model(topics=4, slice="1d").stream(tagged(records(600, 2), "de"))
    model.stream(translated(records(1500, 5, first_day=2), ("en", "de")))
    assert len(set(homes(model))) == 4
    assert homes(model, "de") == homes(model)


def test_a_text_and_its_translations_are_one_document(new_model):
    rows = [r | {"translations": {"de": in_language(r["text"], "de")}} for r in records(400, 1)]
    model = new_model(topics=4).stream(rows)
    assert model.status.documents == 400
    assert homes(model, "de") == homes(model)


def test_translations_without_the_models_language_still_show_words(new_model):
    model = new_model(topics=4).stream(translated(records(400, 1), ("de", "fr")))
    assert homes(model, "de") == homes(model, "fr")
    assert all(topic.label and topic.words for topic in model.topics())
    np.testing.assert_allclose(model.reader.export()["topic_word"].sum(axis=1), 1)
