"""Learning away from the writer: what a worker is told, what it finds, and how that is merged."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from topictide.arrays import Array, Bools, Bytes, Floats, Ints, Longs, Saved
from topictide.compiled import kernel
from topictide.model.learner import Learner
from topictide.model.memory import Memory, Reading
from topictide.model.methods.base import Method
from topictide.model.mixtures import TokenMixtures
from topictide.model.rows import known_rows, weighted
from topictide.model.tally import Tally
from topictide.settings import Settings
from topictide.text.counts import Counts
from topictide.text.modalities import Modalities
from topictide.text.vocabulary import Vocabulary
from topictide.text.words import WordList

_LEAST_COUNT = np.float32(0.02)  # smaller ones go to the word's other topics
_SAMPLED_DOCUMENTS = 256


@dataclass(frozen=True)
class Briefing:
    """The model, cut down to some of its words."""

    settings: Settings
    modalities: Modalities
    words: WordList
    kinds: Bytes
    memory: Saved
    priors: Method
    protected: Bools
    reading: Reading

    @classmethod
    def of(cls, learner: Learner, settings: Settings, rows: Longs, reading: Reading) -> Self:
        vocabulary, memory = learner.vocabulary, learner.memory
        words, kinds = vocabulary.table.words.take(rows), vocabulary.kinds[rows]
        model = memory.excerpt(rows), memory.priors, memory.protected
        return cls(settings, vocabulary.modalities, words, kinds, *model, reading)


@dataclass(frozen=True)
class Findings:
    """A share's sparse counts: word i of the briefing has those from `indptr[i]` on."""

    indptr: Ints
    columns: Array
    counts: Floats
    tally: Saved  # without its ledger
    sample: TokenMixtures  # of some documents, for the priors


def learn_share(briefing: Briefing, counts: Counts, keys: Longs) -> Findings:
    """Learn documents on a copy of the model. The same arguments give the same findings."""
    vocabulary = Vocabulary(len(briefing.words), lambda _: {}, briefing.modalities)
    vocabulary.table.add(briefing.words)
    vocabulary.kinds[:] = briefing.kinds
    memory = Memory(briefing.settings, vocabulary, briefing.priors, threads=1)
    memory.load(briefing.memory)
    memory.protected = briefing.protected
    counts = vocabulary.modalities.resolved(counts)
    documents = known_rows(counts, vocabulary.table.find(counts.words), for_learning=True)
    documents = weighted(documents, vocabulary.kinds, vocabulary.modalities)
    tally = Tally(vocabulary.kinds, memory.topics, memory.width)
    random = np.random.default_rng(memory.seed())
    mixtures = memory.learn(documents, random, briefing.reading, tally.ledger)
    tally.add(mixtures, keys)
    sparse = _sparse(tally.ledger.stored, tally.ledger.used, _LEAST_COUNT)
    sample = mixtures.tail(_SAMPLED_DOCUMENTS)
    return Findings(*sparse, tally.save() | {"ledger": None}, sample)


def merge(
    learner: Learner, rows: Longs, shares: Sequence[Findings], reading: Reading, owed_to: int | None
) -> None:
    """Take the shares as one step, and add them to the history of the slice `owed_to`."""
    memory = learner.memory
    tally = Tally(learner.vocabulary.kinds[rows], memory.topics, memory.width)
    for share in shares:
        _add(tally.ledger.stored, share.indptr, share.columns, share.counts)
        memory.observe(share.sample)
    learner.merge(rows, tally.ledger.stored, reading)
    if owed_to is None:
        return
    _, documents, modelled = np.sum([share.tally["scalars"] for share in shares], axis=0)
    tally.ledger.used[:] = True
    summed = {
        "scalars": np.array([owed_to, documents, modelled]),
        "sums": sum(share.tally["sums"] for share in shares),
    }
    tally.load(tally.save() | summed)
    for share in shares:
        tally.consider(share.tally["typical"])
    learner.chronicle.parts.append(tally.part(learner.roster.ids, learner.vocabulary.ids[rows]))


@kernel
def _sparse(dense: Floats, used: Bools, least: np.float32) -> tuple[Ints, Array, Floats]:
    """Each row's counts of at least `least`, or else its largest, scaled to keep the row's sum."""
    indptr, bars = np.zeros(len(dense) + 1, np.int32), np.full(len(dense), np.inf, np.float32)
    for row in range(len(dense)):
        size = 0
        if used[row]:
            largest = np.float32(0)
            for k in range(dense.shape[1]):
                largest = max(largest, dense[row, k])
            if largest > 0:
                bars[row] = min(least, largest)
            for k in range(dense.shape[1]):
                size += dense[row, k] >= bars[row]
        indptr[row + 1] = indptr[row] + size
    columns, counts = np.empty(indptr[-1], np.uint16), np.empty(indptr[-1], np.float32)
    for row in range(len(dense)):
        if used[row]:
            end, whole, kept = indptr[row], np.float32(0), np.float32(0)
            for k in range(dense.shape[1]):
                whole += dense[row, k]
                if dense[row, k] >= bars[row]:
                    columns[end], counts[end] = k, dense[row, k]
                    kept += dense[row, k]
                    end += 1
            for i in range(indptr[row], end):
                counts[i] *= whole / kept
    return indptr, columns, counts


@kernel
def _add(dense: Floats, indptr: Ints, columns: Array, counts: Floats) -> None:
    for row in range(len(dense)):
        for i in range(indptr[row], indptr[row + 1]):
            dense[row, columns[i]] += counts[i]
