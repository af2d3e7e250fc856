"""The model's counts, and how they are learned and forgotten."""

from dataclasses import replace
from typing import Literal

import numpy as np
from xxhash import xxh32_intdigest

from topictide.arrays import Array, Doubles, Floats, Longs, Saved
from topictide.errors import InvalidInputError
from topictide.model import shortlist
from topictide.model.crew import Crew
from topictide.model.forgetting import memories
from topictide.model.guesses import RANDOM_TOKENS, add_noise, seeded_guesses
from topictide.model.hierarchy import Hierarchy
from topictide.model.kernels import Rows
from topictide.model.lanes import padded
from topictide.model.ledger import Ledger, weighted_sum
from topictide.model.methods.base import Method
from topictide.model.mixtures import TokenMixtures
from topictide.model.priors import SAMPLED_DOCUMENTS
from topictide.model.rows import tokens_before
from topictide.model.shaping import Shaping
from topictide.model.stepper import Stepper
from topictide.model.tables import GRAIN, Schedule, Tables
from topictide.settings import Settings
from topictide.text.vocabulary import Vocabulary

_FIRST_HORIZON, _HORIZON_POWER = 1e4, 0.6
_LONGEST_HORIZON = 4000  # tokens for each topic
_LONGEST_RUN = 96  # steps, so that the crew can soon change its number of threads
_FINE_GRAIN = 0.02  # in further passes, which are asked for where quality matters more than time
_ANCHOR = 0.04  # the lasting memory's weight in learning: a topic keeps its meaning through a lull
_FAIR_SIZES = 4  # times the mean: a larger topic needs more evidence
_OWN_IN_LEARNING = 2.0  # against a past, so that a round settles in fewer replays
_PROTECTED_OPENNESS = 0.1  # so that unrelated text settles elsewhere, even while the topic is idle
_PAST_IN_LIVE_MODEL = 0.5  # against the open round, which says more of what comes next


# New documents add to the round's weight. A replay of its first documents, and a revisit of a
# whole slice, only refine what it has learned. A correction is a replay that forgets twice as
# fast, as the first reading had only the past to go by.
Reading = Literal["new", "correction", "replay", "revisit"]


class Memory:
    """Word-topic counts: the discounted past, plus the open round's own."""

    def __init__(
        self, settings: Settings, vocabulary: Vocabulary, priors: Method, threads: int
    ) -> None:
        topics, kinds = settings.topics, vocabulary.kinds
        self.topics, self.width, self.priors = topics, padded(topics), priors
        if len(kinds) * self.width > shortlist.MOST_CELLS:
            raise InvalidInputError(
                f"--topics times --max-words must be under {shortlist.MOST_CELLS:,}. Lower one."
            )
        self._vocabulary = vocabulary
        self.recent, self.lasting = (Ledger(kinds, self.width) for _ in range(2))
        self.own = Ledger(kinds, self.width)
        self.shaping = Shaping.of(settings)
        subjects = ~self.shaping.background
        self.hierarchy = Hierarchy(settings.levels, subjects) if settings.levels else None
        self.round_tokens = 0.0  # `own` is kept summing to 1, and stands for this many
        self.words_in_use: Longs = np.zeros(1, np.int64)  # by kind
        self.protected = self.shaping.fixed  # by column: topics that callers route by
        self._tokens_processed, self._seed = 0.0, settings.seed
        self.recent_fading, self._lasting_fading = memories(settings.half_life)
        self.crew = Crew(threads)
        self._stepper = Stepper(priors, self.width, self.crew)
        self.make_room()

    def make_room(self) -> None:
        """For the totals of each of the vocabulary's modalities."""
        kinds = len(self._vocabulary.modalities.names)
        self.words_in_use = np.pad(self.words_in_use, (0, kinds - len(self.words_in_use)))
        for ledger in self.ledgers.values():
            ledger.make_room(kinds)
        self._stepper.make_room(kinds)

    @property
    def has_past(self) -> bool:
        return bool(self.lasting.stored_totals.any())

    @property
    def random_tokens(self) -> float:
        """How much of the coming text is still to be split at random."""
        return max(0.0, RANDOM_TOKENS * self.topics - self._tokens_processed)

    @property
    def _own_weight(self) -> float:
        return _OWN_IN_LEARNING if self.recent.stored_totals.any() else 1.0

    @property
    def ledgers(self) -> dict[str, Ledger]:
        return {"recent": self.recent, "lasting": self.lasting, "own": self.own}

    def learn(
        self,
        documents: Rows,
        random: np.random.Generator,
        reading: Reading,
        tally: Ledger | None = None,
    ) -> TokenMixtures:
        """Learn from documents, and return each one's tokens per topic."""
        before = tokens_before(documents.indptr, documents.counts)
        starts = self._stepper.starts(documents, self.round_tokens if reading == "new" else 0)
        early = int(np.searchsorted(before[:-1], self.random_tokens))
        guesses = seeded_guesses(documents, early, self.shaping, self._vocabulary.table)
        if early:
            add_noise(guesses, np.diff(before[: early + 1]), self.shaping, random)
        mixtures = self._stepper.unfilled(len(before) - 1, guesses)
        tokens = np.diff(before[starts]).tolist()
        for ledger in filter(None, (self.own, tally)):
            ledger.mark_used(documents.rows)
        in_bulk = reading == "new" and len(tokens) > 1
        done, sweeps = 0, self.priors.bulk_sweeps if in_bulk else self.priors.sweeps
        grain = _FINE_GRAIN if reading == "revisit" else GRAIN
        while done < len(tokens):
            scales, weights = self._plan(tokens[done : done + _LONGEST_RUN], reading)
            run = starts[done : done + len(weights) + 1]
            self._run(
                documents, Schedule(run, scales, weights, sweeps, grain), guesses, mixtures, tally
            )
            self.own.rescale_if_small()
            done += len(weights)
        self.observe(mixtures)
        return mixtures

    def excerpt(self, rows: Longs) -> Saved:
        """What `load` needs to go on learning elsewhere, with these rows alone."""
        totals = self.own.kind_totals, self.past_totals(), 0 * self.past_totals()
        past = self.past_counts(rows if self.has_past else rows[:0])
        counts = weighted_sum([(self.own, 1.0)], rows), past, past[:0]
        saved = {
            name: {"rows": np.arange(len(each)), "counts": each, "totals": sums, "scale": 1.0}
            for name, each, sums in zip(("own", "recent", "lasting"), counts, totals, strict=True)
        }
        levels = {"hierarchy": self.hierarchy.save()} if self.hierarchy else {}
        return {"scalars": self._scalars()} | saved | levels

    def merge(self, rows: Longs, counts: Floats, reading: Reading) -> None:
        """Take one step, whose words were split among the topics elsewhere."""
        _, weights = self._plan([float(counts.sum(dtype=np.float64))], reading)
        self.own.add(rows, counts * np.float32(weights[0] * self.own.scale))
        self.own.rescale_if_small()

    def observe(self, mixtures: TokenMixtures) -> None:
        """Learn what documents' tokens per topic say of the priors, and of the levels above."""
        if self._stepper.shortlists:
            self.priors.observe_documents(mixtures.last(SAMPLED_DOCUMENTS, self.topics))
        else:
            self.priors.observe_documents(mixtures.tokens[:, : self.topics])
        if self.hierarchy:
            self.hierarchy.observe(mixtures)

    def regroup(self, frequent_rows: Longs) -> None:
        """Bring the levels above the topics up to date."""
        if self.hierarchy:
            self.hierarchy.regroup(self.counts(frequent_rows)[:, : self.topics])
            self.shaping = replace(self.shaping, parents=self.hierarchy.parents)

    def split(self, documents: Rows, tally: Ledger) -> TokenMixtures:
        """Add the documents' shares to `tally` without learning from them."""
        guesses = seeded_guesses(documents, 0, self.shaping, self._vocabulary.table)
        mixtures = self._stepper.unfilled(len(documents.indptr) - 1, guesses)
        starts = self._stepper.starts(documents)
        tally.mark_used(documents.rows)
        scales = np.full(len(starts), self.own.scale * self.round_tokens * self._own_weight)
        schedule = Schedule(starts, scales, np.zeros(len(starts) - 1), self.priors.sweeps)
        self._run(documents, schedule, guesses, mixtures, tally)
        return mixtures

    def end_round(self) -> None:
        """Fade the past. Protected topics keep as firm a lasting memory as the average."""
        self.own.scale *= self.round_tokens
        self.own.pour_into(self.recent, self.lasting)
        self.recent.fade(self.recent_fading.per_round)
        self.lasting.fade(self._lasting_fading.per_round)
        totals = self.lasting.stored_totals.sum(axis=0)[: self.topics]
        for column in np.flatnonzero(
            self.protected & (totals > 0) & (totals < 0.8 * totals.mean())
        ):
            self.lasting.scale_topic(int(column), totals.mean() / totals[column])
        self.round_tokens = 0.0

    def counts(self, rows: Array) -> Floats:
        """The live model's counts for some words, in a new array."""
        return weighted_sum(self.live_terms(), rows)

    def past_counts(self, rows: Array) -> Floats:
        return weighted_sum(self.past_terms(), rows)

    def past_terms(self) -> list[tuple[Ledger, float]]:
        """The past's counts as learning sees them."""
        return [(self.recent, 1.0), (self.lasting, _ANCHOR)]

    def past_totals(self) -> Doubles:
        return self.recent.kind_totals + self.lasting.kind_totals * _ANCHOR

    def learning_alpha(self) -> Floats:
        alpha = self.priors.learning_alpha
        if self._stepper.shortlists:
            # A topic with a small prior would miss the lists, and so shrink on. And the largest
            # topics, which know the most words, would be on every list.
            sizes = self.recent_totals()[: self.topics] * ~self.shaping.background + 1
            crowding = np.maximum(sizes / (_FAIR_SIZES * sizes.mean()), 1)
            alpha = np.maximum(alpha, alpha.mean()) / np.square(crowding)
        return self.pad(alpha * self.shaping.alpha_factors**self.priors.wariness)

    def learning_betas(self) -> Doubles:
        """By kind."""
        return self.priors.learning_beta * self._vocabulary.modalities.weights.astype(np.float64)

    def seed(self) -> int:
        """For a method's random numbers. Asking does not change the model."""
        return xxh32_intdigest(b"%d %d" % (self._seed, self._tokens_processed)) << 24

    def totals(self) -> Doubles:
        """The live model's tokens: kinds x topics."""
        terms = (ledger.kind_totals * weight for ledger, weight in self.live_terms())
        return np.asarray(sum(terms))[:, : self.topics]

    def pad(self, by_topic: Doubles) -> Floats:
        values = np.zeros(self.width, np.float32)
        values[: self.topics] = by_topic
        return values

    def recent_totals(self) -> Doubles:
        return self.recent.totals + self.own.totals * self.round_tokens

    def live_terms(self) -> list[tuple[Ledger, float]]:
        return [
            (self.own, self.round_tokens),
            (self.recent, _PAST_IN_LIVE_MODEL),
            (self.lasting, self._lasting_fading.share * _PAST_IN_LIVE_MODEL),
        ]

    def _plan(self, tokens: list[float], reading: Reading) -> tuple[Doubles, Doubles]:
        """Scales and weights for as many steps as fit the range of float32.

        A step sets own = (1 - rate) * own + rate * shares / tokens. The rate starts high, to
        forget the first poor guesses, and has a floor, so that an old model still adapts.
        """
        scales, weights = [self.own.scale * self.round_tokens], []
        least = _FIRST_HORIZON * max(1, self.topics / 100)  # more topics need more text to form
        for step_tokens in tokens:
            weight = 0.0
            if step_tokens:
                first = self.round_tokens == 0
                self.round_tokens += step_tokens if reading == "new" or first else 0
                self._tokens_processed += step_tokens
                horizon = least * (1 + self._tokens_processed / least) ** _HORIZON_POWER
                if reading != "revisit":
                    horizon = min(horizon, _LONGEST_HORIZON * self.topics)
                if self.priors.only_counts:
                    horizon = np.inf
                horizon = min(horizon, self.round_tokens / (2 if reading == "correction" else 1))
                rate = 1.0 if first else min(0.9, step_tokens / horizon)
                self.own.scale *= 1.0 if first else 1 - rate
                weight = rate / step_tokens / self.own.scale
            scales.append(self.own.scale * self.round_tokens)
            weights.append(weight)
            if self.own.scale < 1e-15:
                break
        return np.array(scales) * self._own_weight, np.array(weights)

    def _run(
        self,
        documents: Rows,
        schedule: Schedule,
        guesses: Floats,
        mixtures: TokenMixtures,
        tally: Ledger | None,
    ) -> None:
        past_totals = self.past_totals()
        vocabulary, kinds = self._vocabulary, len(past_totals)
        tables = Tables(
            recent=self.recent.stored,
            recent_scale=self.recent.scale if past_totals.any() else 0.0,
            lasting=self.lasting.stored,
            lasting_scale=self.lasting.scale * _ANCHOR,
            past_totals=past_totals,
            own=self.own.stored,
            own_totals=self.own.stored_totals,
            kinds=vocabulary.kinds,
            terms=np.zeros((kinds, 2, self.width), np.float32),
            sizes=np.zeros((kinds, self.width), np.float32),
            tokens=np.zeros(kinds),
            alpha=self.learning_alpha(),
            betas=self.learning_betas(),
            openness=np.where(self.protected & ~self.shaping.fixed, _PROTECTED_OPENNESS, 1.0),
            words=np.maximum(1, self.words_in_use),
            even_prior=self.priors.even_prior,
        )
        shaping = self.shaping.for_learning(self._tokens_processed)
        shape = shaping.for_kernels(vocabulary.table, vocabulary.modalities)
        self._stepper.run(documents, schedule, tables, guesses, mixtures, tally, shape, self.seed())

    def save(self) -> Saved:
        return {"scalars": self._scalars()} | {k: v.save() for k, v in self._parts().items()}

    def _scalars(self) -> Doubles:
        return np.array([self.round_tokens, self._tokens_processed, *self.words_in_use])

    def load(self, saved: Saved) -> None:
        self.round_tokens, self._tokens_processed, *words = saved["scalars"].tolist()
        self.words_in_use = np.array(words, np.int64)
        self.make_room()
        for name, part in self._parts().items():
            part.load(saved[name])
        if self.hierarchy:
            self.shaping = replace(self.shaping, parents=self.hierarchy.parents)

    def _parts(self) -> dict[str, Ledger | Hierarchy]:
        return {**self.ledgers, **({"hierarchy": self.hierarchy} if self.hierarchy else {})}
