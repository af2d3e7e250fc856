"""How the default method learns: each document within a shortlist of its likeliest topics.

One look at all topics picks as many as fill one vector, and the sweeps run on those alone. The
shares are then rounded at random to a few entries a word. So only the first look costs more with
more topics. And no document is spread so thinly that many topics come out alike.
"""

from typing import Any, NamedTuple

import numpy as np

from topictide.arrays import Array, Floats, Ints, Longs
from topictide.compiled import helper, inlined, shared_kernel
from topictide.model.bundle import BUNDLE_WORDS, Bundle, choose, lay_out, look, narrow, sweep
from topictide.model.crew import TASKS_DONE, next_role, next_task, tasks_for
from topictide.model.kernels import Collapsed, Rows
from topictide.model.lane_moves import FOUR, append, load_places, shifted, where_above
from topictide.model.lanes import (
    LANES,
    add_product,
    increment,
    larger,
    load,
    multiply_add,
    prefetch,
    splat,
    store,
)
from topictide.model.mixtures import TokenMixtures
from topictide.model.regularizers import Shape
from topictide.model.tables import Schedule, Tables, gather, set_terms

MOST_CELLS = 1 << 32  # of the model, as an entry numbers them
ENTRIES_AHEAD = 192
_CHUNK = 4096  # likes that are looked at while they are in the nearest cache
_BAR_PLACES = 4096
_BARS = np.random.default_rng(0).random(_BAR_PLACES + FOUR * LANES, np.float32)
_OWN, _TALLY, _TOTALS = range(3)  # roles, in adding a step's entries


class Entries(NamedTuple):
    """What a step adds to the counts. Each task fills its own stretch: see `_stretch`."""

    cells: Array  # uint32: row x width + column. It has room for `ENTRIES_AHEAD` more.
    amounts: Floats
    ends: Longs  # by task
    sums: Floats  # of the amounts: the step's documents x kinds x shortlist


@shared_kernel
def learn(
    counters: Longs,
    thread: int,
    bundle: Bundle,
    documents: Rows,
    schedule: Schedule,
    tables: Tables,
    guesses: Floats,
    mixtures: TokenMixtures,
    entries: Entries,
    tally: Floats,
    shape: Shape | None,
    seed: int,
) -> None:
    """As `dense.learn`. Only the first documents need have `guesses` at their tokens per topic."""
    starts, own_scales, own_weights, sweeps, grain = schedule
    indptr, width, zero, phase_start = documents.indptr, len(tables.alpha), splat(np.float32(0)), 0
    chunk = max(FOUR, _CHUNK // width & -FOUR)
    for phase in range(2 * len(own_weights)):
        step, splitting = phase // 2, phase % 2 == 0
        first, last, scale = starts[step], starts[step + 1], own_scales[step]
        tasks, each = tasks_for(last - first)
        tasks = tasks if splitting else _TOTALS + 1
        while True:
            task = next_task(counters, phase_start, tasks)
            if task < 0:
                break
            if splitting:
                begin = first + task * each
                size, done = min(last - begin, each), 0
                lists, totals = mixtures.columns[begin:], mixtures.tokens[begin:]
                at = _stretch(indptr, first, task, each)
                lay_out(bundle, documents, begin, size)
                for d in range(size):
                    is_guessed, k = begin + d < len(guesses), 0
                    while k < width:
                        guess = load(guesses, (begin + d) * width + k) if is_guessed else zero
                        store(bundle.pulls, d * width + k, load(tables.alpha, k) + guess)
                        store(bundle.looks, d * width + k, zero)
                        k += LANES
                    start, end = bundle.starts[np.uint64(done)], bundle.starts[np.uint64(d + 1)]
                    if end - start < BUNDLE_WORDS and d + 1 < size:
                        continue
                    word = start
                    while word < end:
                        some, into = (word, min(word + chunk, end)), (word - start) * width
                        method, wide = Collapsed(), bundle.wide
                        gather(method, tables, scale, bundle.rows, some, wide, into, shape)
                        look(bundle, word, some[1], into, width)
                        word += chunk
                    while done <= d:
                        choose(bundle, done, tables.alpha, lists, totals)
                        done += 1
                    narrow(bundle, start, end, lists, width)
                    for _ in range(sweeps):
                        sweep(bundle, start, end, totals)
                    place = begin - first, at, seed + indptr[begin]
                    at = _round(bundle, start, end, tables, lists, entries, place, splat(grain))
                entries.ends[task] = at
            else:
                role, weight = next_role(counters, thread, step, tasks), own_weights[step]
                if role == _TOTALS:
                    _add_sums(entries.sums, mixtures.columns[first:last], tables, weight)
                    set_terms(tables, own_scales[step + 1])
                else:
                    target, weight = (tables.own, weight) if role == _OWN else (tally, 1.0)
                    if len(target) and weight:
                        _add(entries, indptr, first, last, target, np.float32(weight))
            increment(counters, TASKS_DONE)
        phase_start += tasks
    next_task(counters, phase_start, 0)


@inlined
def _stretch(indptr: Longs, first: int, task: int, each: int) -> int:
    """Where a task's entries start. It has a vector a word, and one more for `append` to spoil."""
    return int(indptr[first + task * each] - indptr[first] + task) * LANES


@inlined
def _round(
    bundle: Bundle,
    first: int,
    last: int,
    tables: Tables,
    lists: Ints,
    entries: Entries,
    place: tuple[int, int, int],
    grain: Any,
) -> int:
    """Make entries of the words' shares, and give the place after them."""
    in_step, at, seed = place
    width, kinds = len(tables.alpha), len(tables.words)
    zero = running = splat(np.float32(0))
    before = -1
    for four in range(first, last, FOUR):
        owner = bundle.owners[np.uint64(four // FOUR)]
        columns = load_places(lists, owner * LANES)
        its, of_text = (in_step + owner) * kinds * LANES, zero
        bars_at = ((seed + four) * 0x9E3779B1 >> 12) & _BAR_PLACES - 1
        for j in range(FOUR):
            row, scale = bundle.rows[np.uint64(four + j)], bundle.scales[np.uint64(four + j)]
            amounts = load(bundle.shares, (four - first + j) * LANES) * splat(scale)
            bars = grain * load(_BARS, bars_at + j * LANES)
            rounded = where_above(larger(amounts, grain), amounts, bars)
            append(entries.cells, at, shifted(columns, row * width), rounded)
            at = append(entries.amounts, at, rounded, rounded)
            if kinds > 1 and tables.kinds[row]:
                of_kind = its + tables.kinds[row] * LANES
                store(entries.sums, of_kind, load(entries.sums, of_kind) + rounded)
            else:
                of_text = of_text + rounded
        running = multiply_add(running, splat(np.float32(owner == before)), of_text)
        store(entries.sums, its, running)
        before = owner
    return at


@helper
def _add(
    entries: Entries, indptr: Longs, first: int, last: int, target: Floats, weight: np.float32
) -> None:
    cells, amounts = entries.cells, entries.amounts
    tasks, each = tasks_for(last - first)
    for task in range(tasks):
        start = _stretch(indptr, first, task, each)
        for at in range(np.uint64(start), np.uint64(entries.ends[task])):
            prefetch(target, cells[at + np.uint64(ENTRIES_AHEAD)])
            add_product(target, cells[at], weight, amounts[at])


@helper
def _add_sums(sums: Floats, columns: Ints, tables: Tables, weight: float) -> None:
    """Move the step's sums into the model's totals."""
    totals, at = tables.own_totals, 0
    for d in range(len(columns)):
        for kind in range(len(totals)):
            for place in range(LANES):
                totals[kind, np.uint32(columns[d, place])] += weight * sums[np.uint64(at + place)]
            store(sums, at, splat(np.float32(0)))
            at += LANES
