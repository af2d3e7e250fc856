"""The two sources of `fit --ray`."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from topictide.engine.batch import Batch, make_batch
from topictide.engine.feed import Feed
from topictide.engine.writer import FILE_RUN
from topictide.errors import InvalidInputError, StateError
from topictide.settings import Settings
from topictide.streams import file_plan
from topictide.streams.backfill import file_shares, kafka_shares
from topictide.streams.backfill.checks import KAFKA_RUN
from topictide.streams.backfill.cluster import Cluster
from topictide.streams.backfill.pieces import checksum
from topictide.streams.backfill.run import Run
from topictide.streams.backfill.stock import StoppedError
from topictide.streams.file_follower import MARKS, Mark, marks_in
from topictide.streams.file_run import FileSource, OnProgress
from topictide.streams.kafka.positions import Adjustment, label
from topictide.text.tokenizer import Tokenizer


class FileBackfill(FileSource):
    """It knows files by the same marks as its base, and stores the same position."""

    def __init__(
        self, paths: Sequence[Path], settings: Settings, cluster: Cluster, on_progress: OnProgress
    ) -> None:
        super().__init__(paths, settings, on_progress=on_progress)
        self._cluster = cluster

    def run(self, feed: Feed) -> None:
        run = Run(self._cluster, self._settings, feed, self._report)
        with suppress(StoppedError):
            try:
                files = run.read(self._shares(split=True))
            except file_shares.NeedsWholeFileError:
                files = run.read(self._shares(split=False))
            if FILE_RUN in feed.positions():
                self._go_on(feed, run, files, feed.positions()[FILE_RUN])
            if not feed.stopping.is_set() and (position := self._new_run(feed, files)):
                self._go_on(feed, run, files, position)

    def _shares(self, split: bool) -> list[list[file_shares.Share]]:
        return [file_shares.shares_of(path, self._cluster, split) for path in self._paths]

    def _go_on(self, feed: Feed, run: Run, files: list[Any], position: dict[str, Any]) -> None:
        stretches = [(Mark(*before), Mark(*after)) for before, after in position["stretches"]]
        found = [self._stretch(files, *each) for each in stretches]
        documents, rejects = map(np.concatenate, zip(*found, strict=True))
        timezone = self._settings.timezone
        width = position["width"] or file_plan.choose_width(documents["time"], timezone)

        def mark(batch: Batch, reached: dict[str, Any] | None) -> None:
            batch.positions[FILE_RUN] = reached
            if reached is None:
                batch.positions[MARKS] = marks_in(feed) + [after for _, after in stretches]

        run.learn(documents, rejects, position | {"width": width}, mark)


class KafkaBackfill:
    """Learns topics from the state's offsets up to their present ends, in order of slice.

    That is not the order of offsets, so the run's first batch moves them to the ends. Nothing else
    then reads these records, and the run's own position says which are still to be learned.
    """

    def __init__(self, settings: Settings, cluster: Cluster, on_progress: OnProgress) -> None:
        self._settings, self._cluster, self._report = settings, cluster, on_progress

    def run(self, feed: Feed) -> None:
        with suppress(StoppedError):
            if KAFKA_RUN in feed.positions():
                self._go_on(feed, feed.positions()[KAFKA_RUN], Adjustment())
            if not feed.stopping.is_set():
                ranges, change = kafka_shares.backlog(self._settings, feed.positions())
                passes, width = self._settings.passes, self._settings.calendar.width
                position = {"ranges": ranges, "passes": passes, "width": width, "steps": 0}
                self._go_on(feed, position, change)

    def _go_on(self, feed: Feed, position: dict[str, Any], change: Adjustment) -> None:
        run = Run(self._cluster, self._settings, feed, self._report)
        [entries] = run.read([[*kafka_shares.shares_of(position["ranges"], self._cluster.workers)]])
        found = [len(entries), checksum(entries)]
        if position.get("mark", found) != found:
            raise StateError(
                f"The state in {self._settings.state} is partway through Kafka records that have"
                " since been compacted, or are now read with other options. Use the same options,"
                " or a new --state."
            )
        refused = entries["rejected"]
        if refused.all() and np.count_nonzero(~entries["tombstone"]) > 1 and not feed.positions():
            raise InvalidInputError(
                "None of the Kafka records can be read, and they have not been consumed."
                " Check --kafka-format and --text-field."
            )
        changes = [change]

        def mark(batch: Batch, reached: dict[str, Any] | None) -> None:
            batch.positions[KAFKA_RUN] = reached
            if changes:
                batch.lost_offsets, batch.notices = change.lost_offsets, change.notices
                for partition, moved in changes.pop().positions.items():
                    batch.positions[f"kafka/{label(partition)}"] = moved

        if len(entries):
            run.learn(entries[~refused], entries[refused], position | {"mark": found}, mark)
        elif change.positions:
            mark(batch := make_batch([], Tokenizer(self._settings)), None)
            feed.put(batch)
