"""The deterministic methods' steps against slow references."""

import numpy as np
import pytest
from scipy.special import digamma, softmax
from sklearn.decomposition import LatentDirichletAllocation

from tests.model.methods.planted import draw_counts, rows_of, widened
from topictide.model import dense, kernels
from topictide.model.methods.mixture import MixtureStep
from topictide.model.methods.plsa import PlsaStep
from topictide.model.methods.variational import VariationalStep
from topictide.model.tables import Schedule, Tables, set_terms

WORDS, DOCUMENTS = 80, 40


def corpus(topics):
    rng = np.random.default_rng(topics)
    truth = rng.dirichlet(np.full(WORDS, 0.1), topics)
    return rng, truth, draw_counts(rng, rng.dirichlet(np.full(topics, 0.3), DOCUMENTS), truth, 60)


def learn(step, counts, own, alpha, beta, sweeps, weight, totals):
    """One step over all documents. Returns the model's counts, and the documents' shares."""
    topics, documents, own = own.shape[1], rows_of(counts), widened(own)
    width, tally = own.shape[1], np.zeros_like(own)
    tables = Tables(
        own, own.sum(axis=0, keepdims=True, dtype=float), own, 0.0, own, 0.0, np.zeros((1, width)),
        np.zeros(WORDS, np.uint8), np.zeros((1, 2, width), np.float32),
        np.zeros((1, width), np.float32), np.zeros(1), widened(np.full(topics, alpha)),
        np.array([beta]), np.ones(topics), np.array([WORDS]), even_prior=True,
    )  # fmt: skip
    schedule = Schedule(np.array([0, len(counts)]), np.ones(2), np.array([weight]), sweeps)
    scratch = np.empty(counts.size * width, np.float32), np.empty(counts.size, np.float32)
    set_terms(tables, 1.0)
    counters = np.zeros(32, np.int64)
    dense.learn(step, counters, 1, documents, schedule, tables, totals, *scratch, tally, None)
    return own[:, :topics], tally[:, :topics]


@pytest.mark.parametrize("topics", [4, 21])
def test_variational_matches_scikit_learns_update(topics):
    rng, truth, counts = corpus(topics)
    alpha, beta, population, rate = 0.6, 0.05, 1000, 0.5
    start = (600 * truth + rng.gamma(0.5, 1, truth.shape)) * rng.uniform(0.5, 2, (topics, 1))
    theirs = LatentDirichletAllocation(
        topics, doc_topic_prior=alpha, topic_word_prior=beta, total_samples=population,
        learning_offset=1 / rate - 1, learning_decay=1, max_doc_update_iter=3000,
        mean_change_tol=1e-9, random_state=0,
    )  # fmt: skip
    theirs.partial_fit(counts[:1])
    theirs.components_, theirs.n_batch_iter_ = start + beta, 1
    logs = digamma(start + beta) - digamma((start + beta).sum(axis=1, keepdims=True))
    theirs.exp_dirichlet_component_ = np.exp(logs)
    theirs.partial_fit(counts)

    step, totals = VariationalStep(0.0), widened(np.zeros((DOCUMENTS, topics)))
    weight = rate / (1 - rate) * population / DOCUMENTS
    own, _ = learn(step, counts, start.T, alpha, beta, 3000, weight, totals)
    assert (1 - rate) * own.T + beta == pytest.approx(theirs.components_, rel=1e-3)


@pytest.mark.parametrize("topics", [3, 18])
def test_plsas_likelihood_never_falls_in_batch_em(topics):
    rng, _, counts = corpus(topics)
    own = rng.gamma(1, 1, (WORDS, topics))
    totals, likelihoods = widened(rng.gamma(1, 1, (DOCUMENTS, topics))), []
    for _ in range(60):
        mixtures = totals[:, :topics] / totals.sum(axis=1, keepdims=True, dtype=float)
        likes = own / own.sum(axis=0, dtype=float)
        chances = mixtures @ likes.T + 1e-300
        likelihoods.append((counts * np.log(chances)).sum())
        _, own = learn(PlsaStep(), counts, own, 0.05, 1e-9, 1, 0.0, totals)
        assert own == pytest.approx(likes * ((counts / chances).T @ mixtures), rel=1e-3, abs=1e-4)
    assert np.diff(likelihoods).min() > 0
    assert likelihoods[-1] > 0.9 * likelihoods[0]


@pytest.mark.parametrize("topics", [1, 16, 21])
def test_a_mixture_follows_bayes_rule(topics):
    rng = np.random.default_rng(topics)
    likes, proportions = rng.dirichlet(np.full(WORDS, 3), topics).T, rng.dirichlet(np.ones(topics))
    counts = rng.multinomial([1, 3, 10, 30, 100_000], likes[:, 0])
    totals = widened(np.zeros((len(counts), topics)))
    model = widened(likes), widened(proportions)
    kernels.infer(MixtureStep(), rows_of(counts), *model, 1, 0.0, totals, None)
    expected = softmax(counts @ np.log(likes) + np.log(proportions), axis=1)
    assert totals / counts.sum(axis=1, keepdims=True) == pytest.approx(widened(expected), abs=1e-4)
