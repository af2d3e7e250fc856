"""Reading the history of one model version."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from topictide.arrays import Array, Doubles, Longs
from topictide.storage.schema import VISIBLE
from topictide.text.modalities import marked, unmarked

# The records in `parts.shares`, `counts.entries` and `documents.mixture`.
SHARE = np.dtype([("topic_id", "<i4"), ("sum", "<f4"), ("squares", "<f4")])
ENTRY = np.dtype([("word_id", "<u4"), ("count", "<f4")])
WEIGHT = np.dtype([("topic_id", "<i4"), ("weight", "<f2")])
FOREVER = 1 << 62


@dataclass(frozen=True)
class Slices:
    """The slices that have documents, oldest first."""

    starts: Longs
    documents: Longs
    modelled: Longs  # documents with known words
    tokens: Doubles


@dataclass(frozen=True)
class Blocks:
    """Records in blocks: block b has `records[offsets[b] : offsets[b + 1]]`, and spans slices."""

    firsts: Longs
    lasts: Longs
    offsets: Longs
    records: Array

    @classmethod
    def of(cls, rows: Sequence[tuple[int, int, bytes]], kind: np.dtype[Any]) -> "Blocks":
        spans = np.array([(first, last, len(blob)) for first, last, blob in rows], np.int64)
        firsts, lasts, sizes = spans.reshape(-1, 3).T
        records = np.frombuffer(b"".join(row[2] for row in rows), kind)
        return cls(firsts, lasts, np.append(0, np.cumsum(sizes // kind.itemsize)), records)

    def owners(self) -> Longs:
        """Each record's block."""
        return np.repeat(np.arange(len(self.firsts)), np.diff(self.offsets))


@dataclass
class Life:
    born: int | None = None
    retired: int | None = None
    earlier_topic_id: int | None = None

    def covers(self, starts: Array | int) -> Any:
        born = -FOREVER if self.born is None else self.born
        return (born <= starts) & (starts < (FOREVER if self.retired is None else self.retired))


class History:
    def __init__(self, connection: sqlite3.Connection, version: int) -> None:
        self.connection, self._version = connection, version

    def select(
        self, columns: str, table: str, where: str = "1", rest: str = "", **values: Any
    ) -> sqlite3.Cursor:
        query = f"SELECT {columns} FROM {table} WHERE {where} AND {VISIBLE} {rest}"
        return self.connection.execute(query, {"version": self._version, **values})

    def slices(self) -> Slices:
        sums = "slice, sum(documents), sum(modelled), sum(tokens)"
        rows = self.select(sums, "parts", rest="GROUP BY slice ORDER BY slice").fetchall()
        columns = np.array(rows, np.float64).reshape(-1, 4).T
        starts, documents, modelled = columns[:3].astype(np.int64)
        return Slices(starts, documents, modelled, columns[3])

    def shares(self, first: int, last: int) -> Blocks:
        where = "slice BETWEEN :first AND :last"
        rows = self.select("slice, slice, shares", "parts", where, first=first, last=last)
        return Blocks.of(rows.fetchall(), SHARE)

    def counts(self, topic_id: int, first: int = -FOREVER, last: int = FOREVER) -> Blocks:
        rows = self.select(
            "first, last, entries",
            "counts INDEXED BY counts_by_topic",
            "topic_id = :topic AND last >= :first AND first <= :last",
            topic=topic_id, first=first, last=last,
        )  # fmt: skip
        return Blocks.of(rows.fetchall(), ENTRY)

    def lives(self) -> dict[int, Life]:
        """Of the topics that were born, added or retired."""
        lives: dict[int, Life] = {}
        columns = "kind, topic_id, slice, related_topic_id"
        for kind, topic_id, start, related in self.select(columns, "events", "kind != 'burst'"):
            life = lives.setdefault(topic_id, Life())
            if kind == "retirement":
                life.retired = start
            else:
                life.born, life.earlier_topic_id = start, related
        return lives

    def typical(self, topic_id: int, starts: Longs, most: int) -> list[tuple[str, str, float]]:
        """Ids, excerpts and weights: the latest slices first, and in each the most typical."""
        return self.select(
            "id, coalesce(excerpt, ''), weight",
            "typical",
            # With a range of slices, SQLite would walk through every topic's rows.
            "slice IN (SELECT value FROM json_each(:starts)) AND topic_id = :topic",
            "ORDER BY slice DESC, score DESC LIMIT :most",
            topic=topic_id, starts=json.dumps(starts.tolist()), most=most,
        ).fetchall()  # fmt: skip

    def words(self, word_ids: Longs, tokens: bool = False) -> dict[int, str]:
        """Plain words or, as `tokens`, spelled with their modalities."""
        where = "word_id IN (SELECT value FROM json_each(:ids))"
        rows = self.select(
            "word_id, modality, word", "words", where, ids=json.dumps(word_ids.tolist())
        )
        return {word_id: marked(name, word) if tokens else word for word_id, name, word in rows}

    def word_ids(self, tokens: Iterable[str]) -> dict[str, int]:
        """Of tokens that are spelled with their modalities."""
        wanted: dict[str, list[str]] = {}
        for name, word in map(unmarked, tokens):
            wanted.setdefault(name, []).append(word)
        where = "modality = :name AND word IN (SELECT value FROM json_each(:words))"
        return {
            marked(name, word): word_id
            for name, words in wanted.items()
            for word, word_id in self.select(
                "word, word_id", "words", where, name=name, words=json.dumps(words)
            )
        }

    def ids_in(self, modality: str) -> Longs:
        rows = self.select("word_id", "words", "modality = :name", name=modality)
        return np.array(rows.fetchall(), np.int64).ravel()

    def labels(self) -> dict[int, tuple[str, bool]]:
        """Users' labels and pins. They belong to no version."""
        rows = self.connection.execute("SELECT topic_id, label, pinned FROM labels")
        return {topic_id: (label, bool(pinned)) for topic_id, label, pinned in rows}
