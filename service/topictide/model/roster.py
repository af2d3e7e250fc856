"""Which topic lives in which column, and what becomes of a story: a burst or a birth."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np

from topictide.arrays import Array, Bools, Doubles, Longs, Saved
from topictide.model.kernels import Rows
from topictide.model.likeness import Likeness, unit
from topictide.model.memory import Memory
from topictide.model.mixtures import TokenMixtures
from topictide.model.rows import span
from topictide.model.stories import Baseline, Story
from topictide.text.modalities import plain_words
from topictide.text.vocabulary import Vocabulary

_SAME_STORY, _DUPLICATE = 0.5, 0.9  # cosines, with words weighted by their rarity
_YOUNG_DUPLICATE, _SPLINTER_SIZE = 0.6, 0.2  # the size is against the mean
_EVENT_WORDS, _SIGNATURE_WORDS = 10, 40
COMPARED_WORDS = 60  # for each topic
_REMEMBERED_TOPICS = 2000

_LIVING = np.dtype(
    [
        ("id", np.int64),
        ("age", np.int64),  # in rounds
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

    @property
    def ids(self) -> Longs:
        """By column."""
        return self._living["id"]

    def end_round(self) -> None:
        self._living["age"] += 1
        self._living["reported"] = False
        self._memory.end_round()

    def protect(self, topic_ids: Collection[int]) -> None:
        """These topics, and no others, keep their place and their meaning."""
        self._memory.protected = np.isin(self.ids, list(topic_ids)) | self._memory.shaping.fixed

    def likeness(self) -> Likeness:
        """Of the topics from before the round, whose own counts have smeared its stories."""
        memory = self._memory
        frequent = self._baseline.most_frequent(
            len(self._vocabulary), COMPARED_WORDS * memory.topics
        )
        # In the first round its own are all there is, though.
        terms = memory.past_terms() if memory.has_past else [(memory.own, memory.round_tokens)]
        rows = frequent[self._vocabulary.are_words(frequent)]
        return Likeness(terms, memory.topics, rows, self._baseline.rarity)

    def home_of(self, story: Story, likeness: Likeness) -> int | None:
        """The column of the living topic that the story belongs to."""
        cosines = likeness.to_profile(story.profile_rows, story.profile)
        cosines[self._memory.shaping.background] = 0
        return int(cosines.argmax()) if cosines.max() > _SAME_STORY else None

    def adopt(self, story: Story) -> int | None:
        """Give a story to the seeded topic whose seed is among its words, and return the column."""
        seeds, words = self._memory.shaping.seeds, self._vocabulary.table.words.take(story.rows)
        column = next((seeds[word] for word in words.strings() if word in seeds), None)
        if column is not None:
            self._plant(story, column)
        return column

    def _plant(self, story: Story, column: int) -> None:
        self._memory.own.clear_words(story.rows)  # take the story back from where it was smeared
        self._memory.recent.add(story.profile_rows, story.profile, column)

    def burst(self, column: int, story: Story, slice_start: int) -> list[Event]:
        if self._living["reported"][column]:
            return []
        self._living["reported"][column] = True
        words = self._story_words(story)
        return [Event("burst", int(self.ids[column]), slice_start, words, len(story.documents))]

    def vacancy(self, likeness: Likeness) -> tuple[int, int | None] | None:
        """The column that a new topic would take and, for a near-duplicate, the twin that stays."""
        living = self._living
        free = ~self._memory.protected & ~(living["reported"] & (living["age"] == 0))
        if not free.any():
            return None
        strengths = self._strengths()
        if twins := _twins(likeness, strengths, free, _DUPLICATE):
            return twins
        return int(np.lexsort((strengths, living["reported"], ~free))[0]), None

    def birth(self, column: int, twin: int | None, story: Story, slice_start: int) -> list[Event]:
        """Retire the column's topic and seed a new one from the story."""
        earlier = self._earlier_topic(story)
        retirement = self._retire(column, twin, slice_start)
        self._living[column] = (self.next_id, 0, True)
        self.next_id += 1
        self._plant(story, column)
        self._memory.priors.reset_topic(column)
        if self._memory.hierarchy:
            self._memory.hierarchy.reset_topic(column)
        words = self._story_words(story)
        return [
            retirement,
            Event("birth", self.next_id - 1, slice_start, words, len(story.documents), earlier),
        ]

    def mend(self, documents: Rows, mixtures: TokenMixtures) -> None:
        """Help the first topics out of a poor start, where two share a theme and another has two.

        Of two twins one is emptied, and starts again from a document of the largest topic.
        """
        memory, own = self._memory, self._memory.own
        frequency = np.bincount(documents.rows[self._vocabulary.are_words(documents.rows)])
        rows = np.sort(_heaviest(frequency, COMPARED_WORDS * memory.topics // 2))
        rarity = np.log((len(mixtures.tokens) + 2) / (frequency + 1)).astype(np.float32)
        likeness = Likeness([(own, memory.round_tokens)], memory.topics, rows, rarity.take)
        sizes = own.totals[: memory.topics]
        # A splinter of another topic has too few words to be much like it.
        is_splinter = ~memory.protected & (sizes < _SPLINTER_SIZE * sizes.mean())
        twins = _twins(likeness, sizes, ~memory.protected, _YOUNG_DUPLICATE)
        if twins := twins or _twins(likeness, sizes, is_splinter, _YOUNG_DUPLICATE / 2):
            column, twin = twins
            sizes[[column, twin]] = sizes[memory.shaping.background] = 0
            document = mixtures.fullest_of(int(sizes.argmax()))
            own.clear_topic(column, twin)
            seed = span(documents, document, document + 1)
            own.add(seed.rows, seed.counts / np.float32(memory.round_tokens), column)

    def renumber(self, new_ids: Longs, next_id: int) -> None:
        """Topic t becomes topic `new_ids[t]`."""
        for topics in (self._living, self._retired):
            topics["id"] = new_ids[topics["id"]]
        self.next_id = next_id

    def _strengths(self) -> Doubles:
        """Recent size times lasting size: the dead go first, and steady topics last."""
        memory = self._memory
        recent = memory.recent_totals()
        return (recent * (memory.lasting.totals + recent))[: memory.topics]

    def _retire(self, column: int, twin: int | None, slice_start: int) -> Event:
        memory, size = self._memory, len(self._vocabulary)
        # Its whole life, since a dead topic's last days say little of what it was.
        lasting, own = (each.topic(column, slice(size)) for each in (memory.lasting, memory.own))
        counts = lasting + own * np.float32(memory.round_tokens)
        rows = _heaviest(counts * self._vocabulary.are_words(slice(size)), _SIGNATURE_WORDS)
        signature = np.zeros(1, _RETIRED)
        signature["id"], signature["words"] = self.ids[column], -1
        signature["words"][0, : len(rows)] = self._vocabulary.ids[rows]
        signature["weights"][0, : len(rows)] = unit(counts[rows])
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
            "tsw,ts,w->t", matches, self._retired["weights"], unit(story.profile[heaviest])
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
        return plain_words(self._vocabulary.table.words.take(rows[:_EVENT_WORDS]))

    def save(self) -> Saved:
        return {"living": self._living, "retired": self._retired, "next_id": self.next_id}

    def load(self, saved: Saved) -> None:
        """Take up a saved roster. Columns beyond it get new ids."""
        known, first_new = len(saved["living"]), int(saved["next_id"])
        self.next_id = first_new + len(self._living) - known
        self._living[:known], self._retired = saved["living"], saved["retired"]
        self._living["id"][known:] = np.arange(first_new, self.next_id)


def _twins(likeness: Likeness, sizes: Doubles, free: Bools, least: float) -> tuple[int, int] | None:
    """The two most alike topics, if they are alike enough; first the one that can go."""
    cosines = likeness.between_topics.copy()
    cosines[~free] = 0
    cosines[(sizes[:, None] > sizes) & free] = 0  # of two free twins, the smaller one goes
    column, twin = np.unravel_index(cosines.argmax(), cosines.shape)
    return (int(column), int(twin)) if cosines[column, twin] > least else None


def _heaviest(weights: Array, most: int) -> Longs:
    candidates = np.flatnonzero(weights > 0)
    if len(candidates) > most:
        its = weights[candidates]
        candidates = candidates[its >= np.partition(its, -most)[-most]]
    return candidates[np.argsort(-weights[candidates], kind="stable")[:most]]
