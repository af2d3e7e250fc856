"""95% credible intervals for the weights of a document's mixture."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaincinv

from topictide.analysis.likes import Likes
from topictide.arrays import Array, Doubles, Floats
from topictide.model.kernels import Rows
from topictide.model.rows import span

_TAIL = 0.025
_CELLS_AT_ONCE = 1 << 22  # words x topics


def credible_intervals(
    documents: Rows, likes: Likes, weights: Floats, prior_tokens: float | None
) -> tuple[Floats, Floats]:
    """The lower and upper ends for `weights`, which are documents x topics. Each holds its weight.

    A weight's posterior is taken as a beta distribution about it. Tokens that could have come from
    other topics tell less than sure ones, by Louis's principle of missing information. Without
    `prior_tokens`, a document has one topic, so a true weight is 0 or 1.
    """
    mean = weights.astype(np.float64)
    low: Array = mean > 1 - _TAIL
    high: Array = mean > _TAIL
    if prior_tokens is not None:
        worth = prior_tokens + _telling_tokens(documents, likes, mean)
        own, others = (np.maximum(share * worth, 1e-9) for share in (mean, 1 - mean))
        low, high = betaincinv(own, others, _TAIL), betaincinv(own, others, 1 - _TAIL)
    return np.fmin(low, weights, dtype=np.float32), np.fmax(high, weights, dtype=np.float32)


def _telling_tokens(documents: Rows, likes: Likes, weights: Doubles) -> Doubles:
    """For each document and topic, how many sure tokens its words are worth."""
    telling, topics = np.zeros_like(weights), weights.shape[1]
    group = max(1, _CELLS_AT_ONCE // (topics * int(np.diff(documents.indptr).max(initial=1))))
    for first in range(0, len(weights), group):
        last = min(first + group, len(weights))
        indptr, rows, counts = span(documents, first, last)
        shares = likes[rows][:, :topics] * np.repeat(weights[first:last], np.diff(indptr), axis=0)
        shares /= shares.sum(axis=1, keepdims=True)
        summing = csr_array((counts, np.arange(len(rows)), indptr), (last - first, len(rows)))
        held, doubt = summing @ shares, summing @ (shares * (1 - shares))
        tokens = held.sum(axis=1, keepdims=True)
        sure = held * (tokens - held) / np.maximum(tokens, 1e-9)
        telling[first:last] = tokens * np.clip(1 - doubt / np.maximum(sure, 1e-300), 0, 1)
    return telling
