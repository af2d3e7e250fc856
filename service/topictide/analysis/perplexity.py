"""Perplexity by document completion: half of a document's tokens predict the other half."""

import numpy as np

from topictide.analysis.topic_set import TopicSet
from topictide.model.rows import known_rows
from topictide.text.counts import Counts


def completion(topics: TopicSet, counts: Counts, random: np.random.Generator) -> tuple[float, int]:
    """The log-likelihood of the hidden known tokens, and their number."""
    documents = known_rows(counts, topics.table.find(counts.words), for_learning=False)
    seen = random.binomial(documents.counts.astype(np.int64), 0.5).astype(np.float32)
    weights = topics.weights(documents._replace(counts=seen))
    owners = np.repeat(np.arange(len(counts)), np.diff(documents.indptr))
    probabilities = np.einsum("ik,ik->i", weights[owners], topics.likes[documents.rows])
    hidden = documents.counts - seen
    return float((hidden * np.log(probabilities, dtype=np.float64)).sum()), int(hidden.sum())
