"""The source of the records that Ingest has stored."""

from topictide.document import Document, Reject
from topictide.engine.batch import make_batch
from topictide.engine.engine import Engine
from topictide.engine.feed import Feed
from topictide.storage.inbox import POSITION
from topictide.streams.decoder import Decoder, RegistryUnavailableError
from topictide.text.tokenizer import Tokenizer

_POLL_SECONDS, _RETRY_SECONDS = 0.1, 1.0


class InboxSource:
    def __init__(self, engine: Engine, until_empty: bool = False) -> None:
        self._inbox, self._settings, self._until_empty = engine.inbox, engine.settings, until_empty

    def run(self, feed: Feed) -> None:
        """On stopping, it first hands on what has been acknowledged."""
        decoder = Decoder(self._settings)
        tokenizer = Tokenizer(self._settings)
        position, last = feed.positions().get(POSITION, 0), None
        while last is None or position < last:
            if last is None and (self._until_empty or feed.stopping.is_set()):
                last = self._inbox.newest
            self._inbox.arrived.clear()
            if position >= self._inbox.newest:
                self._inbox.arrived.wait(_POLL_SECONDS if last is None else 0)
                continue
            letters = self._inbox.read_after(position)
            records: list[Document | Reject] = []
            while len(records) < len(letters):
                letter = letters[len(records)]
                origin = letter.origin or f"ingest@{letter.number}"
                try:
                    records.append(
                        decoder.decode(letter.payload, origin, letter.encoding, letter.time)
                    )
                except RegistryUnavailableError as error:
                    feed.report_problem("inbox", str(error))
                    if self._until_empty or feed.stopping.wait(_RETRY_SECONDS):
                        return
            feed.report_problem("inbox", None)
            batch = make_batch(records, tokenizer)
            batch.replayed_reasons = [
                each.replayed_reason for each in letters if each.replayed_reason
            ]
            position = batch.positions[POSITION] = letters[-1].number
            feed.put(batch)
