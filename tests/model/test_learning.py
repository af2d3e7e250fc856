"""What the learner finds, and what other topic modellers get wrong."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.corpus import THEMES, records, text_about, write_jsonl
from tests.support.engines import at, opened, same_arrays
from topictide.errors import NotReadyError


def from_lda(rng, documents, topics=6, words=300, alpha=0.1, beta=0.05, length=60):
    truth = rng.dirichlet(np.full(words, beta), topics)
    mixtures = rng.dirichlet(np.full(topics, alpha), documents)
    draws = [rng.choice(words, length, p=mixture @ truth) for mixture in mixtures]
    return truth, [{"tokens": [f"w{word}" for word in draw]} for draw in draws]


def test_planted_topics_are_recovered(new_model, tmp_path):
    truth, rows = from_lda(np.random.default_rng(0), 3000)
    model = new_model(topics=8).fit(write_jsonl(tmp_path / "in.jsonl", rows)).reader.export()
    columns = [int(word[1:]) for word in model["vocabulary"]]
    overlap = np.sqrt(truth[:, columns]) @ np.sqrt(model["topic_word"]).T
    assert overlap.max(axis=1).min() > 0.9
    assert model["topic_word"].sum(axis=1) == pytest.approx(1)


def test_priors_follow_the_data_unless_given(new_model, tmp_path):
    def status(name, settings=(), **truth):
        _, rows = from_lda(np.random.default_rng(1), 1500, **truth)
        model = new_model(topics=6, **dict(settings))
        return model.fit(write_jsonl(tmp_path / name, rows)).status

    sparse, mixed = status("a.jsonl", alpha=0.03, beta=0.02), status("b.jsonl", alpha=0.5, beta=0.3)
    assert mixed.alpha > 2 * sparse.alpha
    assert mixed.beta > 2 * sparse.beta
    given = status("c.jsonl", {"alpha": 0.7, "beta": 0.2})
    assert (given.alpha, given.beta) == pytest.approx((0.7, 0.2))


@pytest.mark.parametrize("days", [None, 3])
def test_one_file_and_seed_give_one_model(new_model, tmp_path, days):
    rows = records(9000, days)
    shuffled = random.Random(0).sample(rows, len(rows))

    def export(name, rows, **settings):
        model = new_model(topics=40, passes=2, **settings).fit(write_jsonl(tmp_path / name, rows))
        return model.reader.export() | {"history": model.reader.export(True)["topic_word"]}

    first = export("a.jsonl", rows, threads=1)
    assert same_arrays(first, export("b.jsonl", shuffled, threads=3))
    assert not same_arrays(first, export("c.jsonl", rows, threads=1, seed=1))


def test_a_trickle_of_single_documents_forms_topics(new_model):
    model = new_model(topics=8).stream(records(40), size=1)
    assert len({model.topic_of(text_about(theme)) for theme in THEMES}) == len(THEMES)


def test_inference_before_learning_is_a_clear_error(new_model):
    with pytest.raises(NotReadyError, match="Nothing has been learned"):
        new_model().infer("goal")


def test_texts_without_known_words_get_one_answer_each(new_model):
    model = new_model(topics=4).stream(records(200))
    results = model.infer("", "the and of", "zebra quartz", "goal zebra").results
    assert [(r.known_tokens, r.unknown_tokens) for r in results] == [(0, 0), (0, 0), (0, 2), (1, 1)]
    assert [(list(r.weights), r.other_weight) for r in results[:3]] == [([], 1)] * 3
    assert sum(results[3].weights) + results[3].other_weight == pytest.approx(1)


def test_inference_is_the_same_alone_in_a_batch_and_concurrently(new_model):
    model = new_model(topics=6).stream(records(400))
    rng = random.Random(0)
    texts = [" ".join(text_about(theme, rng, 3) for theme in THEMES) + " new" for _ in range(50)]
    before = model.reader.export()
    with ThreadPoolExecutor(4) as threads:
        alone = list(threads.map(lambda text: model.infer(text).results[0], texts))
    assert alone == list(model.infer(*texts).results)
    assert same_arrays(before, model.reader.export())


def test_a_thousand_topics_with_tiny_priors_stay_finite(new_model):
    model = new_model(topics=1000, alpha=1e-9, beta=1e-9).stream(records(600, days=3))
    weights = model.infer("goal bank storm cure", min_weight=0).results[0].weights
    assert sum(weights) == pytest.approx(1, abs=1e-4)
    assert np.isfinite(model.reader.export()["topic_word"]).all()


def filler(count, start, day=0):
    """Documents on the themes, each with a word that only its neighbour shares."""
    rows = records(count, days=1, first_day=day)
    return [row | {"text": f"{row['text']} w{start + n // 2}x"} for n, row in enumerate(rows)]


def test_a_full_vocabulary_takes_a_new_word_and_history_keeps_evicted_ones(new_model):
    model = new_model(topics=4, max_words=200)
    old = [row | {"text": row["text"] + " zeppelin" * 4} for row in records(100, 1, 1, ["sport"])]
    model.stream(old + filler(400, 0))
    for day in range(1, 12):
        model.stream(filler(600, 1000 * day, day), size=100)
    new = records(200, 1, themes=["money"], first_day=12)
    model.stream([row | {"text": row["text"] + " bitcoin" * 3} for row in new], size=10)
    assert model.status.vocabulary_size <= 200
    assert model.infer("zeppelin").results[0].known_tokens == 0
    assert "bitcoin" in model.words(model.topic_of("bitcoin"))
    then = {"slice": at("2024-01-01"), "perspective": "PERSPECTIVE_AS_KNOWN_THEN"}
    assert "zeppelin" in model.words(model.topic_of("zeppelin", **then), **then)


def test_unique_ids_leave_the_state_level(new_model):
    model, sizes = new_model(topics=4, max_words=1000), []
    for part in range(6):
        ids = ([f"t{part}x{n:x}y{i}" for i in range(50)] for n in range(4000))
        model.stream([{"tokens": ["goal", *each]} for each in ids], size=1000)
        with model.engine.writer() as writer:
            sizes.append(writer.checkpoint_bytes)
    assert model.status.vocabulary_size == 1
    assert max(sizes[3:]) <= 1.1 * max(sizes[:3])


def test_an_old_model_adapts_about_as_fast_as_a_young_one(new_model):
    def after_drift(documents):
        model = new_model(topics=4, repeat_window=0)
        base = records(10_000)
        for _ in range(documents // len(base)):
            model.stream(base, size=4096, publish=False)
        drifted = [row | {"text": row["text"].replace("goal", "try")} for row in records(1000)]
        return model.stream(drifted, size=100).probability("try")

    young = after_drift(10_000)
    assert young > 0.03
    assert after_drift(300_000) == pytest.approx(young, rel=0.2)


def test_one_document_after_a_burst_moves_the_model_by_one_document(new_model):
    model = new_model(topics=4).stream(records(3000), size=3000)
    before = model.probability("goal")
    model.stream([{"text": "goal " * 10}])
    assert 0 < model.probability("goal") - before < 0.005


def test_one_huge_document_cannot_take_over_a_topic(new_model):
    model = new_model(topics=4).stream(records(400))
    model.stream([{"text": "goal " + "spam " * 100_000}])
    assert all("spam" not in model.words(topic.topic_id) for topic in model.topics())


def test_a_label_keeps_its_id_and_meaning_through_a_lull_and_a_restart(tmp_path):
    with opened(tmp_path, topics=4) as model:
        topic_id = model.stream(records(200, days=1)).topic_of(text_about("sport"))
        model.label(topic_id, label="Football")
        for day in range(1, 101):
            others = ["money", "health", "weather", "volcano" if day < 50 else "comet"]
            model.stream(records(80, 1, themes=others, first_day=day), publish=day == 100)
    with opened(tmp_path) as model:
        assert model.topic(topic_id).topic.label == "Football"
        assert model.topic_of(text_about("sport")) == topic_id
        assert set(model.words(topic_id)) <= set(THEMES["sport"].split())


def test_a_large_vocabulary_comes_back_whole(tmp_path):
    words = [f"é{n:x}語" for n in range(80_000)]
    rows = [{"tokens": words[n : n + 100]} for n in range(0, len(words), 100) for _ in range(2)]
    with opened(tmp_path, topics=4) as model:
        before = model.stream(rows).reader.export()
    with opened(tmp_path) as model:
        assert same_arrays(before, model.reader.export())
    assert set(before["vocabulary"]) == set(words)
