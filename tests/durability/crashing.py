"""`python crashing.py STEP COUNT ARGUMENT...` runs topictide, and kills it at a step of a commit.

A version follows every batch, and every other one is committed, so that a small input has many.
"""

import itertools
import os
import signal
import sys

from topictide.cli.main import main
from topictide.engine.cadence import Cadence
from topictide.engine.snapshot import Shelf
from topictide.storage import checkpoints, commits
from topictide.streams import file_plan

# The process dies as it is about to make this call.
STEPS = {
    "before-checkpoint": (checkpoints, "write"),
    "checkpoint-unsynced": (checkpoints, "sync"),
    "within-transaction": (commits, "purge_before"),
    "before-serving": (Shelf, "put"),
    "before-pruning": (checkpoints, "prune"),
}
BATCH_DOCUMENTS = 300


def die_at(step, count):
    owner, name = STEPS[step]
    original, calls = getattr(owner, name), itertools.count(1)

    def dying(*arguments):
        if next(calls) == count:
            os.kill(os.getpid(), signal.SIGKILL)
        return original(*arguments)

    setattr(owner, name, dying)


if __name__ == "__main__":
    die_at(sys.argv.pop(1), int(sys.argv.pop(1)))
    turns = itertools.cycle([True, False])
    file_plan._BATCH_DOCUMENTS = BATCH_DOCUMENTS
    Cadence.is_due = lambda cadence, idle: cadence.changed
    Cadence._commit_is_earned = lambda cadence: next(turns)
    main()
