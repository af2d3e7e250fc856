"""The writer's side of a wave: documents of one slice that other processes learn side by side."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from topictide.arrays import Array, Ints, Longs
from topictide.document import Visit
from topictide.model.learner import Learner
from topictide.model.memory import Reading
from topictide.model.share import Briefing, Findings, merge
from topictide.settings import Settings
from topictide.storage.recorder import Excerpt
from topictide.text.counts import Counts
from topictide.text.words import WordList


class Usage(NamedTuple):
    """Which words a share uses, and in how many documents each."""

    words: WordList
    frequencies: Ints

    @classmethod
    def of(cls, counts: Counts) -> Self:
        return cls(counts.words, np.bincount(counts.indices).astype(np.int32))


class Assignment(NamedTuple):
    places: Longs  # in the share, of the documents that are no repeats
    keys: Longs


class Report(NamedTuple):
    findings: Findings
    typical: dict[int, tuple[str, str]]  # by key: a name and an excerpt


@dataclass(frozen=True)
class Wave:
    settings: Settings  # as workers may see them
    edges: Sequence[int]  # share n has the batch's documents from edges[n] to edges[n + 1]
    usages: Sequence[Usage]
    send: Callable[[Briefing, list[Assignment]], list[Report]]

    def learn(
        self, learner: Learner, kept: Longs, facts: Array, visit: Visit | None
    ) -> dict[int, Excerpt]:
        """Have the `kept` documents learned, and return the typical ones' excerpts."""
        visit, slice_start = visit or Visit(), int(facts["slice"][0])
        reading: Reading = "new" if visit.first else "revisit"
        cuts = list(pairwise(kept.searchsorted(self.edges).tolist()))
        if visit.first:
            learner.move_front(slice_start)
            for usage, (first, last) in zip(self.usages, cuts, strict=True):
                learner.expect(_stand_in(usage, last - first))
        rows = self._rows(learner)  # only now, as admitting a word may move others
        assignments = [
            Assignment(kept[first:last] - edge, facts["key"][first:last].copy())
            for edge, (first, last) in zip(self.edges, cuts, strict=False)
        ]
        reports = self.send(Briefing.of(learner, self.settings, rows, reading), assignments)
        findings = [report.findings for report in reports]
        merge(learner, rows, findings, reading, slice_start if visit.last else None)
        if not visit.last:
            return {}
        texts = {key: text for report in reports for key, text in report.typical.items()}
        now, storing = time.time(), self.settings.store_text
        return {
            key: Excerpt(texts[key][0], now, texts[key][1] if storing else None)
            for key in learner.chronicle.parts[-1].typical["key"].tolist()
        }

    def _rows(self, learner: Learner) -> Longs:
        vocabulary = learner.vocabulary
        used = np.zeros(len(vocabulary) + 1, np.bool_)  # the last is for unknown words
        for usage in self.usages:
            once_each = _stand_in(usage._replace(frequencies=np.ones_like(usage.frequencies)), 1)
            used[vocabulary.table.find(vocabulary.modalities.resolved(once_each).words)] = True
        return np.flatnonzero(used[:-1])


def _stand_in(usage: Usage, documents: int) -> Counts:
    """Counts that name each word as often as the share has documents with it, and say no more."""
    indices = np.repeat(np.arange(len(usage.words), dtype=np.int32), usage.frequencies)
    indptr = np.append(np.zeros(documents, np.int64), len(indices))
    return Counts(usage.words, indptr, indices, np.broadcast_to(np.float32(1), len(indices)))
