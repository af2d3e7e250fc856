"""The two Dirichlet priors: set by the user, or learned from the counts."""

import numpy as np
from scipy.special import digamma

from topictide.arrays import Array, Doubles, Floats, Saved

SAMPLED_DOCUMENTS, _ALPHA_MEMORY = 64, 1000  # from each lesson; in sampled documents


def _distinct_draws(counts: Array, prior: Doubles) -> Doubles:
    """How many of each column's tokens were drawn from its prior: the top of Minka's fixed point.

    The counts are expectations. Taken as they are, a thin spread over all topics would pass for
    use of all topics, so each is read as a Poisson count: absent, or present at its mean if so.
    """
    is_large = counts > 0.01  # a smaller count is one draw, if it is there at all
    large = np.flatnonzero(is_large)
    columns, means = large % counts.shape[1], counts.take(large).astype(np.float64)
    present, priors = -np.expm1(-means), prior.take(columns)
    draws = present * priors * (digamma(priors + means / present) - digamma(prior).take(columns))
    return np.asarray(np.bincount(columns, draws, len(prior)) + (counts * ~is_large).sum(axis=0))


class Priors:
    """`alpha` smooths a document's topics, and `beta` a topic's words."""

    usual_beta = 0.08  # in learning

    def __init__(self, topics: int, alpha: float | None, beta: float | None) -> None:
        self._given_alpha, self._given_beta = alpha, beta
        self.alpha: Doubles = np.full(topics, alpha or 0.05)
        self.beta = beta or 0.02

    @property
    def learning_alpha(self) -> Doubles:
        """Less than is served, so that documents commit to few topics and those come out crisp."""
        return self.alpha if self._given_alpha else self.alpha / 2

    @property
    def learning_beta(self) -> float:
        """More than is served, so that a word can move to a topic that has not yet seen it."""
        return self._given_beta or self.usual_beta

    def observe_documents(self, totals: Floats) -> None:
        """Move alpha toward what suits these documents' tokens per topic."""
        sample = totals[-SAMPLED_DOCUMENTS:]
        lengths = sample.sum(axis=1, dtype=np.float64)
        if self._given_alpha or not lengths.any():
            return
        whole = self.alpha.sum()
        suited = self._draws_from_alpha(sample)
        suited /= (digamma(whole + lengths) - digamma(whole)).sum()
        alpha = self.alpha + (suited - self.alpha) * np.count_nonzero(lengths) / _ALPHA_MEMORY
        self.alpha = np.clip(alpha, 0.1 * alpha.mean(), 1.0)

    def _draws_from_alpha(self, totals: Floats) -> Doubles:
        return _distinct_draws(totals, self.alpha)

    def observe_topics(self, counts: Floats, totals: Doubles, words: int) -> None:
        """Move beta toward what suits the counts of a random sample of the `words` in use."""
        if self._given_beta or not counts.any():
            return
        # Learning has already spread the counts. A third of their fit predicts unseen text best.
        fit = 3 * self.beta
        draws = _distinct_draws(counts, np.full(len(totals), fit)).sum() / len(counts)
        fit = draws / (digamma(words * fit + totals) - digamma(words * fit)).sum()
        self.beta = float(np.clip(fit / 3, 1e-3, 0.5))

    def reset_topic(self, column: int) -> None:
        self.alpha[column] = np.median(self.alpha)

    def save(self) -> Saved:
        return {"alpha": self.alpha, "beta": self.beta}

    def load(self, saved: Saved) -> None:
        if self._given_alpha is None:
            self.alpha[:] = np.median(saved["alpha"])
            self.alpha[: len(saved["alpha"])] = saved["alpha"]
        self.beta = float(saved["beta"])
