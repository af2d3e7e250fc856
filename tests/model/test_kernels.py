"""The kernels against the same steps in plain numpy."""

import numpy as np
import pytest

from topictide.model import dense, kernels
from topictide.model.kernels import Collapsed, Rows
from topictide.model.lanes import padded
from topictide.model.rows import MOST_REPEATS, MOST_TOKENS, MOST_WORDS, known_rows
from topictide.model.tables import Schedule, Tables, set_terms
from topictide.text.counts import Counts
from topictide.text.words import WordList

WORDS = 60


def random_documents(rng, count):
    sizes = rng.integers(0, 14, count)
    rows = np.concatenate([rng.choice(WORDS, size, replace=False) for size in sizes])
    counts = rng.integers(1, 4, len(rows)).astype(np.float32)
    return Rows(np.append(0, np.cumsum(sizes)), rows.astype(np.int32), counts)


def widened(values):
    topics = values.shape[-1]
    padding = [(0, 0)] * (values.ndim - 1) + [(0, padded(topics) - topics)]
    return np.pad(values, padding).astype(np.float32)


def slow_shares(likes, counts, alpha, sweeps, guess=0):
    shares = np.zeros_like(likes)
    for sweep in range(sweeps):
        shares = likes * ((shares.sum(axis=0) - shares if sweep else guess) + alpha)
        shares *= (counts / shares.sum(axis=1))[:, None]
    return shares


@pytest.mark.parametrize("topics", [1, 5, 16, 37])
def test_inference_matches_the_reference(topics):
    rng = np.random.default_rng(topics)
    documents, likes = random_documents(rng, 30), rng.dirichlet(np.ones(WORDS), topics).T
    alpha, totals = rng.uniform(0.05, 0.5, topics), np.zeros((30, padded(topics)), np.float32)
    kernels.infer(
        Collapsed(),
        documents,
        np.ascontiguousarray(widened(likes)),
        widened(alpha),
        6,
        0.0,
        totals,
        None,
    )
    for d in range(30):
        its = slice(*documents.indptr[d : d + 2])
        expected = slow_shares(likes[documents.rows[its]], documents.counts[its], alpha, 6)
        assert totals[d] == pytest.approx(widened(expected.sum(axis=0)), abs=1e-3)


@pytest.mark.parametrize(("words", "heaviest"), [(3, 1), (15, 1), (120, 1), (120, 150)])
def test_inference_to_a_tolerance_ends_where_the_reference_does(words, heaviest):
    rng = np.random.default_rng(words)
    likes, alpha = rng.dirichlet(np.full(words, 0.5), 20).T + 1e-4, np.full(20, 0.5)
    counts = np.append(heaviest, rng.integers(1, 4, words - 1)).astype(np.float32)
    documents = Rows(np.array([0, words]), np.arange(words, dtype=np.int32), counts)
    model, totals = np.ascontiguousarray(widened(likes)), np.zeros((1, 32), np.float32)
    kernels.infer(Collapsed(), documents, model, widened(alpha), 500, 1e-5, totals, None)
    expected = slow_shares(likes, counts, alpha, 2000).sum(axis=0)
    assert totals[0] == pytest.approx(widened(expected), abs=1e-3 * float(counts.sum()))


@pytest.mark.parametrize(("topics", "parts", "modalities"), [(3, 1, 1), (20, 2, 1), (33, 5, 3)])
def test_learning_matches_the_reference(topics, parts, modalities):
    rng = np.random.default_rng(topics)
    documents, alpha, beta = random_documents(rng, 45), rng.uniform(0.05, 0.5, topics), 0.08
    own, recent, lasting = rng.gamma(0.3, 3, (3, WORDS, topics))
    past = 0.5 * recent + 0.1 * lasting
    schedule = Schedule(np.array([0, 20, 21, 45]), np.array([2, 1.5, 1, 1.0]), rng.random(3), 5)
    width = padded(topics)
    kinds = rng.integers(0, modalities, WORDS).astype(np.uint8)
    members = np.arange(modalities)[:, None] == kinds
    tables = Tables(
        widened(own), widened(members @ own).astype(float), widened(recent), 0.5,
        widened(lasting), 0.1, members @ past, kinds, np.zeros((modalities, 2, width), np.float32),
        np.zeros((modalities, width), np.float32), np.zeros(modalities), widened(alpha),
        np.full(modalities, beta),
        np.ones(topics), members.sum(axis=1),
    )  # fmt: skip
    totals, tally = np.zeros((45, width), np.float32), np.zeros((WORDS, width), np.float32)
    scratch = np.empty(1000 * width, np.float32), np.empty(1000, np.float32)
    set_terms(tables, 2.0)
    dense.learn(
        Collapsed(),
        np.zeros(32, np.int64),
        parts,
        documents,
        schedule,
        tables,
        totals,
        *scratch,
        tally,
        None,
    )

    expected_tally = np.zeros_like(own)
    for step, weight in enumerate(schedule.own_weights):
        counts = past + own * schedule.own_scales[step]
        sizes, words = (members @ counts + 1)[kinds], members.sum(axis=1)[kinds, None]
        prior = beta * sizes / sizes.mean(axis=1, keepdims=True)
        likes, added = (counts + prior) / (sizes + prior * words), np.zeros_like(own)
        for d in range(*schedule.starts[step : step + 2]):
            its = slice(*documents.indptr[d : d + 2])
            rows = documents.rows[its]
            added[rows] += slow_shares(likes[rows], documents.counts[its], alpha, 5)
        own, expected_tally = own + weight * added, expected_tally + added
    assert tables.own == pytest.approx(widened(own), abs=2e-3)
    assert tally == pytest.approx(widened(expected_tally), abs=2e-3)
    assert tables.own_totals == pytest.approx(members @ tables.own, rel=1e-4)


def test_a_huge_or_repetitive_document_is_capped_for_learning_only():
    size = MOST_WORDS + 500
    values = np.append(1e6, np.ones(size)).astype(np.float32)
    indices = np.append(0, np.arange(size)).astype(np.int32)
    counts = Counts(WordList.of(map(str, range(size))), np.array([0, 1, size + 1]), indices, values)
    row_of = np.arange(size, dtype=np.int32)
    learned = known_rows(counts, row_of, for_learning=True)
    assert learned.counts[0] == MOST_REPEATS
    assert len(learned.rows) == 1 + MOST_WORDS
    assert learned.counts[1:].sum() == pytest.approx(MOST_TOKENS)
    assert known_rows(counts, row_of, for_learning=False).counts[0] == 1e6
