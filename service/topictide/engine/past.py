"""One version's history, as slices and as topics."""

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy.sparse import csr_array

from topictide.analysis import likes
from topictide.analysis.topic_set import TopicSet
from topictide.analysis.trends import Timescale
from topictide.analysis.wording import rarest_word
from topictide.arrays import Array, Bools, Doubles, Floats, Longs
from topictide.engine.snapshot import Snapshot
from topictide.engine.topic_counts import KeptCounts, TopicCounts
from topictide.errors import NotFoundError
from topictide.model.lanes import padded
from topictide.slicing import UNDATED
from topictide.storage.history import FOREVER, Blocks, History, Life, Slices
from topictide.text.modalities import marked
from topictide.text.tokenizer import normalise
from topictide.text.words import WordList, WordTable

Sparse: TypeAlias = "csr_array[np.float64]"
Value = TypeVar("Value")
_LONG_GAP = 1000  # empty slices
_CACHED_SLICES = 2


class Past:
    """Lives for one request. What it derives is cached on the snapshot."""

    def __init__(self, snapshot: Snapshot, history: History) -> None:
        self.snapshot, self.history = snapshot, history

    def cached(self, key: Any, make: Callable[[], Value]) -> Value:
        """Made once for this version, and dropped when a newer one comes."""
        value: Value | None = self.snapshot.cache.get(key)
        if value is None:
            value = self.snapshot.cache[key] = make()
        return value

    @property
    def slices(self) -> Slices:
        return self.cached("slices", self.history.slices)

    @property
    def timescale(self) -> Timescale:
        settings = self.snapshot.settings
        return self.cached(
            "timescale", lambda: Timescale(self.slices.tokens, settings.topics, settings.half_life)
        )

    @property
    def lives(self) -> dict[int, Life]:
        """Of every topic that has ever been, by id."""
        return self.cached("lives", self._read_lives)

    def _read_lives(self) -> dict[int, Life]:
        living = {topic_id: Life() for topic_id in self.snapshot.topics.columns}
        return dict(sorted((living | self.history.lives()).items()))

    def life_of(self, topic_id: int) -> Life:
        if topic_id not in self.lives:
            raise NotFoundError(f"There is no topic {topic_id}. List the topics to see their ids.")
        return self.lives[topic_id]

    def index_at(self, moment: float) -> int:
        """The last slice with documents that starts at or before a moment."""
        index = int(self.slices.starts.searchsorted(moment, "right")) - 1
        if index < 0:
            raise NotFoundError(
                "That time is before the first slice. List the slices to see theirs."
            )
        return index

    @property
    def present(self) -> int:
        """How far the stream has come. Slices after that hold only stray timestamps so far."""
        watermark, starts = self.snapshot.progress.watermark, self.slices.starts
        if watermark is None or not len(starts) or watermark < starts[0]:
            return FOREVER
        return math.floor(watermark)

    def last_index_of(self, life: Life) -> int:
        """The last slice that a topic lived in; its first, if it did not outlive that."""
        last = self.present if life.retired is None else life.retired - 1
        return max(
            0, int(self.slices.starts.searchsorted(max(last, life.born or UNDATED), "right")) - 1
        )

    def between(self, since: float | None, until: float | None) -> Longs:
        """The slices with documents, from the one that holds `since` to the last before `until`."""
        starts = self.slices.starts
        first = -np.inf if since is None else self.snapshot.calendar.bounds(since)[0]
        return np.flatnonzero((starts >= first) & (starts < (np.inf if until is None else until)))

    def bounds(self, since: int | None, until: int | None) -> Iterator[tuple[int, int, int]]:
        """Each slice's start, end and index, which is -1 if it is empty."""
        starts, calendar = self.slices.starts.tolist(), self.snapshot.calendar
        start = UNDATED if since is None else calendar.bounds(since)[0]
        index = int(self.slices.starts.searchsorted(start))
        while index < len(starts):
            if index == 0 or starts[index - 1] == UNDATED:
                start = starts[index]
            if until is not None and start >= until:
                return
            end = calendar.bounds(start)[1]
            if start == starts[index]:
                yield start, end, index
                index += 1
            else:
                if starts[index] - starts[index - 1] > (_LONG_GAP + 1) * calendar.seconds:
                    start, end = calendar.bounds(starts[index - 1])[1], starts[index]
                yield start, end, -1
            start = end

    def share_sums(self, first: int, last: int, only_topic: int | None = None) -> list[Sparse]:
        """Sums of documents' weights, and of their squares: slices x topic ids."""
        blocks = self.history.shares(first, last)
        kept = slice(None) if only_topic is None else blocks.records["topic_id"] == only_topic
        records = blocks.records[kept]
        places = (
            self.slices.starts.searchsorted(blocks.firsts)[blocks.owners()[kept]],
            records["topic_id"],
        )
        shape = len(self.slices.starts), max(self.lives) + 1
        return [
            csr_array((records[name].astype(np.float64), places), shape)
            for name in ("sum", "squares")
        ]

    def shares_at(self, moment: float) -> dict[int, float]:
        """By topic id; empty if the moment's slice is."""
        index = self.index_at(moment)
        start = int(self.slices.starts[index])
        if start not in (UNDATED, self.snapshot.calendar.bounds(moment)[0]):
            return {}
        records = self.history.shares(start, start).records
        topic_ids, places = np.unique(records["topic_id"], return_inverse=True)
        shares = np.bincount(places, records["sum"]) / max(1, self.slices.modelled[index])
        return dict(zip(topic_ids.tolist(), shares.tolist(), strict=True))

    def spread(self, blocks: Blocks) -> Sparse:
        """Each block's counts shared among its slices by their size: blocks x slices."""
        starts = self.slices.starts
        firsts = starts.searchsorted(blocks.firsts)
        lengths = starts.searchsorted(blocks.lasts, "right") - firsts
        indptr = np.append(0, np.cumsum(lengths))
        columns = np.arange(indptr[-1]) - np.repeat(indptr[:-1] - firsts, lengths)
        sizes = self.slices.tokens[columns] + 1e-9
        wholes = np.add.reduceat(sizes, indptr[:-1]) if len(lengths) else sizes
        return csr_array(
            (sizes / np.repeat(wholes, lengths), columns, indptr), (len(lengths), len(starts))
        )

    def weighted_counts(
        self, topic_id: int, weights: Doubles, modality: str | None = ""
    ) -> tuple[Longs, Doubles]:
        """A topic's word ids, and their counts under each row of weights for the slices.

        These are of one modality or, for None, of all, each weighted as it was learned.
        """
        counts = self.cached("counts", KeptCounts).get(topic_id, lambda: self._counts_of(topic_id))
        shown = self.shows(counts.word_ids, modality)
        weighted = counts.weighed(weights).compress(shown, axis=1)
        return counts.word_ids[shown], weighted / self.weight_of(modality)

    def _counts_of(self, topic_id: int) -> TopicCounts:
        blocks = self.history.counts(topic_id)
        return TopicCounts.of(blocks, self.spread(blocks))

    def shows(self, word_ids: Array, modality: str | None = "") -> Bools:
        """Which of the words are of a modality, and not stopped."""
        live, stopped = self.snapshot.topics, self.stopped_ids
        shown = ~np.isin(word_ids, stopped) if stopped else np.ones(len(word_ids), np.bool_)
        name = None if modality is None else live.named(modality)
        if name and len(live.modalities.names) > 1:
            shown &= np.isin(
                word_ids, self.cached(("ids", name), lambda: self.history.ids_in(name))
            )
        return shown

    def weight_of(self, modality: str | None) -> float:
        live = self.snapshot.topics
        return 1.0 if modality is None else live.modalities.given.get(live.named(modality), 1.0)

    @property
    def stopped_ids(self) -> list[int]:
        """Of the words that were stopped after they had gone into the history."""
        words, modalities = self.snapshot.tokenizer.own_stop_words, self.snapshot.topics.modalities
        return self.cached(
            "stopped",
            lambda: list(self.history.word_ids(modalities.in_each_language(words)).values()),
        )

    def with_live_words(self, word_ids: Longs) -> tuple[Longs, WordList]:
        """The live vocabulary, then those of these words that have left it."""
        gone = np.sort(word_ids[~np.isin(word_ids, self.snapshot.word_ids)])
        live = self.snapshot.topics.table.words
        if not len(gone):
            return self.snapshot.word_ids, live
        names = self.history.words(gone, tokens=True)
        words = WordList.of([*live.strings(), *(names[word_id] for word_id in gone.tolist())])
        return np.concatenate([self.snapshot.word_ids, gone]), words

    def topics_at(self, index: int, hindsight: bool) -> TopicSet:
        """The topics that were alive in a slice."""
        key, cache = ("topics", index, hindsight), self.snapshot.cache
        for stale in [each for each in list(cache) if each[0] == "topics" and each != key][
            : 1 - _CACHED_SLICES
        ]:
            cache.pop(stale, None)
        return self.cached(key, lambda: self._build_topics(index, hindsight))

    def topic_alone(self, topic_id: int, index: int, most: int, modality: str = "") -> TopicSet:
        """One topic in a slice, over its heaviest words only, which is quick."""
        live = self.snapshot.topics
        word_ids, (counts,) = self.weighted_counts(
            topic_id, self.timescale.weights(np.array([index]), True), modality
        )
        totals = counts.sum(keepdims=True)
        heaviest = np.argsort(-counts, kind="stable")[:most]
        names = self.history.words(word_ids[heaviest])
        table = WordTable(WordList.of(names[word_id] for word_id in word_ids[heaviest].tolist()))
        words = live.only(modality).words
        blocks = likes.Blocks.plain(len(table), totals, words)
        column = counts[heaviest, None].astype(np.float32)
        return TopicSet.of(table, np.array([topic_id]), column, blocks, live.alpha[:1], live.beta)

    def _build_topics(self, index: int, hindsight: bool) -> TopicSet:
        live, start = self.snapshot.topics, int(self.slices.starts[index])
        topic_ids = [each for each, life in self.lives.items() if life.covers(start)]
        weights = self.timescale.weights(np.array([index]), hindsight)
        found = [self.weighted_counts(topic_id, weights, None) for topic_id in topic_ids]
        word_ids, words = self.with_live_words(self.heaviest_words(found))
        counts = np.zeros((len(word_ids), padded(len(topic_ids))), np.float32)
        among = Among(word_ids)
        for column, (its_ids, its_counts) in enumerate(found):
            rows, known = among.places(its_ids)
            counts[rows, column] = its_counts[0][known]
        table = live.table if len(words) == len(live.table) else WordTable(words)
        return self.topics_of(table, np.array(topic_ids), counts)

    def topics_of(self, table: WordTable, topic_ids: Longs, counts: Floats) -> TopicSet:
        """Topics from their counts in some slice, with the live model's priors and shape."""
        live = self.snapshot.topics
        columns = np.array([live.columns.get(topic_id, -1) for topic_id in topic_ids.tolist()])
        blocks = likes.Blocks.of(live.modalities, table, counts, len(topic_ids))
        shaping, method = live.shaping.rearranged(columns), live.method.over(columns)
        return TopicSet.of(
            table, topic_ids, counts, blocks, method.alpha, live.beta, shaping, method
        )

    def heaviest_words(self, found: list[tuple[Longs, Doubles]]) -> Longs:
        """Of several topics' weighted counts, as many words as a vocabulary may hold."""
        mass = np.zeros(max(int(ids[-1]) + 1 if len(ids) else 0 for ids, _ in found))
        for word_ids, counts in found:
            np.add.at(mass, word_ids, counts.sum(axis=0))
        used, most = np.flatnonzero(mass), self.snapshot.settings.max_words
        return used[np.argsort(-mass[used], kind="stable")[:most]] if len(used) > most else used

    def word_id(self, word: str) -> int:
        forms = word, normalise(word).strip()
        spellings = [marked(self.snapshot.topics.named(""), w) for w in forms]
        ids = self.history.word_ids(spellings)
        word_id = ids.get(spellings[0], ids.get(spellings[1]))
        if word_id is not None and word_id not in self.stopped_ids:
            return word_id
        if self.stand_in(word):
            raise NotFoundError(
                "Only single words have a history, and phrases do not. Ask for one of its words."
            )
        languages = int(self.snapshot.topics.modalities.are_words.sum())
        raise NotFoundError(
            "The model does not have this word. It leaves out stop words and very rare ones."
            + " Only its first language's words have a history." * (languages > 1)
        )

    def stand_in(self, phrase: str) -> str | None:
        """The word that best stands for a phrase; None if it is none, or has no known word."""
        phrase = normalise(phrase).strip()
        word = rarest_word(self.snapshot.topics.only(), phrase)
        return None if word == phrase else word


class Among:
    """Finds ids in a list of them."""

    def __init__(self, every_id: Longs) -> None:
        self._place_of = np.full(every_id.max(initial=0) + 2, -1)  # the last is for larger ids
        self._place_of[every_id] = np.arange(len(every_id))

    def places(self, ids: Array) -> tuple[Longs, Longs]:
        """Where those of `ids` that are in the list stand there, and which of `ids` they are."""
        places = self._place_of.take(ids, mode="clip")
        known = np.flatnonzero(places >= 0)
        return places[known], known
