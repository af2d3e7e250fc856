"""Fitting many models to the same counts, side by side, and scoring them on held-out documents."""

import math
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from topictide.analysis.coherence import Company
from topictide.analysis.diagnostics import diversity, top_words
from topictide.analysis.levelling import Choice, Trial, choose
from topictide.analysis.main_text import main_text
from topictide.analysis.perplexity import completion
from topictide.analysis.topic_set import TopicSet
from topictide.cores import usable_cores
from topictide.document import Visit
from topictide.engine.engine import SWITCH_SECONDS
from topictide.engine.live import live_topics
from topictide.engine.options import check_together
from topictide.errors import InvalidInputError
from topictide.model.learner import Learner
from topictide.model.lesson import Lesson
from topictide.settings import Settings, load_settings
from topictide.slicing import UNDATED
from topictide.text.counts import Counts

_TOP_WORDS = 10
_RANGE_VALUES = 8  # tried at first; more follow near the level
_FINEST_STEP = 1.1
_RETRIES = 2
_MOST_AT_ONCE = 8  # each fit holds a model in memory
_NOTHING_SHARED = (
    "The documents share too few words to predict one another. Check --text-field and --language."
)

Job = tuple[str, int, int]  # the method, the number of topics, and the attempt


@dataclass(frozen=True)
class Study:
    """A tokenised input, divided once for all fits."""

    steps: dict[str, list[tuple[Lesson, Visit]]]  # by method, in the order of learning
    reference: list[Counts]  # for coherence
    held_out: list[Counts]
    documents: int  # to learn from
    sampled_from: int


class Sweep:
    def __init__(
        self, study: Study, settings: Settings, on_fit: Callable[[int, int], None] | None = None
    ) -> None:
        self._study, self._settings, self._on_fit = study, settings, on_fit
        self._fits: dict[Job, Trial] = {}
        self._baselines: dict[str, float] = {}  # by method
        self._stopping = threading.Event()

    def run(self, methods: Sequence[str], topics: Sequence[int]) -> list[Choice]:
        """Each method's choice, the one that predicts best first. A `range` is searched."""
        sys.setswitchinterval(SWITCH_SECONDS)
        first = _spread(topics) if isinstance(topics, range) else topics
        jobs = {
            (each, variant(self._settings, each, size).topics, 0)
            for each in methods
            for size in first
        }
        threads = self._settings.threads or min(_MOST_AT_ONCE, usable_cores())
        with ThreadPoolExecutor(threads, "fit") as pool:
            try:
                while jobs:
                    self._fit_all(pool, sorted(jobs, key=lambda job: (-job[1], job)))
                    jobs = {job for each in methods for job in self._doubts(each, topics)}
            finally:
                self._stopping.set()
        return sorted(map(self._choice, methods), key=lambda choice: choice.trial.perplexity)

    def trials(self, method: str) -> list[Trial]:
        """By number of topics, each at its best attempt."""
        fits = [fit for fit in self._fits.values() if fit.method == method]
        worst_first = sorted(fits, key=lambda fit: (fit.topics, -fit.perplexity))
        return list({fit.topics: fit for fit in worst_first}.values())

    def _choice(self, method: str) -> Choice:
        return choose(self.trials(method), self._baselines[method])

    def _doubts(self, method: str, topics: Sequence[int]) -> set[Job]:
        """The fits that could still change the choice."""
        chosen = self._choice(method).trial.topics
        sizes = [trial.topics for trial in self.trials(method)]
        place = sizes.index(chosen)
        neighbours = [size for size in sizes[max(0, place - 1) : place + 2] if size != chosen]
        if isinstance(topics, range):
            far = [s for s in neighbours if max(s, chosen) > _FINEST_STEP * min(s, chosen)]
            between = {round(math.sqrt(size * chosen)) for size in far} - set(sizes)
            if between:
                return {(method, size, 0) for size in between}
        # A poor start can merge two topics, which makes a number that is right look too small.
        smaller = [size for size in neighbours if size < chosen]
        retries = {(method, size, 1 + attempt) for size in smaller for attempt in range(_RETRIES)}
        return retries - self._fits.keys()

    def _fit_all(self, pool: ThreadPoolExecutor, jobs: list[Job]) -> None:
        total = len(self._fits) + len(jobs)
        for job, (trial, baseline) in zip(jobs, pool.map(self._fit, jobs), strict=True):
            self._fits[job], self._baselines[trial.method] = trial, baseline
            if self._on_fit:
                self._on_fit(len(self._fits), total)

    def _fit(self, job: Job) -> tuple[Trial, float]:
        method, size, attempt = job
        began, settings = time.perf_counter(), variant(self._settings, method, size, attempt)
        learner = Learner(settings, threads=1, recall=lambda _: {})
        for lesson, visit in self._study.steps[method]:
            if self._stopping.is_set():
                raise InterruptedError
            own = Lesson(lesson.counts, lesson.facts.copy())
            learner.learn(own, np.full(len(lesson), UNDATED), visit)
        learner.settle()
        whole, seconds = live_topics(learner), time.perf_counter() - began
        del learner
        topics, held_out = whole.only(), [main_text(whole, each) for each in self._study.held_out]
        top = top_words(topics, _TOP_WORDS)
        company = Company(top)
        for counts in (main_text(whole, each) for each in self._study.reference):
            company.add(counts.indptr, topics.table.find(counts.words)[counts.indices])
        perplexity, npmi = self._perplexity(topics, held_out), float(company.npmi().mean())
        trial = Trial(method, size, perplexity, npmi, diversity(top), seconds)
        return trial, _unigram_perplexity(topics, held_out)

    def _perplexity(self, topics: TopicSet, held_out: list[Counts]) -> float:
        random = np.random.default_rng(self._settings.seed)  # so every fit hides the same tokens
        scores = [completion(topics, counts, random) for counts in held_out]
        log_likelihood, tokens = np.sum(scores, axis=0)
        if not tokens:
            raise InvalidInputError(_NOTHING_SHARED)
        return math.exp(-log_likelihood / tokens)


def variant(settings: Settings, method: str, topics: int, attempt: int = 0) -> Settings:
    """The settings of one fit, checked as if they had been typed."""
    topics = 1 if method == "unigram" else topics
    changed: dict[str, Any] = {"method": method, "topics": topics, "seed": settings.seed + attempt}
    settings = load_settings(**settings.model_dump(exclude_unset=True) | changed)
    check_together(settings)
    return settings


def _spread(sizes: range) -> list[int]:
    return sorted({round(size) for size in np.geomspace(sizes[0], sizes[-1], _RANGE_VALUES)})


def _unigram_perplexity(topics: TopicSet, held_out: list[Counts]) -> float:
    """From the model's word frequencies alone."""
    chances = topics.chances(topics.totals / topics.totals.sum())
    rows = np.concatenate([topics.table.find(each.words)[each.indices] for each in held_out])
    uses = np.concatenate([each.values for each in held_out])
    return math.exp(-np.average(np.log(chances[rows[rows >= 0]]), weights=uses[rows >= 0]))
