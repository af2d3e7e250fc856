"""The learner's present counts, as topics."""

from collections.abc import Callable

import numpy as np

from topictide.analysis.likes import Blocks
from topictide.analysis.topic_set import TopicSet
from topictide.arrays import Floats, Longs
from topictide.model.learner import Learner
from topictide.sparse_rows import SAMPLED_ROWS, SparseRows, is_sparse, pieces
from topictide.text.words import WordList, WordTable

CountsOf = Callable[[Longs], Floats]
_MOST_DENSE_CELLS = 1 << 25  # 134 MB; inference is a little faster on a whole matrix


def live_topics(
    learner: Learner, words: WordList | None = None, counts_of: CountsOf | None = None
) -> TopicSet:
    """The live model, over its whole vocabulary or over those of some words that it knows."""
    vocabulary, memory, priors = learner.vocabulary, learner.memory, learner.priors
    if words is None:
        table, rows = vocabulary.table.frozen(), np.arange(len(vocabulary))
    else:
        found = vocabulary.table.find(words)
        table, rows = (
            WordTable(words.take(np.flatnonzero(found >= 0))),
            found[found >= 0].astype(np.int64),
        )
    blocks = Blocks(
        vocabulary.modalities, vocabulary.kinds[rows], memory.totals(), vocabulary.count_by_kind()
    )
    ids, method = learner.roster.ids.copy(), priors.over(np.arange(memory.topics))
    counts, shaping = _counts(counts_of or memory.counts, rows, memory.width), memory.shaping
    return TopicSet.of(table, ids, counts, blocks, method.alpha, method.beta, shaping, method)


def _counts(counts_of: CountsOf, rows: Longs, width: int) -> Floats | SparseRows:
    shape = len(rows), width
    if shape[0] * shape[1] <= _MOST_DENSE_CELLS or not is_sparse(counts_of(rows[SAMPLED_ROWS])):
        return counts_of(rows)
    return SparseRows.of((counts_of(rows[some]) for some in pieces(*shape)), shape)
