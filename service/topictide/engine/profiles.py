"""Placing words, values, dates and documents in the space of topics.

A place is a mixture over topic ids, so it means the same in any slice and after any birth.
"""

import re
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
from scipy.sparse import csr_array

from topictide.analysis.nearness import counts_of, distinctive
from topictide.analysis.topic_set import TopicSet
from topictide.arrays import Array, Doubles, Longs
from topictide.document import Document
from topictide.engine.indexing import indexed_mixtures
from topictide.engine.past import Among, Past, Sparse
from topictide.errors import InvalidInputError
from topictide.slicing import EARLIEST, LATEST, Calendar
from topictide.storage.history import FOREVER
from topictide.text.modalities import TEXT, TIME, marked, unmarked
from topictide.text.tokenizer import clean_value, normalise
from topictide.text.words import WordList

DATE, DOCUMENT = "date", "document"
_PERIOD, _WIDTHS = re.compile(r"\d{4}(-\d\d){0,2}"), ("1y", "1mo", "1d")
Item = tuple[str, str]  # a kind, and a value


def share_sums(past: Past) -> Sparse:
    """The documents that each topic has in each slice: slices x topic ids."""
    return past.cached("share sums", lambda: past.share_sums(-FOREVER, FOREVER)[0])


def usual_shares(past: Past) -> Doubles:
    """Over all time, by topic id."""
    sums: Doubles = share_sums(past).sum(axis=0)
    return np.asarray(sums / max(sums.sum(), 1e-9))


class Profile:
    """The mean place of some items and documents.

    Words are placed by the live topics or, beside dates, by those of the latest date. With
    `all_time`, they are placed by every topic that has ever used them.
    """

    def __init__(
        self, past: Past, items: Sequence[Item], documents: Sequence[Document], all_time: bool
    ) -> None:
        self._past, self._all_time = past, all_time
        self._sums = np.zeros(max(past.lives) + 1)
        self.placed = 0
        self.tokens: set[str] = set()  # that the items stand for
        self._zone = ZoneInfo(past.snapshot.settings.timezone)
        dates = [self._slices_of(value) for kind, value in items if kind == DATE]
        days = [self._slices_of(value) for kind, value in items if kind == TIME]
        self.slices = {index for span in {*dates, *days} for index in span}
        self.topics: TopicSet = past.snapshot.topics
        self._usual = usual_shares(past) if self.slices or all_time else np.empty(0)
        if self.slices and not all_time:
            self.topics = past.topics_at(max(self.slices), hindsight=True)
        for span in filter(None, dates):
            sums: Doubles = share_sums(past)[span.start : span.stop].sum(axis=0)
            self._add(distinctive(sums, self._usual))
        if ids := [value for kind, value in items if kind == DOCUMENT]:
            found = indexed_mixtures(past, ids)
            for mixture in (found[name] for name in ids if name in found):
                self._add(mixture["weight"].astype(np.float64), mixture["topic_id"])
        if tokens := [item for item in items if item[0] not in (DATE, DOCUMENT)]:
            self._add_tokens(tokens)
        if documents:
            self._add_documents(documents)

    @property
    def weights(self) -> Doubles:
        return self._sums / max(1, self.placed)

    @property
    def usual(self) -> Doubles:
        """The mixture to tell this one from, over `topics`."""
        if self.slices:
            return self._usual[list(self.topics.columns)]
        totals = self.topics.only().totals[list(self.topics.columns.values())]
        return np.asarray(totals / max(totals.sum(), 1e-9))

    def _add(self, weights: Array, topic_ids: Array | slice = slice(None)) -> None:
        if (total := weights.sum()) > 0:
            self._sums[topic_ids] += weights / total
            self.placed += 1

    def _moment(self, value: str) -> datetime:
        value = value.strip()
        try:
            whole = (value + "-01-01")[:10] if _PERIOD.fullmatch(value) else value
            moment = datetime.fromisoformat(whole)
            moment = moment.replace(tzinfo=moment.tzinfo or self._zone).astimezone(self._zone)
            if EARLIEST <= moment.timestamp() < LATEST:
                return moment
        except (ValueError, OverflowError):
            pass
        raise InvalidInputError(
            "Write a date as 2020, 2020-03, 2020-03-15 or 2020-03-15T09:30:00Z."
        )

    def _slices_of(self, value: str) -> range:
        """The indexes of the slices with documents that a year, month, day or moment touches."""
        snapshot, first = self._past.snapshot, self._moment(value).timestamp()
        last = first
        if _PERIOD.fullmatch(value.strip()):
            period = Calendar(_WIDTHS[value.count("-")], snapshot.settings.timezone)
            last = period.bounds(first)[1] - 1
        start, end = (snapshot.calendar.bounds(moment)[0] for moment in (first, last))
        starts = self._past.slices.starts
        return range(starts.searchsorted(start), starts.searchsorted(end, "right"))

    def _add_tokens(self, items: list[Item]) -> None:
        readings = [self._readings(*item) for item in items]
        tokens = list({token: 0 for each in readings for some in each for token in some})
        places, rows = self._places(tokens), {token: row for row, token in enumerate(tokens)}
        for (kind, _), each in zip(items, readings, strict=True):
            for some in each:
                weights: Doubles = places[[rows[token] for token in some]].sum(axis=0)
                if weights.any():
                    is_day = kind == TIME and self.slices
                    self._add(distinctive(weights, self._usual) if is_day else weights)
                    self.tokens.update(some)
                    break

    def _readings(self, kind: str, value: str) -> list[list[str]]:
        """The tokens that a value may stand for, the most literal reading first."""
        modalities = self.topics.modalities
        if kind == TIME:
            if _PERIOD.fullmatch(value.strip()) and value.count("-") < 2:
                raise InvalidInputError("A value of time is one day. Give a longer span as a date.")
            return [[marked(kind, self._moment(value).date().isoformat())]]
        if not modalities.are_words[modalities.kind(kind)]:
            return [[marked(kind, clean_value(value))]]
        phrase = Document(value, language="" if kind == TEXT else kind)
        words = modalities.resolved(self._past.snapshot.tokenizer.count([phrase])).words.strings()
        return [[marked(kind, value)], [marked(kind, normalise(value))], words]

    def _add_documents(self, documents: Sequence[Document]) -> None:
        counts = self._past.snapshot.tokenizer.count(documents)
        if not self._all_time:
            mixtures = self.topics.mixtures(counts)
            for weights in mixtures.weights:
                self._add(weights, mixtures.topic_ids)
            return
        counts = self.topics.modalities.resolved(counts)
        places = self._places(counts.words.strings())
        for start, end in pairwise(counts.indptr.tolist()):
            # The mean of its words' places is spread over every topic that has used any of them.
            mean = counts.values[start:end] @ places[counts.indices[start:end]]
            self._add(mean * mean / np.maximum(self._usual, 1e-12))

    def _places(self, tokens: list[str]) -> Sparse:
        """P(topic | token), as tokens x topic ids. An unknown token's row is empty."""
        counts = self._past_counts(tokens) if self._all_time else self._counts(tokens)
        counts.data /= np.repeat(counts.sum(axis=1), np.diff(counts.indptr))
        return counts

    def _past_counts(self, tokens: list[str]) -> Sparse:
        ids = self._past.history.word_ids(tokens)
        return counts_over_time(self._past, np.array([ids.get(t, -1) for t in tokens], np.int64))

    def _counts(self, tokens: list[str]) -> Sparse:
        pairs, topic_ids = list(map(unmarked, tokens)), np.array(list(self.topics.columns))
        found: list[tuple[Array, Array, Array]] = []
        for name in {name for name, _ in pairs}.intersection(self.topics.modalities.names):
            values, own = self.topics.only(name), np.flatnonzero([p[0] == name for p in pairs])
            rows = values.table.find(WordList.of(pairs[n][1] for n in own.tolist()))
            counts = counts_of(values, rows[rows >= 0].astype(np.int64))
            places, columns = counts.nonzero()
            found.append((own[rows >= 0][places], topic_ids[columns], counts[places, columns]))
        return _sparse(found, (len(tokens), len(self._sums)))


def counts_over_time(past: Past, word_ids: Longs) -> Sparse:
    """How often each topic has ever used these distinct words: words x topic ids. -1 is no word."""
    wanted = np.flatnonzero((word_ids >= 0) & ~np.isin(word_ids, past.stopped_ids))
    among = Among(word_ids[wanted])
    found: list[tuple[Array, Array, Array]] = []
    for topic_id in past.lives:
        records = past.history.counts(topic_id).records
        places, known = among.places(records["word_id"])
        counts = np.bincount(wanted[places], records["count"][known])
        used = np.flatnonzero(counts)
        found.append((used, np.full(len(used), topic_id), counts[used]))
    return _sparse(found, (len(word_ids), max(past.lives) + 1))


def _sparse(parts: list[tuple[Array, Array, Array]], shape: tuple[int, int]) -> Sparse:
    """From parts that each have rows, columns and values."""
    if not parts:
        return csr_array(shape, dtype=np.float64)
    rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
    return csr_array((values.astype(np.float64), (rows, columns)), shape)
