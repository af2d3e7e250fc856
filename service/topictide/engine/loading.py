"""Taking up a checkpoint's counts with few whole matrices in memory, or none for a reader."""

from collections.abc import Callable

import numpy as np

from topictide.arrays import Floats, Longs, Saved
from topictide.model.learner import Learner
from topictide.model.ledger import saved_places
from topictide.sparse_rows import pieces


def load_learner(learner: Learner, saved: Saved) -> None:
    """Each ledger's saved counts are let go before the next is filled, as they may be dense."""
    _load_without_counts(learner, saved)
    for name, ledger in learner.memory.ledgers.items():
        ledger.load(saved["memory"].pop(name))


def load_for_reading(learner: Learner, saved: Saved) -> Callable[[Longs], Floats]:
    """Load all but the counts, and return what stands in for `Memory.counts`.

    It passes the rows that are asked for through the ledgers' first few, so the rest stay blank.
    """
    _load_without_counts(learner, saved)
    memory = learner.memory
    place_of = {name: np.full(len(learner.vocabulary), -1) for name in memory.ledgers}
    for name, places in place_of.items():
        places[saved["memory"][name]["rows"]] = saved_places(saved["memory"][name])

    def counts_of(rows: Longs) -> Floats:
        counts = np.empty((len(rows), memory.width), np.float32)
        for some in pieces(*counts.shape):
            for name, ledger in memory.ledgers.items():
                its, places = saved["memory"][name], place_of[name][rows[some]]
                used = np.flatnonzero(places >= 0)
                ledger.pour_into()
                ledger.load(its | {"rows": used, "counts": its["counts"][places[used]]})
            counts[some] = memory.counts(np.arange(len(rows[some])))
        return counts

    return counts_of


def _load_without_counts(learner: Learner, saved: Saved) -> None:
    memory, none = saved["memory"], np.empty(0, np.int64)
    empty = {
        name: memory[name] | {"rows": none, "counts": memory[name]["counts"][none]}
        for name in learner.memory.ledgers
    }
    learner.load(saved | {"memory": memory | empty})
