"""Writing the history of a new model version, within one transaction."""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from topictide.document import Reject
from topictide.model.roster import Event
from topictide.model.tally import TYPICAL_DOCUMENTS, SlicePart
from topictide.storage import schema
from topictide.storage.history import ENTRY, SHARE
from topictide.text.modalities import unmarked

_MOST_PARTS = 16  # of one slice, before they are merged
_INDEX_STEPS = 8
_ROWS_AT_ONCE = 32
COARSE_WORDS = 5000  # for each topic in a span of slices
_CURRENT = "until IS NULL AND NOT provisional"


class Excerpt(NamedTuple):
    id: str
    stored_at: float
    text: str | None


class Recorder:
    def __init__(self, connection: sqlite3.Connection, version: int) -> None:
        self._connection, self._version = connection, version
        self.new_slices = 0

    def _insert(self, table: str, columns: str, rows: Iterable[Sequence[Any]]) -> None:
        """Many rows to a statement, as each statement takes the GIL back and reopens the indexes.

        A failure undoes the whole transaction, so OR FAIL spares SQLite a journal of its own.
        """
        start = f"INSERT OR FAIL INTO {table} (since, {columns}) VALUES "
        marks, rows = f"(?1{', ?' * len(columns.split(','))})", iter(rows)
        many = start + ", ".join([marks] * _ROWS_AT_ONCE)
        while len(some := list(islice(rows, _ROWS_AT_ONCE))) == _ROWS_AT_ONCE:
            self._connection.execute(many, [self._version, *chain.from_iterable(some)])
        # Two texts to a table and no more, as a cached statement keeps its last values.
        self._connection.executemany(start + marks, ((self._version, *row) for row in some))

    def _retire(self, table: str, where: str, *values: Any) -> None:
        query = f"UPDATE {table} SET until = {self._version} WHERE until IS NULL AND {where}"
        self._connection.execute(query, values)

    def add_words(self, ids: Mapping[str, int]) -> None:
        rows = ((word_id, *unmarked(token)) for token, word_id in ids.items())
        self._insert("words", "word_id, modality, word", rows)

    def add_parts(
        self,
        finished: Sequence[SlicePart],
        provisional: Sequence[SlicePart],
        excerpts: Mapping[int, Excerpt],
    ) -> None:
        """Add to the history, and replace its provisional end."""
        for start in {part.slice for part in (*finished, *provisional)}:
            known = self._connection.execute("SELECT 1 FROM parts WHERE slice = ?", (start,))
            self.new_slices += known.fetchone() is None
        for table in schema.WITH_PROVISIONAL_ROWS:
            self._retire(table, "provisional")
        for part in finished:
            self._add_part(part, False, excerpts)
        for part in provisional:
            self._add_part(part, True, excerpts)
        for start in {part.slice for part in finished}:
            columns = "documents, modelled, tokens, shares"
            query = f"SELECT {columns} FROM parts WHERE slice = ? AND {_CURRENT}"
            rows = self._connection.execute(query, (start,)).fetchall()
            if len(rows) > _MOST_PARTS:
                self._merge_shares(start, rows)
                self.merge_words(start, start)

    def _add_part(
        self, part: SlicePart, provisional: bool, excerpts: Mapping[int, Excerpt]
    ) -> None:
        shares = np.rec.fromarrays([part.topic_ids, *part.sums], SHARE)[part.sums[0] > 0]
        self._add_shares(
            part.slice, provisional, part.documents, part.modelled, part.tokens, shares.tobytes()
        )
        entries = np.empty(len(part.counts), ENTRY)
        entries["word_id"], entries["count"] = part.word_ids, part.counts
        topic_ids = part.topic_ids.tolist()
        self._add_counts(
            (topic_id, part.slice, part.slice, provisional, entries[start:end].data)
            for topic_id, (start, end) in zip(
                topic_ids, pairwise(part.offsets.tolist()), strict=True
            )
            if end > start
        )
        typical = (
            (topic_ids[column], part.slice, provisional, score, weight, *excerpts[key])
            for column, score, weight, key in part.typical.tolist()
            if key in excerpts
        )
        self._insert(
            "typical",
            "topic_id, slice, provisional, score, weight, id, stored_at, excerpt",
            typical,
        )

    def _add_shares(self, *row: Any) -> None:
        self._insert("parts", "slice, provisional, documents, modelled, tokens, shares", [row])

    def _add_counts(self, rows: Iterable[Sequence[Any]]) -> None:
        self._insert("counts", "topic_id, first, last, provisional, entries", rows)

    def _merge_shares(self, start: int, rows: list[tuple[int, int, float, bytes]]) -> None:
        documents, modelled, tokens, blobs = zip(*rows, strict=True)
        shares = np.frombuffer(b"".join(blobs), SHARE)
        topic_ids, places = np.unique(shares["topic_id"], return_inverse=True)
        sums = [np.bincount(places, shares[name]) for name in ("sum", "squares")]
        self._retire("parts", "NOT provisional AND slice = ?", start)
        merged = np.rec.fromarrays([topic_ids, *sums], SHARE).tobytes()
        self._add_shares(start, False, sum(documents), sum(modelled), sum(tokens), merged)

    def merge_words(self, first: int, last: int) -> None:
        """Sum each topic's word counts over these slices, and keep its most typical documents."""
        within = "NOT provisional AND first BETWEEN ?1 AND ?2 AND +last <= ?2"
        by_topic: dict[int, list[bytes]] = {}
        query = f"SELECT topic_id, entries FROM counts WHERE until IS NULL AND {within}"
        for topic_id, blob in self._connection.execute(query, (first, last)):
            by_topic.setdefault(topic_id, []).append(blob)
        self._retire("counts", within, first, last)
        most = COARSE_WORDS if first < last else None
        self._add_counts(
            (topic_id, first, last, False, _summed(blobs, most))
            for topic_id, blobs in by_topic.items()
        )
        ranked = f"""SELECT rowid,
            row_number() OVER (PARTITION BY topic_id ORDER BY score DESC) AS place
            FROM typical WHERE slice BETWEEN ? AND ? AND {_CURRENT}"""
        self._retire(
            "typical",
            f"rowid IN (SELECT rowid FROM ({ranked}) WHERE place > {TYPICAL_DOCUMENTS})",
            first,
            last,
        )

    def slices_after(self, start: int) -> list[int]:
        query = "SELECT DISTINCT slice FROM parts WHERE slice > ? AND +until IS NULL ORDER BY slice"
        return [row[0] for row in self._connection.execute(query, (start,))]

    def set_candidates(self, excerpts: Mapping[int, Excerpt]) -> None:
        stored = {
            key
            for (key,) in self._connection.execute("SELECT key FROM candidates WHERE until IS NULL")
        }
        self._retire(
            "candidates",
            "key IN (SELECT value FROM json_each(?))",
            json.dumps(list(stored - excerpts.keys())),
        )
        new = ((key, *excerpt) for key, excerpt in excerpts.items() if key not in stored)
        self._insert("candidates", "key, id, stored_at, excerpt", new)

    def index_documents(self, documents: Sequence[tuple[Excerpt, bytes]], size: int) -> None:
        """Add documents of distinct ids, with their mixtures, and keep the last `size`."""
        query = "SELECT number FROM documents WHERE number > 0 AND +until IS NULL ORDER BY number"
        ends = [
            self._connection.execute(f"{query} {way} LIMIT 1").fetchone() for way in ("", "DESC")
        ]
        oldest, newest = (row[0] for row in ends) if ends[0] else (1, 0)
        if documents:
            ids = json.dumps([excerpt.id for excerpt, _ in documents])
            self._retire("documents", "id IN (SELECT value FROM json_each(?))", ids)
            rows = ((n, *excerpt, mix) for n, (excerpt, mix) in enumerate(documents, newest + 1))
            self._insert("documents", "number, id, stored_at, excerpt, mixture", rows)
        # Readers see only the last `size`. The rest go in steps, each of which replicas pay for.
        cutoff = newest + len(documents) - size
        if cutoff - oldest >= size // _INDEX_STEPS:
            self._retire("documents", "number <= ?", cutoff)

    def add_event(self, event: Event) -> int:
        row = (
            event.kind,
            event.topic_id,
            event.slice,
            json.dumps(event.words),
            event.documents,
            event.related_topic_id,
        )
        self._insert("events", "kind, topic_id, slice, words, documents, related_topic_id", [row])
        return int(self._connection.execute("SELECT last_insert_rowid()").fetchone()[0])

    def add_rejects(self, rejects: Iterable[Reject], stored_at: float, keep_payloads: bool) -> None:
        rows = (
            (
                r.origin,
                r.reason,
                r.detail,
                r.encoding,
                r.id,
                r.time,
                stored_at,
                r.payload if keep_payloads and r.payload else None,
            )
            for r in rejects
        )
        self._insert(
            "rejects", "origin, reason, detail, encoding, id, time, stored_at, payload", rows
        )

    def add_parcels(self, parcels: Iterable[tuple[str, bytes]]) -> None:
        self._insert("outbox", "channel, messages", parcels)


def _summed(blobs: list[bytes], most_words: int | None) -> bytes:
    entries = np.frombuffer(b"".join(blobs), ENTRY)
    word_ids, places = np.unique(entries["word_id"], return_inverse=True)
    summed = np.empty(len(word_ids), ENTRY)
    summed["word_id"], summed["count"] = word_ids, np.bincount(places, entries["count"])
    if most_words and len(summed) > most_words:
        summed = summed[np.argsort(-summed["count"], kind="stable")[:most_words]]
    return summed.tobytes()
