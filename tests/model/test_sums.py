"""The learner's smaller kernels against plain numpy."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from tests.model.methods.planted import rows_of
from topictide.model.lanes import padded
from topictide.model.ledger import Ledger
from topictide.model.lesson import FACTS, Lesson
from topictide.model.likeness import Likeness
from topictide.model.mixtures import TokenMixtures
from topictide.model.rows import take
from topictide.model.tally import TYPICAL_DOCUMENTS, Tally

WORDS = 203
KINDS = np.zeros(WORDS, np.uint8)


def sparse_counts(rng, topics, density):
    counts = rng.gamma(0.5, 3, (WORDS, topics)) * (rng.random((WORDS, topics)) < density)
    return counts.astype(np.float32) * (rng.random((WORDS, 1)) < 0.8)


def filled(ledger, counts):
    rows = np.flatnonzero(counts.any(axis=1))
    ledger.add(rows, counts[rows], slice(counts.shape[1]))
    assert ledger.used_rows().tolist() == rows.tolist()
    return ledger


@pytest.mark.parametrize(("topics", "density"), [(2, 0.5), (21, 0.5), (300, 0.03), (300, 0.3)])
def test_likeness_gives_cosines(topics, density):
    rng = np.random.default_rng(topics)
    parts = [sparse_counts(rng, topics, density) for _ in range(2)]
    ledgers = [filled(Ledger(KINDS, padded(topics)), part) for part in parts]
    ledgers[1].fade(0.5)
    rarity = rng.uniform(1, 5, WORDS).astype(np.float32)
    vectors = (parts[0] + 0.1 * parts[1]) * rarity[:, None]
    rows = np.arange(0, WORDS, 2)
    likeness = Likeness(list(zip(ledgers, (1.0, 0.2), strict=True)), topics, rows, rarity.take)

    units = vectors[rows] / (np.linalg.norm(vectors[rows], axis=0) + 1e-20)
    expected = (units.T @ units) * (1 - np.eye(topics))
    assert likeness.between_topics == pytest.approx(expected, abs=0.03)  # it skips light words

    own, counts = np.array([1, 2, 3, 100, WORDS - 2]), rng.uniform(1, 9, 5).astype(np.float32)
    profile = counts * rarity[own] / np.linalg.norm(counts * rarity[own])
    lengths = np.linalg.norm(vectors[np.union1d(rows, own)], axis=0) + 1e-20
    assert likeness.to_profile(own, counts) == pytest.approx(
        profile @ vectors[own] / lengths, abs=1e-5
    )


@pytest.mark.parametrize("topics", [1, 16, 37])
def test_a_part_holds_the_counts_and_the_most_typical_documents(topics):
    rng = np.random.default_rng(topics)
    tally, counts = Tally(KINDS, topics, padded(topics)), sparse_counts(rng, topics, 0.4)
    filled(tally.ledger, counts)
    totals = np.zeros((90, padded(topics)), np.float32)
    totals[1:, :topics] = rng.gamma(0.3, 9, (89, topics))
    for some in np.split(np.arange(90), [20, 21]):
        tally.add(TokenMixtures.of(totals[some]), some)
    part = tally.part(np.arange(topics), np.arange(WORDS)[::-1].copy())

    found = csr_array((part.counts, part.word_ids, part.offsets), (topics, WORDS)).toarray()
    assert np.array_equal(found[:, ::-1].T, counts * (counts > 0.05))
    lengths = totals[1:].sum(axis=1)
    weights = totals[1:, :topics] / lengths[:, None]
    assert (part.documents, part.modelled) == (90, 89)
    assert part.sums == pytest.approx(np.array([weights, weights**2]).sum(axis=1), rel=1e-4)
    best_first = np.argsort(-weights.max(axis=1) * lengths / (lengths + 10))
    for column in range(topics):
        led = best_first[weights.argmax(axis=1)[best_first] == column] + 1
        keys = part.typical["key"][part.typical["column"] == column]
        assert keys.tolist() == led[:TYPICAL_DOCUMENTS].tolist()

    tally.clear()
    assert not tally.ledger.stored.any()


def test_documents_are_taken_in_any_order():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.choice([0, 0.05, 0.3, 2], (60, 1)), (60, 50))
    for order in (rng.permutation(60), rng.integers(0, 60, 7), np.array([59]), np.arange(0)):
        for found, expected in zip(
            take(rows_of(counts), order), rows_of(counts[order]), strict=True
        ):
            assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("size", [0, 1, 500])
def test_a_lesson_names_the_first_of_each_text(size):
    facts = np.zeros(size, FACTS)
    facts["content"] = np.random.default_rng(0).integers(0, 90, size)
    firsts = np.unique(facts["content"], return_index=True)[1]
    assert Lesson(None, facts).distinct.tolist() == sorted(firsts)
