"""The default learning kernel against the same steps in plain numpy."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from llvmlite.binding import get_host_cpu_features

from tests.model.test_kernels import WORDS, random_documents, slow_shares, widened
from topictide.model import shortlist
from topictide.model.bundle import Bundle
from topictide.model.crew import tasks_for
from topictide.model.kernels import Rows
from topictide.model.lanes import LANES, padded
from topictide.model.mixtures import TokenMixtures
from topictide.model.tables import GRAIN, Schedule, Tables, set_terms

ROOT = Path(__file__).parents[2]
DOCUMENTS, BETA, SWEEPS = 45, 0.08, 5


def one_step(documents, counts, alpha, seed):
    """Each document's tokens per topic, the tally, the tables after the step, and its entries."""
    topics = len(alpha)
    width, sums = padded(topics), counts.sum(axis=0, keepdims=True)
    tables = Tables(
        widened(counts), widened(sums).astype(float), widened(counts), 0.0, widened(counts), 0.0,
        np.zeros((1, width)), np.zeros(WORDS, np.uint8), np.zeros((1, 2, width), np.float32),
        np.zeros((1, width), np.float32), np.zeros(1), widened(alpha), np.full(1, BETA),
        np.ones(topics), np.array([WORDS]),
    )  # fmt: skip
    set_terms(tables, 1.0)
    schedule = Schedule(np.array([0, DOCUMENTS]), np.ones(2), np.array([0.5]), SWEEPS)
    tally, room = np.zeros((WORDS, width), np.float32), 1000 * LANES
    mixtures = TokenMixtures(
        *(np.zeros((DOCUMENTS, LANES), kind) for kind in (np.int32, np.float32))
    )
    cells, amounts = np.zeros(room, np.uint32), np.zeros(room, np.float32)
    entries = shortlist.Entries(cells, amounts, np.zeros(9, np.int64), amounts.copy())
    given = np.zeros(48, np.int64), 0, Bundle.of(width), documents, schedule, tables, tally[:0]
    shortlist.learn(*given, mixtures, entries, tally, None, seed)
    totals = mixtures.last(DOCUMENTS, width)
    return totals, tally, tables, entries


@pytest.mark.parametrize("topics", [1, 5, 16, 37, 200, 300])
def test_a_step_matches_the_reference_on_average(topics):
    rng = np.random.default_rng(topics)
    documents, alpha = random_documents(rng, DOCUMENTS), rng.uniform(0.05, 0.5, topics)
    counts = rng.gamma(0.3, 3, (WORDS, topics))
    sizes = counts.sum(axis=0) + 1
    prior = BETA * sizes / sizes.mean()
    likes = (counts + prior) / (sizes + prior * WORDS)
    expected, expected_tally = np.zeros((DOCUMENTS, topics)), np.zeros_like(counts)
    for d in range(DOCUMENTS):
        its = slice(*documents.indptr[d : d + 2])
        rows, uses = documents.rows[its], documents.counts[its]
        look = slow_shares(likes[rows], uses, alpha, 1).sum(axis=0)
        listed = np.argsort(-look)[:LANES]
        shares = slow_shares(likes[rows][:, listed], uses, alpha[listed], SWEEPS, look[listed])
        expected[d, listed] = shares.sum(axis=0)
        expected_tally[np.ix_(rows, listed)] += shares

    steps = [one_step(documents, counts, alpha, 1000 * seed) for seed in range(200)]
    totals, tally, tables, _ = steps[0]
    assert totals == pytest.approx(widened(expected), abs=2e-3)
    assert tables.own == pytest.approx(widened(counts) + tally / 2, abs=1e-4)
    assert tables.own_totals[0] == pytest.approx(tables.own.sum(axis=0), rel=1e-4)
    assert tally[tally > 0].min() >= np.float32(GRAIN)
    mean = np.mean([tally for _, tally, *_ in steps], axis=0)
    assert mean == pytest.approx(widened(expected_tally), abs=0.04)


def test_topics_that_tie_fill_the_shortlist():
    documents = random_documents(np.random.default_rng(0), DOCUMENTS)
    totals, *_ = one_step(documents, np.ones((WORDS, 40)), np.full(40, 0.1), 0)
    used = np.diff(documents.indptr) > 0
    assert set(np.count_nonzero(totals[used], axis=1)) == {LANES}
    assert totals.sum() == pytest.approx(documents.counts.sum(), rel=1e-4)


@pytest.mark.parametrize("processor", ["generic", "x86-64-v3"])
def test_it_also_matches_as_compiled_for_plainer_processors(processor, tmp_path):
    if processor != "generic" and not get_host_cpu_features().get("avx2"):
        pytest.skip("this processor cannot run that code")
    target = {
        "NUMBA_CPU_NAME": processor,
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    check = f"from {__name__} import *; test_a_step_matches_the_reference_on_average(37)"
    subprocess.run([sys.executable, "-c", check], env=os.environ | target, check=True, cwd=ROOT)


def test_a_task_leaves_the_next_ones_entries_alone():
    """Even where every word fills all its room, a spare vector takes what padding words store."""
    rows = np.tile(np.arange(3, dtype=np.int32), DOCUMENTS)
    documents = Rows(np.arange(DOCUMENTS + 1) * 3, rows, np.full(len(rows), 8, np.float32))
    _, each = tasks_for.py_func(DOCUMENTS)
    tasks = range(DOCUMENTS // each)
    entries = one_step(documents, np.ones((WORDS, LANES)), np.ones(LANES), 0)[3]
    filled = 3 * each * LANES
    assert [entries.ends[task + 1] - entries.ends[task] for task in tasks[:-1]] == [
        filled + LANES
    ] * 4


def test_counts_that_are_no_numbers_still_give_real_columns():
    documents = random_documents(np.random.default_rng(0), DOCUMENTS)
    totals, *_ = one_step(documents, np.full((WORDS, 40), -np.nan), np.full(40, 0.1), 0)
    assert totals.shape == (DOCUMENTS, padded(40))
