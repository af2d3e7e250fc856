"""95% intervals."""

import numpy as np

from topictide.arrays import Array, Doubles

_Z = 1.959964


def wilson(proportion: Array, trials: Array | float) -> tuple[Doubles, Doubles]:
    """Wilson's score interval; from 0 to 1 where there are no trials."""
    pull = _Z**2 / np.maximum(trials, 1e-12)
    centre = (proportion + pull / 2) / (1 + pull)
    spread = np.sqrt(np.maximum(proportion * (1 - proportion), 0) * pull + pull**2 / 4) / (1 + pull)
    low, high = np.clip(centre - spread, 0, 1), np.clip(centre + spread, 0, 1)
    return np.minimum(low, proportion), np.maximum(high, proportion)


def mean_weight(
    sums: Doubles, squares: Doubles, documents: Array
) -> tuple[Doubles, Doubles, Doubles]:
    """A topic's mean weight in some documents, with its interval.

    Weights vary less than yes-or-no answers do, so each document counts for that many more trials.
    One all-or-nothing document is added to the variance, so that a few alike do not look certain.
    """
    count = np.maximum(documents, 1)
    mean = np.clip(sums / count, 0, 1)
    most = mean * (1 - mean)
    variance = (np.maximum(squares - sums * mean, 0) + most) / count
    return mean, *wilson(mean, documents * (most + 1e-3) / (variance + 1e-3))
