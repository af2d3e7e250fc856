"""Where learning starts from, for a document: a guess at its tokens per topic. Most have none."""

import numpy as np

from topictide.arrays import Doubles, Floats
from topictide.model.kernels import Rows
from topictide.model.lanes import padded
from topictide.model.rows import tokens_before
from topictide.model.shaping import Shaping
from topictide.text.words import WordTable

RANDOM_TOKENS = 100  # for each topic: so much text is first split at random
_SEEDED_START = 0.5  # of a document that has a seed: so much is first taken to be on its topic


def seeded_guesses(documents: Rows, least: int, shaping: Shaping, table: WordTable) -> Floats:
    """Zeros for at least so many documents, but for a seed's topic.

    Or another topic could take the seed's theme, and leave it the seeds.
    """
    number = len(documents.indptr) - 1 if shaping.seeds else least
    guesses = np.zeros((number, padded(len(shaping.fixed))), np.float32)
    if shaping.seeds:
        columns = shaping.seed_columns(table)[documents.rows]
        owners = documents.indptr.searchsorted(np.flatnonzero(columns >= 0), "right") - 1
        tokens = np.diff(tokens_before(documents.indptr, documents.counts))
        guesses[owners, columns[columns >= 0]] = _SEEDED_START * tokens[owners]
    return guesses


def add_noise(
    guesses: Floats, lengths: Doubles, shaping: Shaping, random: np.random.Generator
) -> None:
    """For the very first documents, of these lengths. It is what tells topics apart."""
    # Much as from a Dirichlet of 0.1, which is slow to draw. With lighter tails, many topics
    # come out less coherent.
    mixtures = random.random((len(lengths), len(shaping.fixed)), np.float32)
    mixtures **= 10
    mixtures *= random.standard_exponential(mixtures.shape, np.float32)
    mixtures *= (lengths / (mixtures.sum(axis=1) + 1e-30)).astype(np.float32)[:, None]
    mixtures[:, shaping.fixed] = 0  # or they would start with a theme at random
    guesses[: len(lengths), : len(shaping.fixed)] += mixtures
