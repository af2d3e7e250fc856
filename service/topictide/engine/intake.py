"""Taking in a batch: what is counted, skipped and learned, and what then waits to be stored."""

import time
from dataclasses import dataclass, field

import numpy as np

from topictide.analysis.perplexity import completion
from topictide.arrays import Array, Bools, Doubles, Longs, Saved
from topictide.document import Reject
from topictide.engine import clock, outbox
from topictide.engine.batch import Batch, digest
from topictide.engine.excerpts import Excerpts, Texts
from topictide.engine.indexing import Arrivals
from topictide.engine.live import live_topics
from topictide.engine.progress import Progress, moved
from topictide.engine.prose import Prose
from topictide.model.learner import Learner
from topictide.model.lesson import FACTS, Lesson
from topictide.settings import Settings
from topictide.storage.recorder import Excerpt
from topictide.text.counts import Counts
from topictide.text.recent import RecentKeys
from topictide.text.tokenizer import Tokenizer
from topictide.text.words import WordList

_PROBED_DOCUMENTS, _PROBE_MEMORY = 24, 20_000  # of each batch; in tokens
_PROBE_SECONDS = 0.2  # at least, between samples
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class Pending:
    """What the next version will store, besides the learner's own output."""

    rejects: list[Reject] = field(default_factory=list)
    parcels: list[tuple[str, bytes]] = field(default_factory=list)
    forgotten: set[str] = field(default_factory=set)
    arrivals: Arrivals = field(default_factory=Arrivals)
    size: int = 0  # in bytes, roughly


class Intake:
    def __init__(
        self, settings: Settings, learner: Learner, progress: Progress, saved: Saved | None
    ) -> None:
        self.settings, self.learner, self.progress = settings, learner, progress
        self.pending = Pending()
        self._excerpts = Excerpts(learner)
        self.in_file_run = False
        self._next_probe = 0.0
        self._repeats = RecentKeys(settings.repeat_window)
        self._random = np.random.default_rng()  # for measuring only
        self.prose = Prose()
        if saved:
            self._repeats.load(saved["repeats"])
        if saved and settings.phrases and "prose" in saved:
            self.prose.load(saved["prose"])
        self.set_stop_words(settings.stop_words)

    @property
    def excerpts(self) -> dict[int, Excerpt]:
        """By key, of documents that are or may be typical."""
        self._excerpts.choose()
        return self._excerpts.chosen

    @excerpts.setter
    def excerpts(self, excerpts: dict[int, Excerpt]) -> None:
        self._excerpts.chosen = excerpts

    def set_stop_words(self, words: list[str]) -> None:
        self.settings = self.settings.model_copy(update={"stop_words": words})
        self.tokenizer = Tokenizer(self.settings)
        # Sources keep the tokenizer that they started with, so their batches are filtered here.
        self.learner.stop(self.tokenizer.own_stop_words + self.prose.boilerplate)

    def take(self, batch: Batch) -> None:
        began, progress, visit = time.perf_counter(), self.progress, batch.visit
        parts = len(self.learner.chronicle.parts)
        if len(batch):
            self._learn(batch)
        if visit and visit.ends_run:
            self.learner.settle()
        self.in_file_run = visit is not None and not visit.ends_run
        progress.learning_seconds += time.perf_counter() - began
        self.pending.size += sum(
            12 * len(part.counts) + 500 * len(part.typical) + 2000
            for part in self.learner.chronicle.parts[parts:]
        )

        for reason in batch.replayed_reasons:
            progress.rejected[reason] = max(0, progress.rejected.get(reason, 0) - 1)
        for reject in batch.rejects:
            progress.rejected[reject.reason] = progress.rejected.get(reject.reason, 0) + 1
            self.pending.size += len(reject.payload) + 300
        self.pending.rejects += batch.rejects
        if batch.rejects and self.settings.dead_letter_topic:
            self._post(outbox.rejects_parcel(batch.rejects))
        progress.skipped += len(batch.tombstones)
        if batch.tombstones:
            self.forget(set(batch.tombstones) - {""})
        progress.lost_offsets += batch.lost_offsets
        progress.notice(*batch.notices)
        progress.positions = moved(progress.positions, batch.positions)

    def close_if_quiet(self) -> bool:
        front = clock.close_if_quiet(self.progress, self.settings.calendar, time.time())
        if front is not None:
            self.learner.move_front(front)
        return front is not None

    def forget(self, ids: set[str]) -> None:
        """Erase documents from memory; the next version erases them from the disk."""
        self.pending.forgotten |= ids
        self.pending.arrivals.forget(ids)
        digests = np.array([digest(name) for name in ids], np.uint64)
        self.learner.forget(digests)
        self.prose.forget(digests)
        for key, excerpt in self.excerpts.items():
            if excerpt.id in ids:
                self.excerpts[key] = excerpt._replace(text=None)
        for reject in self.pending.rejects:
            if reject.id in ids:
                reject.payload = b""

    def _learn(self, batch: Batch) -> None:
        visit, progress = batch.visit, self.progress
        counted = visit is None or visit.last
        facts = np.zeros(len(batch), FACTS)
        facts["id"], facts["content"] = batch.digests.T
        facts["key"] = (facts["id"] * _ODD + facts["content"]).view(np.int64)
        lesson = Lesson(batch.counts, facts)
        kept = np.flatnonzero(~self._repeated(facts, remember=counted))
        if counted:
            progress.documents += len(kept)
            progress.skipped += len(batch) - len(kept)
        if not len(kept):
            return
        if len(kept) < len(batch):
            lesson = lesson.take(kept)
        times = batch.times[kept]
        if visit is None:
            times[np.isnan(times)] = time.time()
        if self.settings.slice is None and not np.isnan(times).all():
            self.settings = self.settings.model_copy(update={"slice": batch.slice_width})
        lesson.facts["slice"] = clock.slices_of(times, self.settings.calendar)
        fronts = self._fronts(times, lesson.facts["slice"], batch)
        if batch.wave:
            self.excerpts |= batch.wave.learn(self.learner, kept, lesson.facts, visit)
            return
        lesson = Lesson(self.learner.resolved(lesson.counts), lesson.facts)
        texts = []
        if visit is None or visit.first:
            self._probe(lesson)
            texts = self._sample_prose(batch, kept, lesson)
        self.learner.learn(lesson, fronts, visit)
        if texts:
            self.prose.count_phrases(texts, self.tokenizer, self.learner)
        about = Texts.of(batch, self.settings.store_text)
        if counted:
            self._excerpts.offer(about, kept, lesson.facts["key"].copy(), visit is not None)
        if counted and self.settings.index:
            excerpts = about.read(kept)
            self.pending.size += self.pending.arrivals.add(
                lesson.counts, excerpts, self.settings.index
            )
        if counted and self.settings.mixtures_topic:
            mixtures = live_topics(self.learner, lesson.counts.words).mixtures(lesson.counts)
            ids, origins = (
                [names[d] for d in kept.tolist()] for names in (batch.ids, batch.origins)
            )
            self._post(outbox.mixtures_parcel(ids, origins, times.tolist(), mixtures))

    def _sample_prose(self, batch: Batch, kept: Longs, lesson: Lesson) -> list[str]:
        if not self.settings.phrases:
            return []
        known, texts = self.prose.boilerplate, self.prose.sample(batch, kept, lesson)
        if self.prose.boilerplate != known:
            self.set_stop_words(self.settings.stop_words)
            if new := len(set(self.prose.boilerplate) - set(known)):
                self.progress.notice(
                    f"{new} words of a passage that many documents repeat are left out as"
                    " boilerplate. --no-phrases keeps them."
                )
        return texts

    def _repeated(self, facts: Array, remember: bool) -> Bools:
        repeated = np.zeros(len(facts), np.bool_)
        named = np.flatnonzero(facts["id"])
        if self.settings.repeat_window and len(named):
            digests = facts["id" if self.settings.first_version_only else "key"][named]
            keys = WordList.of_digests(digests)
            repeated[named] = self._repeats.add(keys) if remember else self._repeats.holds(keys)
        return repeated

    def _fronts(self, times: Doubles, slices: Longs, batch: Batch) -> Longs:
        progress = self.progress
        if batch.visit is None:
            fronts = clock.follow_stream(progress, times, self.settings.calendar, time.time())
            progress.late += int(np.count_nonzero(slices < fronts))
            return fronts
        progress.quiet_since = None
        clock.follow_file(progress, times, self.settings.calendar, time.time())
        if batch.keeps_history_whole and progress.watermark is not None:
            reached = min(int(slices[-1]), self.settings.calendar.bounds(progress.watermark)[0])
            progress.kept_whole_until = max(progress.kept_whole_until, reached)
        return slices

    def _probe(self, lesson: Lesson) -> None:
        """Measure how well the model expects a sample of documents, before it learns them."""
        if not len(self.learner.vocabulary) or time.monotonic() < self._next_probe:
            return
        self._next_probe = time.monotonic() + _PROBE_SECONDS
        chosen = self._random.choice(
            len(lesson), min(len(lesson), _PROBED_DOCUMENTS), replace=False
        )
        counts = lesson.take(chosen).counts
        used, indices = np.unique(counts.indices, return_inverse=True)
        counts = Counts(
            counts.words.take(used), counts.indptr, indices.astype(np.int32), counts.values
        )
        topics, progress = live_topics(self.learner, counts.words), self.progress
        log_likelihood, predicted = completion(topics, counts, self._random)
        sampled = float(counts.values.sum())
        unknown = float(counts.values[topics.table.find(counts.words)[indices] < 0].sum())
        fade = 0.5 ** (sampled / _PROBE_MEMORY)
        progress.log_likelihood = progress.log_likelihood * fade + log_likelihood
        progress.predicted_tokens = progress.predicted_tokens * fade + predicted
        progress.unknown_tokens = progress.unknown_tokens * fade + unknown
        progress.sampled_tokens = progress.sampled_tokens * fade + sampled

    def _post(self, parcel: tuple[str, bytes]) -> None:
        self.pending.parcels.append(parcel)
        self.pending.size += len(parcel[1])

    def save(self) -> Saved:
        saved = {"learner": self.learner.save(), "repeats": self._repeats.save()}
        return saved | ({"prose": self.prose.save()} if self.settings.phrases else {})
