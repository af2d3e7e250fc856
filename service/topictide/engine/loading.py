"""Taking up a checkpoint's counts with few whole matrices in memory, or none for a reader."""

from collections.abc import Callable
from copy import copy

import numpy as np

from topictide.arrays import Floats, Longs, Saved
from topictide.model.learner import Learner
from topictide.model.ledger import Ledger, saved_places, weighted_sum
from topictide.sparse_rows import pieces


def load_learner(learner: Learner, saved: Saved) -> None:
    """Each ledger's saved counts are let go before the next is filled, as they may be dense."""
    _load_without_counts(learner, saved)
    for name, ledger in learner.memory.ledgers.items():
        ledger.load(saved["memory"].pop(name))


def load_for_reading(learner: Learner, saved: Saved) -> Callable[[Longs], Floats]:
    """Load all but the counts, and return what stands in for `Memory.counts`."""
    _load_without_counts(learner, saved)
    memory, words = learner.memory, len(learner.vocabulary)
    rows_of = {
        ledger: _saved_rows(ledger, saved["memory"][name], words)
        for name, ledger in memory.ledgers.items()
    }

    def counts_of(rows: Longs) -> Floats:
        counts = np.empty((len(rows), memory.width), np.float32)
        for some in pieces(*counts.shape):
            terms = [(rows_of[ledger](rows[some]), w) for ledger, w in memory.live_terms()]
            # The learner's own sum, so that a replica's answers are the same to the last bit.
            counts[some] = weighted_sum(terms, np.arange(len(rows[some])))
        return counts

    return counts_of


def _saved_rows(ledger: Ledger, saved: Saved, words: int) -> Callable[[Longs], Ledger]:
    """What gives some of a ledger's saved rows, as a ledger that holds no others."""
    place_of = np.full(words, -1)
    place_of[saved["rows"]] = saved_places(saved)

    def only(rows: Longs) -> Ledger:
        part, places = copy(ledger), place_of[rows]
        part.used = places >= 0
        part.stored = np.zeros((len(rows), ledger.stored.shape[1]), np.float32)
        part.stored[part.used] = saved["counts"][places[part.used]]
        return part

    return only


def _load_without_counts(learner: Learner, saved: Saved) -> None:
    memory, none = saved["memory"], np.empty(0, np.int64)
    empty = {
        name: memory[name] | {"rows": none, "counts": memory[name]["counts"][none]}
        for name in learner.memory.ledgers
    }
    learner.load(saved | {"memory": memory | empty})
