"""Cutting documents into steps, and running the kernel of a method over them."""

import numpy as np

from topictide.arrays import Floats, Longs
from topictide.model import dense, shortlist
from topictide.model.bundle import Bundle
from topictide.model.crew import Crew
from topictide.model.kernels import Collapsed, Rows
from topictide.model.lanes import LANES
from topictide.model.ledger import Ledger, blank
from topictide.model.methods.base import Method
from topictide.model.mixtures import TokenMixtures
from topictide.model.regularizers import Shape
from topictide.model.rows import MOST_WORDS
from topictide.model.tables import Schedule, Tables, set_terms

_STEP_DOCUMENTS, _STEP_ENTRIES = 128, 16_384
# Short documents go in larger steps once the round is large, or threads would mostly wait.
_MOST_DOCUMENTS, _FEW_ENTRIES, _FEW_OF_A_ROUND = 512, 8192, 0.25
_MOST_ENTRIES = _STEP_ENTRIES + MOST_WORDS
# Reading and writing a word's rows costs about as much as so many sweeps.
_SWEEPS_FOR_MEMORY, _SHORT_SWEEPS_FOR_MEMORY = 4, 24


class Stepper:
    """Holds the kernels' scratch space, which takes no memory until it is used."""

    def __init__(self, method: Method, width: int, crew: Crew) -> None:
        self._method, self._width, self._crew = method, width, crew
        self.shortlists = isinstance(method.step(), Collapsed)
        self._shares = blank(_MOST_ENTRIES, width).ravel()
        self._norms = np.empty(_MOST_ENTRIES, np.float32)
        self._bundles = [Bundle.of(width) for _ in range(crew.threads)]
        self._no_tally = np.empty((0, width), np.float32)

    def make_room(self, kinds: int) -> None:
        room = (_MOST_ENTRIES + _MOST_DOCUMENTS) * LANES + shortlist.ENTRIES_AHEAD
        cells, amounts = blank(2, room, crowded=0)
        ends = np.zeros(_MOST_DOCUMENTS, np.int64)
        sums = blank(_MOST_DOCUMENTS * kinds, LANES, crowded=0).ravel()
        self._entries = shortlist.Entries(cells.view(np.uint32), amounts, ends, sums)

    def starts(self, documents: Rows, round_tokens: float = 0) -> Longs:
        """Where each step starts, and the last one ends."""
        indptr, starts = documents.indptr, [0]
        few = min(_FEW_ENTRIES, int(_FEW_OF_A_ROUND * round_tokens)) if self.shortlists else 0
        sizes = np.array([few, _STEP_ENTRIES])
        while (start := starts[-1]) < len(indptr) - 1:
            enough, fitting = indptr.searchsorted(indptr[start] + sizes).tolist()
            end = min(max(enough, start + _STEP_DOCUMENTS), start + _MOST_DOCUMENTS)
            starts.append(min(end, fitting, len(indptr) - 1))
        return np.array(starts, np.int64)

    def unfilled(self, documents: int, guesses: Floats) -> TokenMixtures:
        """What `run` fills in. Other methods than the default start from the guesses there."""
        if self.shortlists:
            shape = documents, LANES
            return TokenMixtures(np.empty(shape, np.int32), np.zeros(shape, np.float32))
        totals = np.zeros((documents, self._width), np.float32)
        totals[: len(guesses)] = guesses
        return TokenMixtures.of(totals)

    def run(
        self,
        documents: Rows,
        schedule: Schedule,
        tables: Tables,
        guesses: Floats,
        mixtures: TokenMixtures,
        tally: Ledger | None,
        shape: Shape | None,
        seed: int,
    ) -> None:
        set_terms(tables, schedule.own_scales[0])
        step, tallied = self._method.step(seed), tally.stored if tally else self._no_tally
        given = documents, schedule, tables

        def job(counters: Longs, thread: int, parts: int) -> None:
            if self.shortlists:
                bundle, found = self._bundles[thread], (mixtures, self._entries, tallied)
                shortlist.learn(
                    counters, thread, bundle, *given, guesses, *found, shape, seed >> 32
                )
            else:
                scratch = self._shares, self._norms
                dense.learn(
                    step, counters, parts, *given, mixtures.tokens, *scratch, tallied, shape
                )

        memory = _SHORT_SWEEPS_FOR_MEMORY if self.shortlists else _SWEEPS_FOR_MEMORY
        work = len(documents.rows) * self._width * (schedule.sweeps + memory)
        self._crew.run(job, work)
