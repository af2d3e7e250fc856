"""What a sample of the raw text says of its wording: its phrases, and its boilerplate."""

import json

import numpy as np

from topictide.arrays import Array, Longs, Saved
from topictide.engine.batch import Batch
from topictide.model.learner import Learner
from topictide.model.lesson import Lesson, Window
from topictide.text.boilerplate import boilerplate_words
from topictide.text.phrases import PhraseCounter
from topictide.text.tokenizer import Tokenizer

_ALL_AT_FIRST = 2500  # documents
_LEAST_OF_A_BATCH, _ONE_IN = 64, 24
_TRIED = 8
_FIRST_LOOK, _LOOK = 64, 256  # documents
# A run that was not there from the start may be a story, until it has lasted so many looks.
_LOOKS_TO_DOUBT = 8
_LOOKS_TO_FORGIVE = 40


class Prose:
    def __init__(self) -> None:
        self.counter = PhraseCounter()
        self._sampled = self._looks = 0
        self._window = Window()
        self._suspects: dict[str, int] = {}  # for how many looks running
        self._boilerplate: dict[str, int] = {}  # the look that last found each word

    @property
    def boilerplate(self) -> list[str]:
        return sorted(self._boilerplate)

    def sample(self, batch: Batch, kept: Longs, lesson: Lesson) -> list[str]:
        """Take some distinct texts, which `count_phrases` wants once their words are known."""
        tried = kept[np.argpartition(lesson.facts["content"], min(_TRIED, len(kept)) - 1)[:_TRIED]]
        if not any(batch.prose[d] for d in tried.tolist()):  # tokens, so the rest need not be read
            return []
        size = max(_ALL_AT_FIRST - self._sampled, _LEAST_OF_A_BATCH, len(lesson) // _ONE_IN)
        chosen = lesson.distinct
        if len(chosen) > size:  # by their digests, so that their order has no say
            digests = lesson.facts["content"][chosen]
            chosen = chosen[digests <= np.partition(digests, size - 1)[size - 1]]
        texts = [batch.prose[d] for d in kept[chosen].tolist()]
        chosen, texts = chosen[np.flatnonzero(list(map(bool, texts)))], list(filter(None, texts))
        self._sampled += len(texts)
        if texts:
            before = len(self._window)
            self._window.extend(lesson.take(chosen[: 4 * _LOOK]))
            is_first = not self._looks and before < _FIRST_LOOK <= len(self._window)
            if is_first or len(self._window) >= _LOOK:
                self._look()
        return texts

    def count_phrases(self, texts: list[str], tokenizer: Tokenizer, learner: Learner) -> None:
        self.counter.observe(
            texts, tokenizer, lambda words: learner.vocabulary.table.find(words) >= 0
        )

    def forget(self, ids: Array) -> None:
        self._window = self._window.forget(ids)

    def _look(self) -> None:
        found = boilerplate_words(self._window.lesson.counts)
        self._suspects = {word: self._suspects.get(word, 0) + 1 for word in found}
        for word, looks in self._suspects.items():
            if not self._looks or looks >= _LOOKS_TO_DOUBT or word in self._boilerplate:
                self._boilerplate[word] = self._looks
        oldest = self._looks - _LOOKS_TO_FORGIVE
        self._boilerplate = {
            word: look for word, look in self._boilerplate.items() if look > oldest
        }
        if len(self._window) >= _LOOK:
            self._window, self._looks = Window(), self._looks + 1

    def save(self) -> Saved:
        facts = [self._sampled, self._looks, self._suspects, self._boilerplate]
        return {
            "phrases": self.counter.save(),
            "window": self._window.save(),
            "facts": json.dumps(facts),
        }

    def load(self, saved: Saved) -> None:
        self.counter.load(saved["phrases"])
        self._window.load(saved["window"])
        self._sampled, self._looks, self._suspects, self._boilerplate = json.loads(
            str(saved["facts"])
        )
