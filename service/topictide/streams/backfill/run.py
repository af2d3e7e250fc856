"""Handing planned steps to the writer, as its own batches and as waves."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import msgspec
import numpy as np

from topictide.arrays import Array
from topictide.document import Reject, Visit
from topictide.engine.batch import Batch, make_batch
from topictide.engine.feed import Feed
from topictide.engine.wave import Assignment, Report, Wave
from topictide.model.share import Briefing
from topictide.settings import Settings
from topictide.slicing import Calendar
from topictide.streams import file_plan
from topictide.streams.backfill import pieces, schedule
from topictide.streams.backfill.cluster import Cluster, Ref
from topictide.streams.backfill.file_shares import Share
from topictide.streams.backfill.schedule import Turn
from topictide.streams.backfill.stock import Arranged, Stock, StoppedError
from topictide.streams.file_plan import Step
from topictide.streams.file_run import OnProgress
from topictide.text.counts import Counts
from topictide.text.tokenizer import Tokenizer
from topictide.text.words import WordList

_SECRETS: dict[str, Any] = {
    **dict.fromkeys(["token", "read_token", "publish", "replica_of"]),
    "store_options": {},
}


class Run:
    def __init__(
        self, cluster: Cluster, settings: Settings, feed: Feed, report: OnProgress
    ) -> None:
        self._cluster, self._feed, self._report = cluster, feed, report
        self._settings = settings.model_copy(update=_SECRETS)
        self._tokenizer = Tokenizer(settings)
        self._stock = Stock(cluster, self._settings)

    def read(self, inputs: list[list[Share]]) -> list[Array]:
        total, done = sum(map(len, inputs)), 0

        def tick() -> None:
            nonlocal done
            self._report("reading", done := done + 1, total)
            if self._feed.stopping.is_set():
                raise StoppedError

        return self._stock.read(inputs, tick)

    def learn(
        self,
        documents: Array,
        others: Array,
        run: dict[str, Any],
        mark: Callable[[Batch, dict[str, Any] | None], None],
    ) -> None:
        """Go on with a run. `mark` gives a batch the run as it then stands; None once it ends."""
        calendar = Calendar(run["width"], self._settings.timezone)
        rejects = others[~others["tombstone"]]
        steps = [
            *_unlearned(rejects[np.argsort(rejects["digest"], kind="stable")]),
            *file_plan.plan(documents, calendar, run["passes"], self._settings.method),
            *_unlearned(others[others["tombstone"]]),  # last, so that their text is there to erase
        ]
        places = _rank(steps)
        turns = list(schedule.turns(steps, calendar, self._cluster.workers, run["steps"]))
        edges = sorted({edge for turn in turns for edge in turn.edges})
        total = sum(len(step.entries) for step in steps)
        done = total - sum(turn.size for turn in turns)
        for turn, shares in self._gathered(turns, self._stock.arranged(places, edges)):
            if self._feed.stopping.is_set():
                return
            batch, ends_run = self._batch(turn, shares), turn.done == len(steps)
            batch.visit = msgspec.structs.replace(turn.steps[0].visit, ends_run=ends_run)
            batch.slice_width, batch.keeps_history_whole = run["width"], True
            mark(batch, None if ends_run else run | {"steps": turn.done})
            self._feed.put(batch)
            self._report("learning", done := done + turn.size, total)

    def _gathered(
        self, turns: list[Turn], arranged: Arranged
    ) -> Iterator[tuple[Turn, list[list[Ref]]]]:
        """Workers gather the coming turns' shares while the writer is at an earlier one."""
        ahead: deque[tuple[Turn, list[list[Ref]]]] = deque()
        for turn in turns:
            ahead.append((turn, list(map(arranged.gather, turn.edges, turn.edges[1:]))))
            while sum(len(shares) for _, shares in ahead) > self._cluster.workers:
                yield ahead.popleft()
        yield from ahead

    def _batch(self, turn: Turn, shares: list[list[Ref]]) -> Batch:
        entries = np.concatenate([step.entries for step in turn.steps])
        if turn.shares:
            indptr, nothing = np.zeros(len(entries) + 1, np.int64), [""] * len(entries)
            counts = Counts(WordList.of([]), indptr, np.empty(0, np.int32), np.empty(0, np.float32))
            times, digests = entries["time"], entries["digests"]
            batch = Batch(counts, nothing, nothing, nothing, nothing, times, digests)
            batch.wave = Wave(
                self._settings,
                (np.array(turn.edges) - turn.edges[0]).tolist(),
                [self._cluster.get(usage) for _, usage in shares],
                partial(self._send, [piece for piece, _ in shares]),
            )
            return batch
        piece: pieces.Piece = self._cluster.get(shares[0][0])
        if not entries["rejected"][0]:
            return piece.batch(entries)
        records = [piece.note(place, Reject | str) for place in range(len(entries))]
        return make_batch(records, self._tokenizer)

    def _send(
        self, shares: list[Ref], briefing: Briefing, assignments: list[Assignment]
    ) -> list[Report]:
        cluster = self._cluster
        shared = cluster.put(briefing)
        tasks = [
            cluster.submit(pieces.learn, shared, share, assignment)
            for share, assignment in zip(shares, assignments, strict=True)
        ]
        return [cluster.get(task) for task in tasks]


def _unlearned(entries: Array) -> list[Step]:
    return [Step(each, Visit()) for each in file_plan.batches(entries)]


def _rank(steps: list[Step]) -> Array:
    """Number the entries in the order of learning, and return their places in that order."""
    firsts, ranked = [step.entries for step in steps if step.visit.first], 0
    for entries in firsts:  # later passes are views of the same memory
        entries["rank"] = np.arange(ranked, ranked := ranked + len(entries))
    return np.concatenate([entries["place"] for entries in firsts])
