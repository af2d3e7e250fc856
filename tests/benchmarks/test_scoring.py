"""The splitter and the scorer, on planted topics whose right scores are known."""

import math

import numpy as np
import pytest

from benchmarks.figures import Figure, table
from benchmarks.scoring import score
from benchmarks.splits import make_split, seconds_of
from tests.support import corpus

THEMES = [words.split() for words in corpus.THEMES.values()]
WORDS = np.array([word for theme in THEMES for word in theme])
PLANTED = np.array([[word in theme for word in WORDS] for theme in THEMES]) / 12


@pytest.fixture(scope="module")
def split():
    return make_split(corpus.records(1000))


def model(topic_word, vocabulary=WORDS, **more):
    return {"vocabulary": vocabulary, "topic_word": topic_word, **more}


def test_a_tenth_is_held_out_and_halved(split):
    assert split.train.shape == (900, 48)
    assert set((split.shown + split.hidden).sum(axis=1).flat) == {20}
    assert split.shown.sum() == pytest.approx(1000, abs=100)
    for record, tokens in zip(split.records, split.tokens(), strict=True):
        assert sorted(record["text"].split()) == sorted(tokens)
        assert "timestamp" not in record


def test_a_uniform_model_scores_the_size_of_the_vocabulary(split):
    assert score(split, model(np.ones((3, 48)))).perplexity == pytest.approx(48)


def test_the_planted_topics_score_the_size_of_a_theme(split):
    result = score(split, model(PLANTED))

    assert result.perplexity == pytest.approx(12, rel=0.02)
    alone, together = 1 - (11 / 12) ** 20, 1 - 2 * (11 / 12) ** 20 + (10 / 12) ** 20
    npmi = 2 * math.log(alone / 4) / math.log(together / 4) - 1
    assert result.npmi == pytest.approx(npmi, abs=0.02)


def test_word_order_foreign_words_and_empty_topics_do_not_matter(split):
    wider = np.zeros((5, 50))
    wider[:4, :48], wider[:4, 48:] = PLANTED[:, ::-1], 0.3

    result = score(split, model(wider, np.append(WORDS[::-1], ["aardvark", "zebra"])))

    assert result == pytest.approx(score(split, model(PLANTED)))


def test_perplexity_agrees_with_a_token_by_token_reference(split):
    topics = np.random.default_rng(0).dirichlet(np.full(48, 0.3), 3)
    likes = 0.999 * topics.T + 0.001 / 48

    def log_likelihood(shown, hidden, prior):
        mixture = np.full(3, 1 / 3)
        for _ in range(30):
            counts = np.full(3, prior)
            for word in np.repeat(shown.indices, shown.data):
                counts += mixture * likes[word] / (mixture @ likes[word])
            mixture = counts / counts.sum()
        return sum(math.log(mixture @ likes[w]) for w in np.repeat(hidden.indices, hidden.data))

    best = max(
        sum(log_likelihood(*pair, prior) for pair in zip(split.shown, split.hidden, strict=True))
        for prior in (0.01, 0.03, 0.1, 0.3)
    )
    expected = math.exp(-best / split.hidden.sum())
    assert score(split, model(topics, split.words)).perplexity == pytest.approx(expected)


def test_a_dated_document_is_scored_in_its_own_slice():
    days = [
        corpus.records(200, days=1, themes=[theme], first_day=day)
        for day, theme in enumerate(corpus.THEMES)
    ]
    split = make_split([record for day in days for record in day], dated=True)
    starts = np.array([seconds_of(day[0]) for day in days])
    slices = PLANTED[:, np.newaxis]

    assert score(split, model(slices, slice_start=starts)).perplexity == pytest.approx(12, rel=0.01)
    assert score(split, model(slices[::-1], slice_start=starts)).perplexity > 10_000


def test_a_figure_is_judged_by_its_median():
    rows = table(
        [
            Figure("at the bound", [1, 5, 9], ("≤", 5)),
            Figure("one good seed", [1, 5, 9], ("<", 5)),
            Figure("not a number", [math.nan], ("≥", 5)),
            Figure("no target", [1234.5]),
        ]
    ).splitlines()[2:]

    assert [row.split("|")[-2].strip() for row in rows] == ["pass", "MISS", "MISS", ""]
