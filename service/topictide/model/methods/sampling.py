"""Running a chain over the open round, against the past, and keeping what it finds."""

from typing import Self

import numpy as np

from topictide.arrays import Doubles, Floats, Longs, Saved
from topictide.model.kernels import Rows
from topictide.model.memory import Memory
from topictide.model.methods.chain import Chain, Tokens, log_topics
from topictide.model.methods.gibbs import Gibbs
from topictide.model.mixtures import TokenMixtures
from topictide.text.vocabulary import Vocabulary
from topictide.text.words import WordList

_SWEEPS_A_PASS, _PASSES_A_REPLAY = 3, 2
_SEED_PULL = 30  # prior tokens, for each use of a seed word


class Sampler:
    """A pass shows the chain each of its documents once, and yields one sample.

    The first pass draws from the model as it stands, so there is little left to burn in.
    """

    def __init__(self, memory: Memory, vocabulary: Vocabulary, method: Gibbs) -> None:
        self._memory, self._vocabulary, self._method = memory, vocabulary, method
        self._chain: Chain | None = None
        self._kept: Floats = np.empty(0, np.float32)  # the mean of the samples, or the best one

    @classmethod
    def of(cls, memory: Memory, vocabulary: Vocabulary) -> Self | None:
        return cls(memory, vocabulary, memory.priors) if isinstance(memory.priors, Gibbs) else None

    def sample_window(self, documents: Rows, replays: int) -> None:
        rows, places = np.unique(documents.rows, return_inverse=True)
        tokens = Tokens(documents._replace(rows=places.astype(np.int32)))
        chain = self._begin(rows.astype(np.int64))
        for number in range(replays * _PASSES_A_REPLAY):
            if number:
                self._end_pass(chain)
            self._sweep(chain, tokens)
        self.finish()

    def revisit(self, documents: Rows) -> None:
        """Take the next batch of a slice that is shown again and again."""
        chain = self._chain or self._begin(np.arange(len(self._vocabulary)))
        tokens = Tokens(documents)
        if tokens.key == next(iter(chain.assigned), None):
            self._end_pass(chain)
            self._keep(chain)
        # A batch that has lost a repeated document in the last pass is in the chain already.
        if tokens.key in chain.assigned or not self._samples:
            self._sweep(chain, tokens)

    def finish(self) -> None:
        """No more passes follow."""
        if chain := self._chain:
            self._end_pass(chain)
            self._keep(chain)
            self._chain, self._kept = None, np.empty(0, np.float32)

    def _begin(self, rows: Longs) -> Chain:
        memory, own = self._memory, self._memory.own
        self._rows, self._samples, self._joint, self._highest = rows, 0, 0.0, -np.inf
        self._kept = own.stored[rows] * np.float32(own.scale * memory.round_tokens)
        prior, totals = self._prior()
        totals += own.kind_totals[:, : memory.topics] * memory.round_tokens
        self._chain = Chain(self._vocabulary.kinds[rows], prior + self._kept, totals, memory.seed())
        return self._chain

    def _prior(self) -> tuple[Floats, Doubles]:
        memory, rows, betas = self._memory, self._rows, self._memory.learning_betas()
        prior = memory.past_counts(rows)
        seeds = memory.shaping.seeds
        found = self._vocabulary.table.find(WordList.of(seeds)).tolist()
        for row, column in zip(found, seeds.values(), strict=True):
            its = rows == row
            prior[its, column] += _SEED_PULL * (prior[its].sum() + self._kept[its].sum() + 1)
        prior[:, : memory.topics] += betas.astype(np.float32)[self._vocabulary.kinds[rows], None]
        smoothing = betas * np.maximum(memory.words_in_use, 1)
        return prior, memory.past_totals()[:, : memory.topics] + smoothing[:, None]

    def _sweep(self, chain: Chain, tokens: Tokens) -> None:
        alpha = self._memory.learning_alpha()
        held = chain.sweep(tokens, alpha, _SWEEPS_A_PASS)
        if self._method.best:
            self._joint += log_topics(held, alpha)
        self._memory.observe(TokenMixtures.of(held))

    def _end_pass(self, chain: Chain) -> None:
        counts = chain.topics.counts
        if not self._samples:
            prior, totals = self._prior()
            chain.topics = chain.topics._replace(prior=prior, prior_totals=totals)
            # The model as it stood counts as a sample, once each word has its number of uses.
            self._kept += np.float32(1e-6) * counts
            self._kept *= (counts.sum(axis=1) / np.maximum(self._kept.sum(axis=1), 1e-9))[:, None]
        self._samples += 1
        if not self._method.best:  # a sample's weight grows as the square of its number
            self._kept += np.float32(3 / (self._samples + 3)) * (counts - self._kept)
        elif (joint := self._joint + chain.log_words()) > self._highest:
            self._kept, self._highest = counts.copy(), joint
        self._joint = 0.0
        if self._method.plain:
            chain.draw_topics()

    def _keep(self, chain: Chain) -> None:
        """Replace the part of the round's counts that the chain's tokens stand for."""
        own, tokens = self._memory.own, chain.topics.totals.sum()
        if not tokens:
            return
        whole = max(tokens, self._memory.round_tokens)
        if tokens > 0.999 * whole:
            own.clear()
        else:
            own.fade(1 - tokens / whole)
        own.add(self._rows, self._kept / np.float32(whole))

    def save(self) -> Saved:
        if not self._chain:
            return {}
        scalars = np.array([self._samples, self._joint, self._highest])
        return {"chain": self._chain.save(), "kept": self._kept, "scalars": scalars}

    def load(self, saved: Saved) -> None:
        """A chain over fewer topics is left out, and a new one starts from the model."""
        if saved["chain"]["topics"]["totals"].shape[1] == self._memory.topics:
            self._begin(np.arange(len(saved["kept"]))).load(saved["chain"])
            samples, self._joint, self._highest = saved["scalars"].tolist()
            self._samples, self._kept = int(samples), saved["kept"]
