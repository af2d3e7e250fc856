"""Weighing slices against each other, and finding the words that changed."""

import numpy as np

from topictide.arrays import Doubles, Longs
from topictide.model.forgetting import memories, round_tokens
from topictide.model.stories import surprise

_NEGLIGIBLE = 1e-4
_SIGNIFICANT = 3.84  # the G-statistic at p = 0.05


class Timescale:
    """Places slices by the text that they hold: a slice is one round long, or less if small."""

    def __init__(self, tokens: Doubles, topics: int, half_life: float) -> None:
        lengths = np.minimum(1, tokens / round_tokens(topics))
        self.places: Doubles = np.cumsum(lengths) - lengths / 2
        self._memories = memories(half_life)

    def weights(self, chosen: Longs, hindsight: bool) -> Doubles:
        """How much each slice's counts say of each chosen slice's topics: chosen x slices."""
        distances = np.abs(self.places - self.places[chosen, None])
        weights = np.sum([share * 0.5 ** (distances / life) for share, life in self._memories], 0)
        if not hindsight:
            weights[np.arange(len(self.places)) > chosen[:, None]] = 0
        return np.where(weights < _NEGLIGIBLE, 0, weights)

    def smooth(self, counts: Doubles, hindsight: bool) -> Doubles:
        """`weights` of every slice times `counts`, in linear time."""
        with np.errstate(divide="ignore"):
            logs = np.log(counts)
        total = np.zeros(len(counts))
        for share, life in self._memories:
            growth = self.places * np.log(2) / life
            total += share * np.exp(np.logaddexp.accumulate(logs + growth) - growth)
            if hindsight:
                later = np.logaddexp.accumulate((logs - growth)[::-1])[::-1]
                total[:-1] += share * np.exp(later[1:] + growth[:-1])
        return total

    def lately_and_before(self, chosen: int) -> Doubles:
        """Weights for the round of text up to a slice, and for what came before: 2 x slices."""
        known = self.weights(np.array([chosen]), hindsight=False)[0]
        lately = (known > 0) & (self.places[chosen] - self.places < 0.5)
        return np.array([lately, known * ~lately], np.float64)


def changed_words(before: Doubles, after: Doubles, most: int) -> tuple[Longs, Longs]:
    """The words that rose and those that fell by more than chance, most surprising first."""
    if not before.any() or not after.any():
        return np.empty(0, np.int64), np.empty(0, np.int64)
    scores = surprise(after, after.sum(), before, before.sum())
    significant = np.flatnonzero(scores > _SIGNIFICANT)
    ranked = significant[np.argsort(-scores[significant], kind="stable")]
    rose = after[ranked] / after.sum() > before[ranked] / before.sum()
    return ranked[rose][:most], ranked[~rose][:most]
