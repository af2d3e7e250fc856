"""How the other methods learn: each document over all topics."""

import numpy as np

from topictide.arrays import Floats, Longs
from topictide.compiled import kernel
from topictide.model.crew import TASKS_DONE, next_task, tasks_for
from topictide.model.kernels import Rows, aligned, longest
from topictide.model.lanes import (
    LANES,
    increment,
    load,
    multiply_add,
    prefetch,
    splat,
    store,
)
from topictide.model.regularizers import Shape
from topictide.model.steps import Step, settle
from topictide.model.tables import Schedule, Tables, gather, set_terms

_WORDS_AHEAD = 8


@kernel
def learn(
    method: Step,
    counters: Longs,
    parts: int,
    documents: Rows,
    schedule: Schedule,
    tables: Tables,
    totals: Floats,
    shares: Floats,
    norms: Floats,
    tally: Floats,
    shape: Shape | None,
) -> None:
    """Take a run of steps, on as many threads as call this with the same arguments.

    A step first splits its documents' words among topics, a few documents to a task, and then
    adds the shares to the model (and to `tally`, unless that is empty), a `part` of the rows to a
    task. Each sum is made by one task in one order, so the threads do not change the result. A
    task is claimed only once it can start, so a thread that has no core holds nobody up.
    """
    indptr, rows, counts = documents
    starts, own_scales, own_weights, sweeps, _ = schedule
    alpha, width = tables.alpha, len(tables.alpha)
    likes = aligned(longest(indptr) * width)
    entries = np.empty(len(norms) + 1, np.int64)
    phase_start = 0
    for phase in range(2 * len(own_weights)):
        step, splitting = phase // 2, phase % 2 == 0
        first, last = starts[step], starts[step + 1]
        base = indptr[first]
        tasks, each = tasks_for(last - first)
        tasks = tasks if splitting else parts + 1
        while True:
            task = next_task(counters, phase_start, tasks)
            if task < 0:
                break
            if splitting:
                begin = first + task * each
                for d in range(begin, min(last, begin + each)):
                    start, end = indptr[d], indptr[d + 1]
                    gather(method, tables, own_scales[step], rows, (start, end), likes, 0, shape)
                    its_shares, its_norms = shares[(start - base) * width :], norms[start - base :]
                    its_counts = counts[start:end]
                    settle(
                        method,
                        d,
                        likes,
                        its_counts,
                        alpha,
                        sweeps,
                        0.0,
                        totals[d],
                        its_shares,
                        its_norms,
                        shape,
                    )
            elif task < parts:
                mine = 0
                for i in range(base, indptr[last]):  # no branch, as it could not be predicted
                    entries[mine] = i
                    mine += (rows[i] & 255) * parts >> 8 == task
                own, weight = tables.own, splat(own_weights[step])
                for place in range(mine):
                    i, later = entries[place], entries[min(place + _WORDS_AHEAD, mine - 1)]
                    row, at = rows[i] * width, (i - base) * width
                    later_row, later_at = rows[later] * width, (later - base) * width
                    whole = splat(norms[i - base] * counts[i])
                    for k in range(0, width, LANES):
                        prefetch(shares, later_at + k)
                        prefetch(own, later_row + k)
                        share = load(shares, at + k) * whole
                        store(own, row + k, multiply_add(share, weight, load(own, row + k)))
                        if len(tally):
                            prefetch(tally, later_row + k)
                            store(tally, row + k, share + load(tally, row + k))
            else:
                for d in range(first, last):
                    for k in range(width):
                        tables.own_totals[0, k] += own_weights[step] * totals[d, k]
                if len(tables.words) > 1:
                    entry_range = base, indptr[last]
                    _move_totals(tables, documents, entry_range, own_weights[step], shares, norms)
                set_terms(tables, own_scales[step + 1])
            increment(counters, TASKS_DONE)
        phase_start += tasks
    next_task(counters, phase_start, 0)


@kernel
def _move_totals(
    tables: Tables,
    documents: Rows,
    entries: tuple[int, int],
    weight: float,
    shares: Floats,
    norms: Floats,
) -> None:
    """A step's tokens have all been added to the text's totals. Move those of other kinds."""
    first, last = entries
    width, totals = len(tables.alpha), tables.own_totals
    for i in range(first, last):
        kind = tables.kinds[documents.rows[i]]
        if kind:
            whole = weight * norms[i - first] * documents.counts[i]
            for k in range(width):
                totals[kind, k] += whole * shares[(i - first) * width + k]
                totals[0, k] = max(totals[0, k] - whole * shares[(i - first) * width + k], 0)
