"""Stories that really broke, found with the defaults in the slice where they did."""

import random
from datetime import timedelta

import numpy as np
import pytest
from scipy.special import xlogy

from tests.support.corpus import NEW_THEMES, START, text_about, write_jsonl
from tests.support.engines import day_of


@pytest.fixture
def fit(new_model, tmp_path):
    return lambda rows, width: new_model(slice=width).fit(write_jsonl(tmp_path / "in.jsonl", rows))


def days_with(word, events):
    return [day_of(event.slice_start) for event in events if word in event.words]


def test_headlines_by_month(corpus, fit):
    model = fit(corpus("headlines"), "1mo")
    births = model.events("birth")
    assert days_with("coronavirus", births)[0] == "2020-01-01"
    assert days_with("fukushima", births)[0] == "2011-03-01"
    assert len(births) <= 2 * model.status.slices


def test_abstracts_by_year(corpus, fit):
    births = fit(corpus("acl-abstracts"), "1y").events("birth")
    assert days_with("bert", births)[0] == "2019-01-01"
    assert days_with("llms", births)[0] in ("2022-01-01", "2023-01-01")


def test_reuters_by_day(corpus, fit):
    model = fit(corpus("reuters-1987"), "1d")
    assert "1987-04-13" in days_with("texaco", model.events("birth", "burst"))
    assert "1987-10-19" in days_with("dow", model.events("birth"))


def shuffled(rows, size):
    rows = random.Random(size).sample(rows, len(rows) // size * size)
    for number, row in enumerate(rows):
        row["timestamp"] = (START + timedelta(days=number // size)).isoformat()
    return rows


@pytest.mark.parametrize(
    ("name", "size"),
    [("reuters-1987", 50), ("reuters-1987", 500), ("headlines", 500), ("headlines", 25_000)],
)
def test_shuffled_dates_give_no_stories(corpus, fit, name, size):
    model = fit(shuffled(corpus(name), size), "1d")
    assert len(model.events("birth", "burst")) <= model.status.slices / 50


@pytest.mark.parametrize("size", [500, 25_000])
def test_a_theme_planted_in_real_news_is_born_at_once(corpus, fit, size):
    rows, rng = shuffled(corpus("headlines"), size)[: 4 * size], random.Random(0)
    for row in rng.sample(rows[3 * size :], size * 3 // 100):
        row["text"] = text_about("comet", rng, 8) + " " + " ".join(row["text"].split()[:8])
    (birth,) = fit(rows, "1d").events("birth")
    assert day_of(birth.slice_start) == "2024-01-04"
    assert set(birth.words[:5]) <= set(NEW_THEMES["comet"].split())


def test_a_few_topics_do_not_take_all_text_from_many(corpus, tmp_path, new_model):
    path = write_jsonl(tmp_path / "papers.jsonl", corpus("acl-abstracts", until="2019-01-01"))
    shares = np.array([t.share for t in new_model(topics=1000, slice="1y").fit(path).topics()])
    assert np.exp(-xlogy(shares, shares).sum()) > 250  # the effective number of topics


def test_small_topics_do_not_die_out_over_many_rounds(corpus, tmp_path, new_model):
    path = write_jsonl(tmp_path / "reuters.jsonl", corpus("reuters-1987", until="1987-04-01"))
    shares = np.array([t.share for t in new_model(topics=100, slice="1d").fit(path).topics()])
    assert np.exp(-xlogy(shares, shares).sum()) > 55  # the effective number of topics
