"""Which of a plan's steps the writer learns itself, and which go out together as a wave.

The plan is that of one process, so either kind of run can finish what the other began.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from topictide.engine.clock import slices_of
from topictide.model.learner import WINDOW_DOCUMENTS
from topictide.slicing import Calendar
from topictide.streams.file_plan import Step

# Workers do not see each other's findings until a wave ends. That costs quality while the model
# is young, so a wave holds at most this share of the documents that came before it; in a first
# pass, of those in its own slice, as a round starts young too.
_GROWTH = 1 / 3
_STEPS_A_SHARE = 8  # at most
_LEAST_SHARE = 512  # documents
# The writer watches quality and looks for phrases and new languages only in its own steps.
_UNWATCHED_STEPS = 64


@dataclass(frozen=True)
class Turn:
    """Steps that the writer takes in as one batch."""

    steps: list[Step]
    done: int  # steps of the plan, after it
    shares: int = 0  # if it is a wave

    @property
    def size(self) -> int:
        return sum(len(step.entries) for step in self.steps)

    @property
    def edges(self) -> list[int]:
        """The ranks at which its shares start, and the end."""
        first, count = int(self.steps[0].entries["rank"][0]), max(1, self.shares)
        return [first + self.size * number // count for number in range(count + 1)]


def turns(steps: list[Step], calendar: Calendar, workers: int, done: int) -> Iterator[Turn]:
    """The turns that are left after so many steps."""
    for first, last, is_wave in _groups(steps, calendar, workers):
        if last > done:
            turn = Turn(steps[max(first, done) : last], last)
            shares = min(workers, -(-turn.size // _LEAST_SHARE)) if is_wave else 0
            yield Turn(turn.steps, last, shares)


def _groups(steps: list[Step], calendar: Calendar, workers: int) -> Iterator[tuple[int, int, bool]]:
    shown = list(_shown_before(steps, calendar))
    first = seen = unwatched = 0
    while first < len(steps):
        last, size = first, 0
        most = min(len(steps), first + workers * _STEPS_A_SHARE)
        room = _GROWTH * (shown[first] if steps[first].visit.first else seen)
        while unwatched < _UNWATCHED_STEPS and last < most and shown[last] >= WINDOW_DOCUMENTS:
            if size + len(steps[last].entries) > room:
                break
            last, size = last + 1, size + len(steps[last].entries)
        yield first, max(last, first + 1), last > first
        unwatched = unwatched + last - first if size else 0
        seen += size or len(steps[first].entries) * (not steps[first].entries["rejected"][0])
        first = max(last, first + 1)


def _shown_before(steps: list[Step], calendar: Calendar) -> Iterator[int]:
    """For each step, the documents before it in its pass over its slice; 0 if it starts another."""
    current, shown, following = None, 0, 0
    for step in steps:
        entries = step.entries
        slices = slices_of(entries["time"], calendar)
        if slices[-1] != current or entries["rank"][0] != following or entries["rejected"][0]:
            current, shown = slices[-1], 0
        yield shown
        shown += int(np.count_nonzero((slices == current) & ~entries["rejected"]))
        following = entries["rank"][-1] + 1
