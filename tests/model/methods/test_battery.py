"""What every method must do."""

from typing import get_args

import numpy as np
import pytest

from tests.model.methods.planted import as_records, draw_counts, matched
from tests.support.corpus import THEMES, records, text_about, write_jsonl
from tests.support.engines import at, opened, same_arrays
from topictide.document import Document
from topictide.engine import options
from topictide.engine.intake import Intake
from topictide.errors import InvalidInputError, StateError
from topictide.settings import Method, Settings
from topictide.streams import file_plan

EVERY = [{"method": name} for name in get_args(Method)] + [{"method": "gibbs", "samples": "best"}]
WITH_TOPICS = [each for each in EVERY if each["method"] != "unigram"]


def over(choices):
    return pytest.mark.parametrize("method", choices, ids=lambda each: "-".join(each.values()))


def sized(method, topics):
    return method if method["method"] == "unigram" else method | {"topics": topics}


@over(WITH_TOPICS)
def test_planted_topics_are_recovered(new_model, tmp_path, method):
    rng = np.random.default_rng(0)
    topics = rng.dirichlet(np.full(200, 0.05), 5)
    alpha = 0.01 if method["method"] == "mixture" else 0.1
    counts = draw_counts(rng, rng.dirichlet(np.full(5, alpha), 2500), topics, 40)
    path = write_jsonl(tmp_path / "in.jsonl", as_records(counts))
    ids, overlaps = matched(new_model(topics=7, passes=5, **method).fit(path), topics)
    assert len(set(ids)) == 5
    assert overlaps.min() > 0.9


def test_the_unigram_is_the_words_frequencies(new_model, tmp_path):
    rng = np.random.default_rng(0)
    counts = rng.multinomial(20, rng.dirichlet(np.ones(50)), 5000)
    path = write_jsonl(tmp_path / "in.jsonl", as_records(counts))
    arrays = new_model(method="unigram", passes=3).fit(path).reader.export()
    frequencies = counts.sum(axis=0)[[int(word[1:]) for word in arrays["vocabulary"]]]
    assert arrays["topic_word"] == pytest.approx(frequencies[None] / counts.sum(), abs=1e-5)


@over(EVERY)
def test_a_seed_gives_one_model_on_any_threads(new_model, tmp_path, method):
    path = write_jsonl(tmp_path / "in.jsonl", records(3000))

    def export(**settings):
        return new_model(passes=3, **sized(method, 20), **settings).fit(path).reader.export()

    first = export(threads=1)
    assert same_arrays(first, export(threads=3))
    assert method["method"] == "unigram" or not same_arrays(first, export(seed=1))


@over(EVERY)
def test_a_restart_changes_nothing(new_model, tmp_path, method):
    before, after = records(500, days=2), records(500, days=2, first_day=2)
    whole = new_model(**sized(method, 6)).stream(before).stream(after)
    with opened(tmp_path / "state", **sized(method, 6)) as model:
        model.stream(before)
    with opened(tmp_path / "state") as model:
        assert same_arrays(whole.reader.export(), model.stream(after).reader.export())
        assert whole.infer("goal bank").results == model.infer("goal bank").results


@over([each for each in EVERY if "gibbs" in each["method"]])
@pytest.mark.parametrize("batches", [3, 6])
def test_a_sampler_resumes_in_the_middle_of_its_passes(
    new_model, tmp_path, monkeypatch, method, batches
):
    monkeypatch.setattr(file_plan, "_BATCH_DOCUMENTS", 4096)  # two to a pass
    path, state = write_jsonl(tmp_path / "in.jsonl", records(4500)), tmp_path / "state"
    settings = method | {"topics": 6, "passes": 5}
    taken, take = [], Intake.take
    with opened(state, **settings) as model, pytest.MonkeyPatch.context() as patch:

        def take_then_stop(intake, batch):
            if len(taken) < batches:
                taken.append(take(intake, batch))
            else:
                model.engine.stopping.set()

        patch.setattr(Intake, "take", take_then_stop)
        assert model.fit(path).status.documents == 0
    with opened(state) as model:
        resumed = model.fit(path).reader.export()
    assert same_arrays(resumed, new_model(**settings).fit(path).reader.export())


@over(EVERY)
def test_infer_is_sound_and_the_same_alone_and_in_a_batch(in_process, tmp_path, method):
    with opened(tmp_path / "state", **sized(method, 6)) as model:
        model.stream([*records(400), {"text": "the and of"}])
    texts = ["", "zebra", "goal", "goal bank storm cure", "goal " * 50_000, text_about("money")]
    service = in_process(tmp_path / "state")
    with service.client() as client:
        results = client.infer(texts, min_weight=0).results
        assert list(results) == [client.infer([text], min_weight=0).results[0] for text in texts]
        assert client.topic(results[-1].topic_ids[0]).topic.words[0].probability > 0.01
    assert [(list(each.weights), each.other_weight) for each in results[:2]] == [([], 1)] * 2
    assert [sum(each.weights) for each in results[2:]] == pytest.approx([1] * 4, abs=1e-5)


@over(EVERY)
def test_intervals_hold_their_weights(new_model, method):
    model = new_model(**sized(method, 6)).stream(records(400))
    with model.engine.writer() as writer:
        topics, tokenizer = writer.shelf.newest.topics, writer.intake.tokenizer
    short = "goal match bank shares"
    counts = tokenizer.count([Document(text) for text in ("", short, f"{short} " * 50)])
    mixtures = topics.mixtures(counts, intervals=True)
    assert (mixtures.lows <= mixtures.weights).all()
    assert (mixtures.weights <= mixtures.highs).all()
    empty, few, many = (mixtures.highs - mixtures.lows).max(axis=1)
    assert empty == 0
    assert method["method"] in ("mixture", "unigram") or many < few / 2


@over(WITH_TOPICS)
def test_a_story_is_born_and_past_slices_keep_their_topics(new_model, method):
    model = new_model(topics=6, **method).stream(records(1600, days=4))
    model.stream(records(800, days=2, themes=(*THEMES, "volcano"), first_day=4))
    (birth,) = model.events("birth")
    assert model.topic_of(text_about("volcano")) == birth.topic_id
    then = {"slice": at("2024-01-02")}
    result = model.infer(text_about("sport"), min_weight=0, **then).results[0]
    assert birth.topic_id not in result.topic_ids
    assert sum(result.weights) == pytest.approx(1, abs=1e-5)
    assert model.words(result.topic_ids[0], **then)[0] in THEMES["sport"].split()


def test_the_unigram_keeps_its_one_topic_through_a_story(new_model):
    model = new_model(method="unigram").stream(records(1600, days=4))
    model.stream(records(800, days=2, themes=(*THEMES, "volcano"), first_day=4))
    assert [topic.topic_id for topic in model.topics()] == [0]
    assert len(model.slices()) == 6


@over(WITH_TOPICS)
def test_topics_can_grow(tmp_path, method):
    with opened(tmp_path, topics=5, **method) as model:
        model.stream(records(400, days=1))
    with opened(tmp_path, topics=18) as model:
        model.stream(records(400, days=1, first_day=1))
        assert len(model.topics()) == 18
        assert len({model.topic_of(text_about(theme)) for theme in THEMES}) == len(THEMES)


@over(WITH_TOPICS)
@pytest.mark.parametrize("prior", [1e-9, 1e3])
def test_extreme_priors_stay_finite(new_model, method, prior):
    priors = {"beta": prior}
    if method["method"] not in ("plsa", "correlated", "mixture"):
        priors["alpha"] = prior
    model = new_model(topics=70, **priors, **method).stream(records(300, days=2))
    weights = model.infer("goal bank storm cure", min_weight=0).results[0].weights
    assert sum(weights) == pytest.approx(1, abs=1e-4)
    assert np.isfinite(model.reader.export()["topic_word"]).all()


@over(WITH_TOPICS)
def test_a_modality_is_learned(new_model, method):
    rows = [row | {"modalities": {"desk": [row["id"].split("-")[0]]}} for row in records(400)]
    model = new_model(topics=5, modality={"desk": 3}, **method).stream(rows)
    for theme in THEMES:
        assert model.words(model.topic_of(text_about(theme)), modality="desk")[0] == theme


@over(WITH_TOPICS)
def test_seeds_and_levels_are_honoured(new_model, method):
    seeds = {"Rain": THEMES["weather"].split()[:4], "Cash": THEMES["money"].split()[:4]}
    model = new_model(topics=6, seed_topic=seeds, levels=[2], phrases=False, **method)
    model.stream(records(800))
    for topic_id, theme in enumerate(("weather", "money")):
        words = model.words(topic_id)
        assert len(words) > 4
        assert set(words) <= set(THEMES[theme].split())


@over([each for each in WITH_TOPICS if each["method"] in ("variational", "plsa", "correlated")])
def test_regularizers_act_on_the_steps_that_take_them(new_model, method):
    def topics_used(**regularize):
        model = new_model(topics=6, regularize=regularize, **method).stream(records(400))
        return len(model.infer(f"{text_about('sport')} bank", min_weight=0).results[0].weights)

    assert topics_used(**{"sparse-topics": 0.5, "sparse-words": 0.5}) < topics_used()


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"samples": "best"}, "--samples"),
        ({"method": "plsa", "alpha": 0.1}, "--alpha"),
        ({"method": "correlated", "alpha": 0.1}, "--alpha"),
        ({"method": "correlated", "topics": 501}, "--topics"),
        ({"method": "gibbs", "regularize": {"smooth": 0.1}}, "--regularize smooth"),
        ({"method": "mixture", "regularize": {"sparse-topics": 0.1}}, "sparse-topics"),
        ({"method": "mixture", "background": 1}, "--background"),
        ({"method": "unigram", "topics": 2}, "--topics"),
        ({"method": "unigram", "levels": [1]}, "--levels"),
    ],
)
def test_a_senseless_combination_is_refused_by_name(tmp_path, settings, named):
    with pytest.raises(InvalidInputError, match=named) as refusal:
        options.check(Settings(state=tmp_path / "state", **settings))
    assert f"--method {settings.get('method', 'collapsed')}" in str(refusal.value)


def test_a_state_keeps_its_method(tmp_path):
    with opened(tmp_path, method="plsa", topics=4) as model:
        model.stream(records(40))
    with pytest.raises(StateError, match="--method plsa"), opened(tmp_path, method="gibbs"):
        pass
    with pytest.raises(InvalidInputError, match="--method plsa"), opened(tmp_path, samples="best"):
        pass


@pytest.mark.parametrize(
    "settings",
    [{"method": "correlated"}, {"method": "gibbs"}, {"regularize": {"sparse-topics": 1}}],
    ids=["correlated", "gibbs", "sparse-topics"],
)
def test_topics_stay_alive_over_years_of_short_texts(new_model, corpus, tmp_path, settings):
    path = write_jsonl(tmp_path / "in.jsonl", corpus("headlines", since="2021"))
    model = new_model(topics=50, slice="1mo", **settings).fit(path)
    shares = [topic.share for topic in model.topics()]
    assert max(shares) < 0.15
    assert np.median(shares) > 0.01
