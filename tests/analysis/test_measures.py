import numpy as np
import pytest
from scipy.stats import binomtest, chi2_contingency

from topictide.analysis.intervals import mean_weight, wilson
from topictide.analysis.likes import Blocks
from topictide.analysis.perplexity import completion
from topictide.analysis.topic_set import TopicSet
from topictide.analysis.trends import Timescale
from topictide.document import Document
from topictide.model.stories import surprise
from topictide.settings import Settings
from topictide.text.tokenizer import Tokenizer
from topictide.text.words import WordList, WordTable

WORDS = [f"w{number}" for number in range(50)]


def perplexity(counts, documents):
    totals = counts.sum(axis=0)[:4].astype(float)
    table, blocks = WordTable(WordList.of(WORDS)), Blocks.plain(len(WORDS), totals, len(WORDS))
    topics = TopicSet.of(
        table, np.arange(4), counts.astype(np.float32), blocks, np.full(4, 0.1), 0.1
    )
    rng = np.random.default_rng(0)
    likelihood, tokens = completion(
        topics, Tokenizer(Settings(language=["none"])).count(documents), rng
    )
    return np.exp(-likelihood / tokens)


def test_perplexity_is_the_vocabulary_for_a_uniform_model_and_ignores_the_sample_size():
    rng = np.random.default_rng(0)
    documents = [Document(tokens=rng.choice(WORDS[:20], 40).tolist()) for _ in range(500)]
    assert perplexity(np.ones((50, 16)), documents) == pytest.approx(50)
    counts = rng.gamma(1, 5, (50, 16))
    assert perplexity(counts, documents * 2) == pytest.approx(
        perplexity(counts, documents), rel=0.02
    )


def test_statistics_agree_with_scipy():
    expected = binomtest(7, 40).proportion_ci(method="wilson")
    assert np.ravel(wilson(np.array([7 / 40]), 40)) == pytest.approx(expected)
    g = chi2_contingency([[9, 91], [20, 980]], correction=False, lambda_="log-likelihood").statistic
    assert surprise(np.array([9]), 100, np.array([20]), 1000) == pytest.approx(g)


@pytest.mark.parametrize("documents", [5, 30, 400])
def test_a_share_interval_covers_the_truth(documents):
    weights = np.random.default_rng(0).beta(0.1, 0.9, (2000, documents))
    _, low, high = mean_weight(weights.sum(1), (weights**2).sum(1), np.full(2000, documents))
    assert 0.92 <= np.mean((low <= 0.1) & (high >= 0.1)) <= 0.995


@pytest.mark.parametrize("hindsight", [True, False])
def test_linear_time_smoothing_equals_the_weights(hindsight):
    rng = np.random.default_rng(0)
    timescale = Timescale(rng.integers(0, 3000, 3000).astype(float), 10, half_life=1)
    counts = rng.poisson(2, 3000).astype(float)
    expected = timescale.weights(np.arange(3000), hindsight) @ counts
    assert timescale.smooth(counts, hindsight) == pytest.approx(expected, abs=0.1)
