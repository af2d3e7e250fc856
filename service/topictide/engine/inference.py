"""Cutting mixtures down to their heaviest topics."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from topictide.analysis.topic_set import Mixtures

DEFAULT_MIN_WEIGHT = 0.01


def heaviest_topics(mixtures: Mixtures, top_n: int, min_weight: float) -> Iterator[dict[str, Any]]:
    """For each document, the fields of a Mixture message."""
    weights = mixtures.weights
    order = np.argsort(-weights, axis=1, kind="stable")[:, : top_n or None]
    ranked = np.take_along_axis(weights, order, axis=1)
    kept = (ranked >= min_weight) & (ranked > 0)
    others = np.maximum(0, 1 - (ranked * kept).sum(axis=1, dtype=np.float64)).tolist()
    ends = kept.sum(axis=1).cumsum().tolist()
    topic_ids, kept_weights = mixtures.topic_ids[order[kept]].tolist(), ranked[kept].tolist()
    known, unknown = mixtures.known_tokens.tolist(), mixtures.unknown_tokens.tolist()
    for d, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
        yield {
            "topic_ids": topic_ids[start:end],
            "weights": kept_weights[start:end],
            "other_weight": others[d],
            "known_tokens": known[d],
            "unknown_tokens": unknown[d],
        }
