"""What a method is. As it stands, this class is the default one, `collapsed`."""

import copy
from typing import ClassVar, Self

import numpy as np

from topictide.arrays import Doubles, Floats, Longs
from topictide.model.kernels import Collapsed, posterior_means
from topictide.model.priors import Priors
from topictide.model.steps import Step


class Method(Priors):
    """A per-document step, the state of its priors, and a way from counts to weights."""

    refuses: ClassVar[tuple[str, ...]] = ("samples",)  # settings or regularizers it cannot honour
    most_topics: ClassVar[float] = np.inf
    sweeps, bulk_sweeps = 8, 4  # fewer for new documents that come many at a time
    most_sweeps, tolerance = 30, 0.002  # in Infer: the share of tokens that a sweep still moves
    only_counts = False  # it needs no second look at a document, and has no topics to replace
    wariness = 1.0  # an exponent on what a seeded topic's alpha is cut by
    effort = 1  # a factor on the passes that `fit` chooses

    @property
    def even_prior(self) -> bool:
        """Whether every topic gets the same beta in learning, whatever its size."""
        return False

    def step(self, seed: int | None = None) -> Step:
        """What the kernels need besides the counts and alpha. Only learning gives a seed."""
        return Collapsed()

    def weights(self, totals: Floats, alpha: Floats) -> Floats:
        """Turn documents' tokens per topic, in place, into their mixtures."""
        posterior_means(totals, alpha)
        return totals

    def prior_tokens(self, alpha: Doubles) -> float | None:
        """How many tokens the prior on a mixture is worth; None if a document has one topic."""
        return float(alpha.sum())

    def over(self, columns: Longs) -> Self:
        """A copy for readers, over some of the topics. One that has retired is -1."""
        frozen = copy.copy(self)
        frozen.alpha = np.where(columns >= 0, self.alpha[columns], np.median(self.alpha))
        return frozen
