"""Which topic lives in which column, and what becomes of a story: a burst or a birth."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from topictide.arrays import Array, Doubles, Floats, Longs, Saved
from topictide.model.memory import Memory
from topictide.model.stories import Baseline, Story
from topictide.text.vocabulary import Vocabulary

_SAME_STORY, _DUPLICATE = 0.5, 0.9  # cosines, with words weighted by their rarity
_STEADY_AGE, _STEADY_SHARE = 6, 2 / 3  # rounds; of its lifetime share
_EVENT_WORDS, _SIGNATURE_WORDS = 10, 40
_REMEMBERED_TOPICS = 2000

_LIVING = np.dtype(
    [
        ("id", np.int64),
        ("age", np.int64),  # in rounds
        ("shares", np.float64),  # summed over those rounds
        ("reported", np.bool_),  # had an event in this round
    ]
)
_RETIRED = np.dtype(
    [
        ("id", np.int64),
        ("words", np.int64, _SIGNATURE_WORDS),
        ("weights", np.float32, _SIGNATURE_WORDS),
    ]
)


@dataclass(frozen=True)
class Event:
    kind: Literal["birth", "burst", "retirement", "added"]  # added: by raising --topics
    topic_id: int
    slice: int
    words: list[str]
    documents: int = 0
    related_topic_id: int | None = None


class Roster:
    def __init__(self, memory: Memory, vocabulary: Vocabulary, baseline: Baseline) -> None:
        self._memory, self._vocabulary, self._baseline = memory, vocabulary, baseline
        self._living = np.zeros(memory.topics, _LIVING)
        self._living["id"] = np.arange(memory.topics)
        self._retired = np.empty(0, _RETIRED)
        self.next_id = memory.topics
        self.protected: frozenset[int] = frozenset()

    @property
    def ids(self) -> Longs:
        """By column."""
        return self._living["id"]

    def end_round(self) -> None:
        totals = self._memory.round_sum.totals[: len(self._living)]
        self._living["shares"] += totals / max(totals.sum(), 1e-9)
        self._living["age"] += 1
        self._living["reported"] = False

    def topic_vectors(self) -> tuple[Longs, Floats]:
        """The words in use, and over them each topic before this round, as a unit column.

        The round's own counts would not do: they have already smeared the story over old topics.
        """
        memory = self._memory
        rows = np.flatnonzero(self._baseline.frequency > 0.1)
        rows = np.union1d(rows, np.flatnonzero(memory.own.used))
        counts = (
            memory.past.stored[rows]
            if memory.past.stored_totals.any()
            else memory.round_sum.stored[rows]
        )
        return rows, _unit(counts[:, : memory.topics] * self._baseline.rarity(rows)[:, None])

    def home_of(self, story: Story, rows: Longs, vectors: Floats) -> int | None:
        """The column of the living topic that the story belongs to."""
        profile = _unit(story.profile * self._baseline.rarity(story.profile_rows))
        cosines = np.einsum("w,wk->k", profile, vectors[np.searchsorted(rows, story.profile_rows)])
        return int(cosines.argmax()) if cosines.max() > _SAME_STORY else None

    def burst(self, column: int, story: Story, slice_start: int) -> list[Event]:
        if self._living["reported"][column]:
            return []
        self._living["reported"][column] = True
        words = self._story_words(story)
        return [Event("burst", int(self.ids[column]), slice_start, words, len(story.documents))]

    def vacancy(self, vectors: Floats) -> tuple[int, int | None] | None:
        """The column that a new topic would take and, for a near-duplicate, the twin that stays."""
        living = self._living
        free = ~np.isin(living["id"], list(self.protected)) & ~(
            living["reported"] & (living["age"] == 0)
        )
        if not free.any():
            return None
        shares = self._present_shares()
        heavy = vectors[vectors.max(axis=1) > 0.02].astype(np.float64)
        cosines = np.round(heavy.T @ heavy, 6) - np.eye(len(living))
        cosines[~free] = 0
        # Of two free twins, the weaker one goes.
        cosines[(shares[:, None] > shares) & free] = 0
        column, twin = np.unravel_index(cosines.argmax(), cosines.shape)
        if cosines[column, twin] > _DUPLICATE:
            return int(column), int(twin)
        steady = (living["age"] >= _STEADY_AGE) & (
            shares * living["age"] >= _STEADY_SHARE * living["shares"]
        )
        steady &= shares > 0.1 / len(living)  # being steadily dead is no merit
        order = np.lexsort((shares, steady & ~living["reported"] | living["reported"], ~free))
        return int(order[0]), None

    def birth(self, column: int, twin: int | None, story: Story, slice_start: int) -> list[Event]:
        """Retire the column's topic and seed a new one from the story."""
        earlier = self._earlier_topic(story)
        retirement = self._retire(column, twin, slice_start)
        self._living[column] = (self.next_id, 0, 0.0, True)
        self.next_id += 1
        self._memory.own.clear_words(story.rows)  # take the story back from where it was smeared
        self._memory.past.add(story.profile_rows, story.profile, column)
        self._memory.priors.reset_topic(column)
        words = self._story_words(story)
        return [
            retirement,
            Event("birth", self.next_id - 1, slice_start, words, len(story.documents), earlier),
        ]

    def renumber(self, new_ids: Longs, next_id: int) -> None:
        """Topic t becomes topic `new_ids[t]`."""
        for topics in (self._living, self._retired):
            topics["id"] = new_ids[topics["id"]]
        self.next_id = next_id

    def _present_shares(self) -> Doubles:
        """Each topic's share of recent text, counted over its own life where that is short."""
        totals = self._memory.recent_totals()[: len(self._living)]
        rates = totals / (1 - self._memory.recent_fading.per_round ** (self._living["age"] + 1.0))
        return np.asarray(rates / max(rates.sum(), 1e-9))

    def _retire(self, column: int, twin: int | None, slice_start: int) -> Event:
        size = len(self._vocabulary)
        # Its whole life, since a dead topic's last days say little of what it was.
        lasting = self._memory.lasting
        counts = (
            lasting.stored[:size, column] * np.float32(lasting.scale)
            + self._memory.round_sum.stored[:size, column]
        )
        rows = _heaviest(counts, _SIGNATURE_WORDS)
        signature = np.zeros(1, _RETIRED)
        signature["id"], signature["words"] = self.ids[column], -1
        signature["words"][0, : len(rows)] = self._vocabulary.ids[rows]
        signature["weights"][0, : len(rows)] = _unit(counts[rows])
        self._retired = np.concatenate([self._retired[1 - _REMEMBERED_TOPICS :], signature])
        for ledger in self._memory.ledgers.values():
            ledger.clear_topic(column, twin)
        related = None if twin is None else int(self.ids[twin])
        return Event(
            "retirement", int(self.ids[column]), slice_start, self._words(rows), 0, related
        )

    def _earlier_topic(self, story: Story) -> int | None:
        if not len(self._retired):
            return None
        heaviest = _heaviest(story.profile, _SIGNATURE_WORDS)
        word_ids = self._vocabulary.ids[story.profile_rows[heaviest]]
        matches = self._retired["words"][:, :, None] == word_ids
        cosines = np.einsum(
            "tsw,ts,w->t", matches, self._retired["weights"], _unit(story.profile[heaviest])
        )
        # Common words alone do not make it the same story.
        cosines *= np.isin(
            self._retired["words"][:, :_EVENT_WORDS], self._vocabulary.ids[story.rows]
        ).any(axis=1)
        return int(self._retired["id"][cosines.argmax()]) if cosines.max() > _SAME_STORY else None

    def _story_words(self, story: Story) -> list[str]:
        """Its surprising words, then others that set its documents apart."""
        weights = story.profile * self._baseline.rarity(story.profile_rows)
        others = story.profile_rows[_heaviest(weights, _EVENT_WORDS)]
        return self._words(np.concatenate([story.rows, others[~np.isin(others, story.rows)]]))

    def _words(self, rows: Longs) -> list[str]:
        return self._vocabulary.table.words.take(rows[:_EVENT_WORDS]).strings()

    def save(self) -> Saved:
        return {"living": self._living, "retired": self._retired, "next_id": self.next_id}

    def load(self, saved: Saved) -> None:
        """Take up a saved roster. Columns beyond it get new ids."""
        known, first_new = len(saved["living"]), int(saved["next_id"])
        self.next_id = first_new + len(self._living) - known
        self._living[:known], self._retired = saved["living"], saved["retired"]
        self._living["id"][known:] = np.arange(first_new, self.next_id)


def _unit(vectors: Array) -> Floats:
    return np.asarray(vectors / (np.sqrt(np.square(vectors).sum(axis=0)) + 1e-20), np.float32)


def _heaviest(weights: Array, most: int) -> Longs:
    candidates = np.flatnonzero(weights > 0)
    return candidates[np.argsort(-weights[candidates], kind="stable")[:most]]
