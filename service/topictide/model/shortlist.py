"""How the default method learns: each document within a shortlist of its likeliest topics.

One look at all topics picks as many as fill one vector, and the sweeps run on those alone. The
shares are then rounded at random to a few entries a word. So only the first look costs more with
more topics. And no document is spread so thinly that many topics come out alike.

Words go four at a time, and short documents in bundles, so that the processor neither waits for
a sum nor mispredicts the end of a short loop.
"""

from typing import Any, NamedTuple

import numpy as np

from topictide.arrays import Array, Floats, Ints, Longs
from topictide.compiled import helper, inlined, kernel
from topictide.model.crew import DOCUMENTS_PER_TASK, TASKS_DONE, next_task
from topictide.model.kernels import Collapsed, Rows, aligned, longest
from topictide.model.lane_moves import (
    FOUR,
    PERMUTED_WIDTH,
    append,
    load_places,
    per_sum,
    pick,
    pick_from,
    rank,
    ranked_columns,
    shifted,
    store_places,
    unranked,
    where_above,
)
from topictide.model.lanes import LANES, increment, larger, load, multiply_add, splat, store
from topictide.model.mixtures import Mixtures
from topictide.model.regularizers import Shape
from topictide.model.tables import Schedule, Tables, four_rows, gather, set_terms

GRAIN = np.float32(0.08)  # of a token: a smaller share is either raised to this or dropped
MOST_CELLS = 1 << 32  # of the model, as an entry numbers them
_BUNDLE_WORDS = 96  # a bundle ends once it has so many, which keeps it in the nearest cache
_BAR_PLACES = 4096
_BARS = GRAIN * np.random.default_rng(0).random(_BAR_PLACES + FOUR * LANES, np.float32)


class Entries(NamedTuple):
    """What a step adds to the counts. Each task fills its own stretch: see `_stretch`."""

    cells: Array  # uint32: row x width + column
    amounts: Floats
    ends: Longs  # by task
    sums: Floats  # of the amounts: the step's documents x kinds x shortlist


class _Bundle(NamedTuple):
    """Documents on their shortlists. Each is filled up to fours, with words of count 0."""

    owners: Ints  # for each four words, their document's place in the bundle
    rows: Ints
    counts: Floats
    likes: Floats  # words x shortlist
    amounts: Floats  # the same: each word's tokens per topic
    alphas: Floats  # documents x shortlist
    totals: Floats  # two of the same, for this sweep and the next


@kernel
def learn(
    counters: Longs,
    documents: Rows,
    schedule: Schedule,
    tables: Tables,
    guesses: Floats,
    mixtures: Mixtures,
    entries: Entries,
    tally: Floats,
    shape: Shape | None,
    seed: int,
) -> None:
    """As `dense.learn`. Only the first documents need have `guesses` at their tokens per topic."""
    indptr, rows, counts = documents
    starts, own_scales, own_weights, sweeps = schedule
    width, most = len(tables.alpha), longest(indptr) + FOUR
    likes, pulls, look = aligned(most * width), aligned(width), aligned(width)
    room, lists = most + _BUNDLE_WORDS, DOCUMENTS_PER_TASK * LANES
    bundle = _Bundle(
        np.empty(room, np.int32),
        np.empty(room, np.int32),
        aligned(room),
        aligned(room * LANES),
        aligned(room * LANES),
        aligned(lists),
        aligned(2 * lists),
    )
    zero, phase_start = splat(np.float32(0)), 0
    for phase in range(2 * len(own_weights)):
        step, splitting = phase // 2, phase % 2 == 0
        first, last = starts[step], starts[step + 1]
        tasks = -((first - last) // DOCUMENTS_PER_TASK) if splitting else 3
        while True:
            task = next_task(counters, phase_start, tasks)
            if task < 0:
                break
            if splitting:
                begin = first + task * DOCUMENTS_PER_TASK
                stop = min(last, begin + DOCUMENTS_PER_TASK)
                at, words, scale = _stretch(indptr[first:], task), 0, own_scales[step]
                for d in range(begin, stop):
                    start, size = indptr[d], indptr[d + 1] - indptr[d]
                    for k in range(0, width, LANES):
                        guess = load(guesses, d * width + k) if d < len(guesses) else zero
                        store(pulls, k, load(tables.alpha, k) + guess)
                        store(look, k, zero)
                    for i in range(0, size, FOUR):
                        entry, word, into = start + i, words + i, i * width
                        gather(Collapsed(), tables, scale, rows, entry, likes, into, shape)
                        bundle.owners[np.uint64(word // FOUR)] = d - begin
                        for j, row in enumerate(four_rows(rows, entry)):
                            bundle.rows[np.uint64(word + j)] = row
                            count = counts[np.uint64(min(entry + j, len(counts) - 1))]
                            bundle.counts[np.uint64(word + j)] = count * np.float32(i + j < size)
                        _look(likes, into, bundle.counts, word, pulls, look, width)
                    columns = _shortlist(pulls, look, width)
                    store_places(mixtures.columns, d * LANES, columns)
                    store(bundle.alphas, (d - begin) * LANES, pick(tables.alpha, 0, columns))
                    store(bundle.totals, (d - begin) * LANES, pick(look, 0, columns))
                    for i in range(0, size, FOUR):
                        _narrow(likes, i * width, width, columns, bundle, words + i)
                    words += (size + FOUR - 1) // FOUR * FOUR
                    if words >= _BUNDLE_WORDS or d + 1 == stop:
                        _settle(bundle, words, sweeps, mixtures.tokens, begin)
                        place = begin, begin - first, at
                        at = _round(bundle, words, tables, mixtures, entries, place, seed + start)
                        words = 0
                entries.ends[task] = at
            elif task == 2:
                _add_sums(entries.sums, mixtures.columns[first:last], tables, own_weights[step])
                set_terms(tables, own_scales[step + 1])
            else:
                target, weight = (tally, 1.0) if task else (tables.own, own_weights[step])
                if len(target) and weight:
                    _add(entries, indptr[first:last], target.ravel(), np.float32(weight))
            increment(counters, TASKS_DONE)
        phase_start += tasks
    next_task(counters, phase_start, 0)


@inlined
def _stretch(indptr: Longs, task: int) -> int:
    """Where a task's entries start. It has a vector a word, and one more for `append` to spoil."""
    return int(indptr[task * DOCUMENTS_PER_TASK] - indptr[0] + task) * LANES


@inlined
def _look(
    likes: Floats, at: int, counts: Floats, word: int, pulls: Floats, look: Floats, width: int
) -> None:
    """Add what four words say, each taken by itself, but for the factor `pulls`."""
    a = b = c = d = splat(np.float32(0))
    for k in range(0, width, LANES):
        pull = load(pulls, k)
        a = multiply_add(load(likes, at + k), pull, a)
        b = multiply_add(load(likes, at + width + k), pull, b)
        c = multiply_add(load(likes, at + 2 * width + k), pull, c)
        d = multiply_add(load(likes, at + 3 * width + k), pull, d)
    a, b, c, d = per_sum(counts, word, (a, b, c, d))
    for k in range(0, width, LANES):
        one = multiply_add(load(likes, at + k), a, load(likes, at + width + k) * b)
        other = multiply_add(
            load(likes, at + 2 * width + k), c, load(likes, at + 3 * width + k) * d
        )
        store(look, k, load(look, k) + (one + other))


@inlined
def _shortlist(pulls: Floats, look: Floats, width: int) -> Any:
    """Turn the look into tokens per topic, and give the columns of the heaviest."""
    best = unranked()
    for k in range(0, width, LANES):
        store(look, k, load(look, k) * load(pulls, k))
        best = rank(best, load(look, k), k)
    return ranked_columns(best)


@inlined
def _narrow(likes: Floats, at: int, width: int, columns: Any, bundle: _Bundle, word: int) -> None:
    """Put four words into the bundle, with their likes for these columns alone."""
    a = b = c = d = zero = splat(np.float32(0))
    if width <= PERMUTED_WIDTH:
        for k in range(0, width, LANES):
            a = pick_from(a, load(likes, at + k), k, columns)
            b = pick_from(b, load(likes, at + width + k), k, columns)
            c = pick_from(c, load(likes, at + 2 * width + k), k, columns)
            d = pick_from(d, load(likes, at + 3 * width + k), k, columns)
    else:
        a, b = pick(likes, at, columns), pick(likes, at + width, columns)
        c, d = pick(likes, at + 2 * width, columns), pick(likes, at + 3 * width, columns)
    _store_four(bundle.likes, word * LANES, a, b, c, d)
    _store_four(bundle.amounts, word * LANES, zero, zero, zero, zero)


@inlined
def _store_four(target: Floats, at: int, a: Any, b: Any, c: Any, d: Any) -> None:
    store(target, at, a)
    store(target, at + LANES, b)
    store(target, at + 2 * LANES, c)
    store(target, at + 3 * LANES, d)


@helper
def _settle(bundle: _Bundle, words: int, sweeps: int, tokens: Floats, begin: int) -> None:
    """The sweeps of `Collapsed`. Each document's totals end up in `tokens`."""
    owners, _, counts, likes, amounts, alphas, totals = bundle
    now, following = 0, DOCUMENTS_PER_TASK * LANES
    for _ in range(sweeps):
        running, before = splat(np.float32(0)), -1
        for word in range(0, words, FOUR):
            owner, at = owners[np.uint64(word // FOUR)] * LANES, word * LANES
            alpha = load(alphas, owner)
            pull = load(totals, now + owner) + alpha
            a = load(likes, at) * larger(pull - load(amounts, at), alpha)
            b = load(likes, at + LANES) * larger(pull - load(amounts, at + LANES), alpha)
            c = load(likes, at + 2 * LANES) * larger(pull - load(amounts, at + 2 * LANES), alpha)
            d = load(likes, at + 3 * LANES) * larger(pull - load(amounts, at + 3 * LANES), alpha)
            scales = per_sum(counts, word, (a, b, c, d))
            a, b, c, d = a * scales[0], b * scales[1], c * scales[2], d * scales[3]
            _store_four(amounts, at, a, b, c, d)
            running = multiply_add(running, splat(np.float32(owner == before)), (a + b) + (c + d))
            store(totals, following + owner, running)
            before = owner
        now, following = following, now
    for word in range(0, words, FOUR):
        owner = owners[np.uint64(word // FOUR)]
        store(tokens, (begin + owner) * LANES, load(totals, now + owner * LANES))


@helper
def _round(
    bundle: _Bundle,
    words: int,
    tables: Tables,
    mixtures: Mixtures,
    entries: Entries,
    place: tuple[int, int, int],
    seed: int,
) -> int:
    """Make entries of the bundle's amounts, and give the place after them."""
    begin, in_step, at = place
    width, kinds, grain = len(tables.alpha), len(tables.words), splat(GRAIN)
    zero = running = splat(np.float32(0))
    before = -1
    for four in range(0, words, FOUR):
        owner = bundle.owners[np.uint64(four // FOUR)]
        columns = load_places(mixtures.columns, (begin + owner) * LANES)
        its, of_text = (in_step + owner) * kinds * LANES, zero
        bars_at = ((seed + four) * 0x9E3779B1 >> 12) & _BAR_PLACES - 1
        for j in range(FOUR):
            row, amounts = (
                bundle.rows[np.uint64(four + j)],
                load(bundle.amounts, (four + j) * LANES),
            )
            rounded = where_above(larger(amounts, grain), amounts, load(_BARS, bars_at + j * LANES))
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
def _add(entries: Entries, indptr: Longs, target: Floats, weight: np.float32) -> None:
    cells, amounts = entries.cells, entries.amounts
    for task in range(-(-len(indptr) // DOCUMENTS_PER_TASK)):
        for at in range(np.uint64(_stretch(indptr, task)), np.uint64(entries.ends[task])):
            target[cells[at]] += weight * amounts[at]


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
