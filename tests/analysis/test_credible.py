"""Credible intervals against mixtures that are known."""

import numpy as np
import pytest
from scipy.stats import beta

from tests.model.methods.planted import draw_counts, rows_of, widened
from topictide.analysis.credible import credible_intervals
from topictide.analysis.likes import Blocks
from topictide.analysis.topic_set import TopicSet
from topictide.text.words import WordList, WordTable


def test_sure_tokens_give_the_exact_beta_posterior():
    counts, alpha = np.array([[7, 2, 0], [0, 0, 1]]), 0.5
    posterior = counts + alpha
    whole = posterior.sum(axis=1, keepdims=True)
    weights = (posterior / whole).astype(np.float32)
    ends = credible_intervals(rows_of(counts), widened(np.eye(3)), weights, 3 * alpha)
    assert np.array(ends) == pytest.approx(
        np.array(beta.interval(0.95, posterior, whole - posterior)), abs=1e-5
    )


def test_a_document_with_one_topic_has_all_of_it_or_none():
    weights = np.array([[0.99, 0.01], [0.6, 0.4]], np.float32)
    lows, highs = credible_intervals(rows_of(np.eye(2)), widened(np.eye(2)), weights, None)
    assert lows == pytest.approx(np.array([[0.99, 0], [0, 0]]))
    assert highs == pytest.approx(np.array([[1, 0.01], [1, 1]]))


@pytest.mark.parametrize("overlap", [0.05, 1.0])
@pytest.mark.parametrize("length", [10, 200])
def test_about_95_in_100_true_weights_are_covered(overlap, length):
    rng, alpha = np.random.default_rng(0), np.full(6, 0.5)
    topics, truth = rng.dirichlet(np.full(300, overlap), 6), rng.dirichlet(alpha, 500)
    documents = rows_of(draw_counts(rng, truth, topics, length))
    table = WordTable(WordList.of(map(str, range(300))))
    blocks = Blocks.plain(300, np.full(6, 1e6), 300)
    model = TopicSet.of(table, np.arange(6), widened(1e6 * topics.T), blocks, alpha, 1e-3)
    weights = model.weights(documents)[:, :6]
    lows, highs = credible_intervals(documents, model.likes, weights, alpha.sum())
    assert ((lows <= truth) & (truth <= highs)).mean() == pytest.approx(0.95, abs=0.025)
