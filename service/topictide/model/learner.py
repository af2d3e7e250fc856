"""Online LDA whose prior is its own discounted past.

Text is learned in rounds. A round ends with a slice, once it holds enough text. Its first
documents are held in a window and replayed before they go into the history; later ones are
learned once. Everything is triggered by counts, never by the clock, so a run can be repeated.
"""

import json
from collections.abc import Iterator, Sequence

import numpy as np

from topictide.arrays import Array, Bools, Floats, Ints, Longs, Saved
from topictide.document import Visit
from topictide.model.chronicle import Chronicle, runs
from topictide.model.forgetting import round_tokens
from topictide.model.kernels import Rows
from topictide.model.ledger import touching
from topictide.model.lesson import Lesson, Window
from topictide.model.memory import Memory, Reading
from topictide.model.methods.catalogue import method_for
from topictide.model.methods.sampling import Sampler
from topictide.model.priors import Priors
from topictide.model.roster import COMPARED_WORDS, Event, Roster
from topictide.model.rows import known_rows, only_entries, take, weighted
from topictide.model.stories import Baseline, find_stories
from topictide.model.tally import SlicePart, Tally
from topictide.settings import Settings
from topictide.slicing import UNDATED
from topictide.text.counts import Counts
from topictide.text.modalities import Modalities
from topictide.text.vocabulary import Recall, Vocabulary
from topictide.text.words import WordList

WINDOW_DOCUMENTS = 2048
_WINDOW_ENTRIES = 1_000_000
_REPLAYS, _REPLAYED = 6, 4000  # of a window; in documents
_ENOUGH_NEWS = 200  # documents; smaller slices are searched for stories together
_WATCHED_DOCUMENTS = 256  # of each lesson, once a round's first documents have passed
_FIRST_MILESTONE = 8
_SAMPLED_WORDS = 256


class Learner:
    def __init__(self, settings: Settings, threads: int, recall: Recall) -> None:
        words = settings.max_words
        self.vocabulary = Vocabulary(words, recall, Modalities(settings.modality))
        self.priors = method_for(settings)
        self.memory = Memory(settings, self.vocabulary, self.priors, threads)
        self._sampler = Sampler.of(self.memory, self.vocabulary)
        self._baseline = Baseline(words)
        self.roster = Roster(self.memory, self.vocabulary, self._baseline)
        self.chronicle = Chronicle(self.memory, self.roster, self.vocabulary)
        self._window = Window()
        self._found: tuple[Lesson, Rows] | None = None  # the window, until the vocabulary changes
        self._random = np.random.default_rng(settings.seed)
        self.front = UNDATED  # the slice that the stream has reached
        self._news_start = 0  # in the window
        self._holding = True  # the window holds the round's first documents
        self._replays = _REPLAYS
        self._told: Longs = np.empty(0, np.int64)  # rows whose story this round has reported
        self.events: list[Event] = []  # for the owner to take away

    def learn(self, lesson: Lesson, fronts: Longs, visit: Visit | None = None) -> None:
        """Learn documents. `fronts` gives the slice that the stream had reached at each."""
        self._replays = max(_REPLAYS, visit.replays if visit else 0)
        lesson = Lesson(self.resolved(lesson.counts), lesson.facts)
        lesson.facts["owed"] = visit is None or visit.last
        if visit and not visit.first:
            self._revisit(lesson, self.vocabulary.table.find(lesson.counts.words))
            return
        self._end_passes()
        row_of = self.vocabulary.admit(lesson.counts, self._keep_rows)
        self._found = None
        for first, last in runs(fronts):
            self.move_front(int(fronts[first]))
            while first < last:
                room = WINDOW_DOCUMENTS - len(self._window)
                stop = min(last, first + room) if self._holding else last
                self._learn_new(lesson.part(first, stop), row_of, shuffled=visit is not None)
                first = stop

    def warm_up(self) -> Iterator[None]:
        return touching(self.memory.own, self.chronicle.tally.ledger)

    def expect(self, counts: Counts) -> None:
        """Note the words of new documents that are learned elsewhere. See `model/share.py`."""
        self.settle()
        self._holding, counts = False, self.vocabulary.modalities.resolved(counts)
        rows = self.vocabulary.admit(counts, self._keep_rows)[counts.indices]
        documents = Rows(counts.indptr, rows[rows >= 0], counts.values)
        self._count_words_in_use(documents)
        self._baseline.add(documents)

    def merge(self, rows: Longs, counts: Floats, reading: Reading) -> None:
        self.memory.merge(rows, counts, reading)
        self._refit()

    def _revisit(self, lesson: Lesson, row_of: Ints) -> None:
        if self._sampler or self.priors.only_counts:
            documents = self._rows(lesson.counts, row_of)
            if self._sampler:
                self._count_words_in_use(documents)
                self._sampler.revisit(documents)
            if lesson.facts["owed"].any():
                self.chronicle.record(documents, lesson.facts)
        else:
            self._learn_directly(lesson, row_of, "revisit")
        self._refit()

    def _end_passes(self) -> None:
        if self._sampler:
            self._sampler.finish()

    def resolved(self, counts: Counts) -> Counts:
        """The counts in the model's own modalities, after taking up any new language."""
        modalities = self.vocabulary.modalities.with_translations_in(counts)
        if modalities is not self.vocabulary.modalities:
            self.vocabulary.modalities = modalities
            self.memory.make_room()
        return modalities.resolved(counts)

    def _rows(self, counts: Counts, row_of: Ints) -> Rows:
        documents = known_rows(counts, row_of, for_learning=True)
        return weighted(documents, self.vocabulary.kinds, self.vocabulary.modalities)

    def move_front(self, slice_start: int) -> None:
        if slice_start > self.front:
            self._end_slice()
        self.front = slice_start

    def _end_slice(self) -> None:
        if self.memory.round_tokens < round_tokens(self.memory.topics):
            self._look_for_stories()
            if len(self._window) - self._news_start >= _ENOUGH_NEWS:
                self._absorb_news()
            return
        self.settle()
        self.roster.end_round()
        self._baseline.fade(len(self.vocabulary))
        self._holding, self._told = True, np.empty(0, np.int64)

    def settle(self) -> None:
        """Finish with the documents in the window, and put everything into the history."""
        self._end_passes()
        if len(self._window):
            self._close_window()
        self.chronicle.flush()

    def unfinished_parts(self) -> list[SlicePart]:
        """The rest of the history as it stands now. Asking does not change the model."""
        if self.chronicle.tally.documents:  # then no document is held
            return [self.chronicle.open_part()]
        return self.chronicle.preview(*self._in_window(self._window.lesson.facts["owed"]))

    def undecided_keys(self) -> Longs:
        """The documents that may yet be named as typical, apart from those in `parts`."""
        facts = self._window.lesson.facts
        return np.concatenate([facts["key"][facts["owed"]], self.chronicle.tally.typical["key"]])

    def forget(self, ids: Array) -> None:
        self._window, self._found = self._window.forget(ids), None

    def stop(self, words: Sequence[str]) -> None:
        self.vocabulary.stop(
            WordList.of(self.vocabulary.modalities.in_each_language(words)), self._keep_rows
        )

    def _learn_new(self, lesson: Lesson, row_of: Ints, shuffled: bool) -> None:
        if self._holding:
            documents = self._rows(lesson.counts, row_of)
            self._count_words_in_use(documents)
            self.memory.learn(documents, self._random, "new")
        else:
            documents = self._learn_directly(lesson, row_of, "new")
            if shuffled:  # the rest of a shuffled slice has no news that its start lacked
                self._baseline.add(documents)
                self._refit()
                return
            if len(lesson) > _WATCHED_DOCUMENTS:  # a sample of a flood shows its stories as well
                sample = self._random.choice(len(lesson), _WATCHED_DOCUMENTS, replace=False)
                lesson = lesson.take(np.sort(sample))
        before = len(self._window)
        self._window.extend(lesson)
        if (
            len(self._window) >= WINDOW_DOCUMENTS
            or len(self._window.lesson.counts.values) > _WINDOW_ENTRIES
        ):
            self._close_window()
            self._holding = False
        elif before.bit_length() < len(self._window).bit_length() >= _FIRST_MILESTONE.bit_length():
            self._look_for_stories()
            if self._holding and not shuffled and not self.memory.has_past:
                self._replay()  # a young model is worth showing before its first round ends

    def _learn_directly(self, lesson: Lesson, row_of: Ints, reading: Reading) -> Rows:
        documents = self._rows(lesson.counts, row_of)
        self._count_words_in_use(documents)
        if not lesson.facts["owed"].any():
            self.memory.learn(documents, self._random, reading)
            return documents
        self.chronicle.learn(documents, lesson.facts, self._random, reading)
        lesson.facts["owed"] = False
        return documents

    def _count_words_in_use(self, documents: Rows) -> None:
        self.memory.own.mark_used(documents.rows)
        size = len(self.vocabulary)
        in_use = self.memory.own.used[:size] | self._baseline.in_use(size)
        self.memory.words_in_use = self.vocabulary.count_by_kind(in_use)

    def _close_window(self) -> None:
        self._look_for_stories()
        if self._holding:
            self._replay(closing=True)
            self._record(self._window.lesson.facts["owed"].copy())
        self._absorb_news()
        self._window, self._news_start = Window(), 0
        if not self._holding:
            self._refit()

    def _window_rows(self) -> Rows:
        lesson = self._window.lesson
        if self._found is None or self._found[0] is not lesson:
            row_of = self.vocabulary.table.find(lesson.counts.words)
            self._found = lesson, self._rows(lesson.counts, row_of)
        return self._found[1]

    def _in_window(self, chosen: Bools) -> tuple[Rows, Array]:
        """Some of the window's documents, and their facts."""
        documents, facts = self._window_rows(), self._window.lesson.facts
        if chosen.all():
            return documents, facts
        places = np.flatnonzero(chosen)
        return take(documents, places), facts.take(places)

    def _news(self) -> tuple[Rows, Array]:
        """The distinct texts in the window that are not yet part of the baseline."""
        is_news = np.zeros(len(self._window), np.bool_)
        is_news[self._window.lesson.distinct] = True
        is_news[: self._news_start] = False
        return self._in_window(is_news)

    def _absorb_news(self) -> None:
        self._baseline.add(self._news()[0])
        self._news_start = len(self._window)

    def _replay(self, closing: bool = False) -> None:
        documents, facts = self._window_rows(), self._window.lesson.facts
        self._count_words_in_use(documents)
        is_young = not self.memory.has_past and len(documents.rows) > 0
        replays = self._replays_due(is_young)
        can_record = closing and facts["owed"].all() and not self._sampler
        for replay in range(0 if self.priors.only_counts else replays):
            order = self._random.permutation(len(self._window))
            reading: Reading = "replay" if replay or is_young else "correction"
            if can_record and replay == replays - 1 and not self.memory.random_tokens:
                # The last replay also tells the history, which spares a reading.
                self.chronicle.learn(
                    take(documents, order), facts.take(order), self._random, reading
                )
                facts["owed"] = False
                break
            mixtures = self.memory.learn(shuffled := take(documents, order), self._random, reading)
            if is_young and replay < min(_REPLAYS, replays - 2):
                self.roster.mend(shuffled, mixtures)
        if self._sampler:
            self._sampler.sample_window(documents, replays)
        self._refit()

    def _replays_due(self, is_young: bool) -> int:
        if self._replays > _REPLAYS:
            return self._replays
        if is_young:  # a full window has more documents behind it, which do the same work
            return _REPLAYS // 2 if len(self._window) >= WINDOW_DOCUMENTS else _REPLAYS
        # More documents take more steps, and so each needs fewer replays.
        return max(2, min(_REPLAYS, _REPLAYED // max(1, len(self._window))))

    def _refit(self) -> None:
        """Bring what is derived from the counts up to date."""
        kinds = self.vocabulary.kinds[: len(self.vocabulary)]
        rows = self._random.choice(len(kinds), min(len(kinds), _SAMPLED_WORDS), replace=False)
        counts = self.memory.counts(rows[kinds[rows] == 0])[:, : self.memory.topics]
        weight, size = self.vocabulary.modalities.weights[0], self.vocabulary.count_by_kind()[0]
        self.priors.observe_topics(counts / weight, self.memory.totals()[0] / weight, int(size))
        self._regroup()

    def _regroup(self) -> None:
        if self.memory.hierarchy:
            self.memory.regroup(self.vocabulary.most_used(COMPARED_WORDS * self.memory.topics))

    def _record(self, chosen: Bools) -> None:
        if chosen.any():
            self.chronicle.record(*self._in_window(chosen))
            self._window.lesson.facts["owed"][chosen] = False
        self.chronicle.flush()

    def _look_for_stories(self) -> None:
        nothing_new = self._baseline.is_empty or len(self._window) == self._news_start
        if nothing_new or self.priors.only_counts:
            return
        documents, news = self._news()
        facts = self._window.lesson.facts
        words = documents
        if self.vocabulary.modalities.given:  # a new author, or a new day, is no story
            words = only_entries(documents, self.vocabulary.are_words(documents.rows))
        likeness = None
        for story in find_stories(words, self._baseline, self._told):
            self._told = np.concatenate([self._told, story.rows])
            slice_start = int(news["slice"][story.documents].max())
            slice_start = min(slice_start, self.front)
            likeness = likeness or self.roster.likeness()
            home = self.roster.home_of(story, likeness)
            if home is None:
                home = self.roster.adopt(story)
            if home is not None:
                self.events += self.roster.burst(home, story, slice_start)
            elif vacancy := self.roster.vacancy(likeness):
                # Slices from before the birth are told in the topics of their own time.
                self._record(facts["owed"] & (facts["slice"] < self.front))
                self.events += self.roster.birth(*vacancy, story, self.front)
                self.memory.learn(take(documents, story.documents), self._random, "replay")
                likeness.renew([column for column in vacancy if column is not None])
                self._regroup()

    def _keep_rows(self, rows: Longs) -> None:
        self._end_passes()
        self.chronicle.flush()
        for ledger in self.memory.ledgers.values():
            ledger.keep(rows)
        self._baseline.keep(rows)
        self._found = None
        self._told = np.flatnonzero(np.isin(rows, self._told))

    def save(self) -> Saved:
        return {name: part.save() for name, part in self._saved_parts().items()} | {
            "sampler": self._sampler.save() if self._sampler else {},
            "random": json.dumps(self._random.bit_generator.state),
            "scalars": np.array([self.front, self._holding, self._replays, self._news_start]),
            "told": self._told,
        }

    def load(self, saved: Saved) -> None:
        for name, part in self._saved_parts().items():
            part.load(saved[name])
        if self._sampler and "sampler" in saved:
            self._sampler.load(saved["sampler"])
        self._random.bit_generator.state = json.loads(str(saved["random"]))
        self.front, holding, self._replays, self._news_start = saved["scalars"].tolist()
        self._holding, self._told = bool(holding), saved["told"]

    def _saved_parts(
        self,
    ) -> dict[str, Vocabulary | Priors | Memory | Baseline | Roster | Tally | Window]:
        return {
            "vocabulary": self.vocabulary,
            "priors": self.priors,
            "memory": self.memory,
            "baseline": self._baseline,
            "roster": self.roster,
            "tally": self.chronicle.tally,
            "window": self._window,
        }
