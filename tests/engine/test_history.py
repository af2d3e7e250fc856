"""Topics in past slices, and how they change."""

import numpy as np
import pytest

from tests.support.corpus import records, text_about, write_jsonl
from tests.support.engines import at, opened
from topictide.errors import InvalidInputError, NotFoundError
from topictide_client.v1 import topic_service_pb2 as pb

THEN = pb.PERSPECTIVE_AS_KNOWN_THEN


def drifting(size=200):
    """Ten days. From the sixth, sport says "arena" for "stadium"; on the last it is half of all."""
    rows = records(9 * size, days=9)
    rows += records(size, 1, themes=["sport", "money", "sport", "health"], first_day=9)
    for row in rows[5 * size :]:
        row["text"] = row["text"].replace("stadium", "arena")
    return rows


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with opened(tmp_path_factory.mktemp("state"), topics=4) as model:
        model.sport = model.stream(drifting()).topic_of(text_about("sport"))
        yield model


def probability(model, word, day, **options):
    words = model.topic(model.sport, slice=at(day), words=50, **options).topic.words
    return next((each.probability for each in words if each.word == word), 0)


def test_hindsight_knows_what_came_later(model):
    assert probability(model, "arena", "2024-01-05", perspective=THEN) == 0
    assert (
        0.01 < probability(model, "arena", "2024-01-05") < probability(model, "arena", "2024-01-09")
    )
    assert probability(model, "stadium", "2024-01-01") > 3 * probability(
        model, "stadium", "2024-01-10"
    )


def test_a_longer_half_life_is_smoother(new_model, model):
    smooth = new_model(topics=4, half_life=5).stream(drifting())
    smooth.sport = smooth.topic_of(text_about("sport"))
    assert probability(smooth, "arena", "2024-01-02") > 1.5 * probability(
        model, "arena", "2024-01-02"
    )


def test_inference_can_ask_for_a_past_slice(model):
    def weight(day):
        result = model.infer("arena", slice=at(day), perspective=THEN, min_weight=0).results[0]
        return result.weights[list(result.topic_ids).index(model.sport)]

    assert weight("2024-01-02") < 0.5 < weight("2024-01-09")
    with pytest.raises(NotFoundError, match="before the first slice"):
        weight("2020-01-01")


def test_words_rise_and_fall(model):
    topic = model.topic(model.sport, slice=at("2024-01-06"))
    assert (topic.rising[0].word, topic.falling[0].word) == ("arena", "stadium")
    assert topic.rising[0].before == 0
    assert topic.rising[0].after == pytest.approx(1 / 12, abs=0.03)


def test_two_slices_are_compared(model):
    request = pb.CompareSlicesRequest(before=at("2024-01-02"))
    changes = {c.topic.topic_id: c for c in model.reader.compare_slices(request).changes}
    sport, weather = changes[model.sport], changes[model.topic_of("storm rain")]
    assert (sport.share_before, sport.share_after) == pytest.approx((0.25, 0.5), abs=0.01)
    assert (sport.rising[0].word, sport.falling[0].word) == ("arena", "stadium")
    assert weather.share_after == pytest.approx(0, abs=0.01)
    assert set(list(changes)[:2]) == {model.sport, weather.topic.topic_id}


@pytest.mark.parametrize("perspective", [pb.PERSPECTIVE_HINDSIGHT, THEN])
def test_a_word_has_one_probability_in_every_view(model, perspective):
    request = pb.GetWordPathRequest(word="ARENA", perspective=perspective)
    path = model.reader.get_word_path(request).paths[0]
    exported = model.reader.export(all_slices=True, as_known_then=perspective == THEN)
    column = list(exported["vocabulary"]).index("arena")
    assert path.topic_id == model.sport
    assert path.probabilities == pytest.approx(
        exported["topic_word"][:, model.sport, column], abs=1e-5
    )
    assert path.probabilities[7] == pytest.approx(
        probability(model, "arena", "2024-01-08", perspective=perspective), abs=1e-5
    )
    assert all(np.less(path.lows, path.probabilities) & np.less(path.probabilities, path.highs))
    uses = sum(row["text"].count("arena") for row in drifting())
    assert sum(path.counts) == pytest.approx(uses, rel=0.02)
    assert list(path.counts[:5]) == [0] * 5


def test_typical_documents_come_from_their_topic_and_slice(model):
    texts = {row["id"]: row for row in drifting()}
    documents = model.topic(model.sport, slice=at("2024-01-03")).documents
    assert len(documents) == 3
    for document in documents:
        assert document.id.startswith("sport")
        assert texts[document.id]["timestamp"].startswith("2024-01-03")
        assert texts[document.id]["text"] == document.excerpt


def test_automatic_labels_are_distinctive_and_yield_to_the_users(new_model):
    rows = [row | {"text": row["text"] + " news news"} for row in records(400)]
    model = new_model(topics=4).stream(rows)
    sport = model.topic_of(text_about("sport"))
    automatic = model.topic(sport).topic.label
    assert "news" in model.words(sport)
    assert "news" not in automatic
    assert model.label(sport, label="Football").topic.label == "Football"
    assert model.label(sport, label="").topic.label == automatic


def test_a_version_can_be_pinned_while_the_model_moves_on(new_model):
    model = new_model(topics=4).stream(records(200))
    first = model.infer("goal bank")
    assert model.infer("goal bank", model_version=first.model_version) == first
    for seed in range(1, 70):
        model.stream(records(3, seed=seed))
    assert model.infer("goal bank", model_version=first.model_version) == first
    assert model.infer("goal bank").results != first.results
    with pytest.raises(NotFoundError, match="not kept"):
        model.infer("goal", model_version=first.model_version + 1)


def test_many_small_versions_add_up_to_the_same_slice(new_model):
    model = new_model(topics=4).stream(records(2100, 1), size=2100)
    for seed in range(1, 41):
        model.stream(records(10, 1, seed, ["sport"]))
    (only,) = model.slices()
    assert only.documents == 2500
    assert max(only.shares) == pytest.approx((525 + 400) / 2500, abs=0.01)
    path = model.reader.get_word_path(pb.GetWordPathRequest(word="goal")).paths[0]
    assert path.counts[0] == pytest.approx(925 * 20 / 12, rel=0.1)


def stored_spans(model):
    with model.engine.database.reading() as connection:
        query = "SELECT DISTINCT first, last FROM counts WHERE until IS NULL"
        return connection.execute(query).fetchall()


def test_serve_coarsens_old_words_but_never_shares_and_fit_nothing(new_model, tmp_path):
    rows = []
    for day in range(150):
        themes = ["sport"] if day % 7 == 5 else ["money", "health", "weather"]
        rows += records(45, 1, themes=themes, first_day=day)
    served = new_model(topics=4, full_slices=8)
    for first in range(0, len(rows), 1000):
        served.stream(rows[first : first + 1000])
    assert len(stored_spans(served)) < 25
    sport = served.topic_of("goal match", slice=at("2024-01-06"))
    assert [round(p.share) for p in served.timeline(sport)] == [d % 7 == 5 for d in range(150)]
    path = served.reader.get_word_path(pb.GetWordPathRequest(word="goal")).paths
    uses = sum(row["text"].count("goal") for row in rows)
    assert sum(sum(each.counts) for each in path) == pytest.approx(uses, rel=0.02)

    fitted = new_model(topics=4, full_slices=8).fit(write_jsonl(tmp_path / "in.jsonl", rows))
    assert len(stored_spans(fitted.stream(records(45, 1, first_day=150)))) == 151


def test_an_export_takes_a_range_and_refuses_what_cannot_fit(model, monkeypatch):
    since, until = at("2024-01-03").seconds, at("2024-01-05").seconds
    part, whole = model.reader.export(True, since, until), model.reader.export(True)
    assert part["slice_start"].tolist() == [since, since + 86_400]
    assert part["topic_word"] == pytest.approx(whole["topic_word"][2:4])
    monkeypatch.setattr("os.sysconf", lambda _: 64)
    with pytest.raises(InvalidInputError, match="--since"):
        model.reader.export(True)


def test_a_word_is_followed_in_the_topics_that_use_it_in_the_range(new_model):
    rows = records(400, 1, themes=["sport"]) + records(400, 1, themes=["money"])
    rows += records(400, 1, themes=["money", "sport"], first_day=1)
    for number, row in enumerate(rows):
        if number < 400 or (number >= 800 and row["id"].startswith("money")):
            row["text"] += " record"
    model = new_model(topics=2).stream(rows, size=len(rows))

    def paths(**span):
        return model.reader.get_word_path(pb.GetWordPathRequest(word="record", **span)).paths

    sport, money = (model.topic_of(text_about(theme)) for theme in ("sport", "money"))
    assert paths()[0].topic_id == sport
    assert paths(since=at("2024-01-02"))[0].topic_id == money
    assert not paths(since=at("2024-02-01"))


def test_a_stray_future_date_is_not_the_newest_slice(new_model):
    stray = {"id": "stray", "text": text_about("sport"), "timestamp": "2999-01-01"}
    model = new_model(topics=4).stream(drifting()[:1200]).stream([stray])
    compared = model.reader.compare_slices(pb.CompareSlicesRequest())
    assert (compared.before.start, compared.after.start) == (at("2024-01-05"), at("2024-01-06"))
    sport = model.topic(model.topic_of(text_about("sport")))
    assert sport.rising[0].word == "arena"
    assert "stray" not in [document.id for document in sport.documents]


def test_the_first_slice_has_none_before_it(model):
    with pytest.raises(NotFoundError, match="No earlier slice"):
        model.reader.compare_slices(pb.CompareSlicesRequest(after=at("2024-01-01")))


def test_a_stray_future_date_in_a_file_closes_nothing_and_stops_no_coarsening(new_model, tmp_path):
    stray = {"text": text_about("sport"), "timestamp": "2999-01-01"}
    model = new_model(topics=4, full_slices=8, slice="1d")
    model.fit(write_jsonl(tmp_path / "in.jsonl", [*records(200, days=2), stray]))
    assert model.status.watermark.ToDatetime().date().isoformat() == "2024-01-02"
    model.stream(records(45 * 100, days=100, first_day=2))
    assert len(stored_spans(model)) < 50
