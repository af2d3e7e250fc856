"""Topics through time: their quality, and what a long history costs."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

import numpy as np

from benchmarks import live, peers, runs, scoring
from benchmarks.figures import Figure, ratios
from benchmarks.splits import Split, corpus, headlines, seconds_of, write_records
from topictide.document import Document
from topictide_client import Client

_SCORED_FROM = datetime(2019, 10, 1, tzinfo=UTC).timestamp()
_SLICES = 5000


def next_day(folder: Path, seeds: range) -> Iterator[Figure]:
    """Two years of headlines, 30 topics: the live model predicts each day from October 2019 on."""
    values = [_next_day(headlines(), runs.new_state(folder), seed) for seed in seeds]
    yield Figure("Perplexity of the next day", values, ("<", 1100))


def _next_day(split: Split, state: Path, seed: int) -> float:
    documents = [
        Document(id=each["id"], time=seconds_of(each), tokens=each["tokens"])
        for each in split.tokenised()
    ]
    days = {day: list(its) for day, its in groupby(documents, lambda d: d.time // live.DAY)}
    test_days = split.test_times // live.DAY
    scored = np.flatnonzero(split.test_times >= _SCORED_FROM)
    totals = []
    with live.open_engine(state, seed) as engine:
        for day in sorted({*days, *test_days}):
            if len(today := scored[test_days[scored] == day]):  # before any of the day is learned
                model = engine.reader.export()
                topics = scoring.over_words_of(split, model["topic_word"], model["vocabulary"])
                totals.append(scoring.log_likelihoods(split, topics, today))
            if day in days:
                live.stream(engine, days[day])
    return scoring.perplexity(split, np.sum(totals, axis=0), scored)


def _fit_by(width: str, folder: Path, seeds: range) -> tuple[list[runs.Fit], list[scoring.Score]]:
    path = write_records(folder / "tokens.jsonl", headlines().tokenised())
    fits = [runs.fit(path, "--topics=30", f"--slice={width}", f"--seed={seed}") for seed in seeds]
    return fits, [scoring.score(headlines(), runs.export(f.state, "--all-slices")) for f in fits]


def hindsight(folder: Path, seeds: range) -> Iterator[Figure]:
    """Two years of headlines, 30 topics: each test document under its own slice's topics."""
    split = headlines()
    scores = _fit_by("1mo", folder, seeds)[1]
    monthly = [each.perplexity for each in scores]
    static = [scoring.score(split, peers.tomotopy_lda(split, 30, 500, s)).perplexity for s in seeds]
    yield Figure("Perplexity, monthly", monthly)
    yield Figure("tomotopy's static LDA, 500 sweeps", static)
    yield Figure("Monthly / static", ratios(monthly, static), ("≤", 0.92))
    yield Figure(
        "Most topics alive in a month, any seed", [max(s.topics for s in scores)], ("≤", 30)
    )
    for name, width in {"weekly": "1w", "daily": "1d"}.items():
        finer = [each.perplexity for each in _fit_by(width, folder, seeds)[1]]
        yield Figure(f"Perplexity, {name}", finer)
        gaps = [100 * abs(ratio - 1) for ratio in ratios(finer, monthly)]
        yield Figure("… its distance from monthly, %", gaps, ("≤", 5))


def dtm(folder: Path, seeds: range) -> Iterator[Figure]:
    """Two years of headlines by month, 30 topics, beside topica's dynamic topic model."""
    fits, scores = _fit_by("1mo", folder, seeds)
    models, seconds = zip(*(peers.topica_dtm(headlines(), 30, seed) for seed in seeds), strict=True)
    ours = [each.perplexity for each in scores]
    theirs = [scoring.score(headlines(), model).perplexity for model in models]
    yield Figure("Perplexity", ours)
    yield Figure("topica's DTM, five iterations", theirs)
    yield Figure("Ours / the DTM's", ratios(ours, theirs), ("<", 1))
    yield Figure("The DTM's learning, s", seconds)
    yield Figure("Our learning, s", [fit.learning for fit in fits])
    yield Figure("Our file to committed model, s", [fit.seconds for fit in fits])
    yield Figure("… times as fast", ratios(seconds, (fit.seconds for fit in fits)), ("≥", 50))


def long_run(folder: Path, seeds: range) -> Iterator[Figure]:
    """5,000 daily slices of 50 random headlines, streamed with the defaults and 30 topics."""
    texts = [record["text"] for record in corpus("headlines")]
    rounds = []
    for seed in seeds:
        state = runs.new_state(folder)
        costs = runs.apart(live.slice_costs, state, seed, texts, [50, _SLICES])
        rounds.append((*costs, *_timelines(state)))
    early, early_memory, late, late_memory, first, later = zip(*rounds, strict=True)
    yield Figure("A slice, from text to commit, over the 400 from slice 50, ms", early)
    yield Figure("Over the 400 from slice 5,000, ms", late)
    yield Figure("Time, slice 5,000 / slice 50", ratios(late, early), ("≤", 1.2))
    yield Figure("Resident memory after the first 400, MB", early_memory)
    yield Figure("After the last 400, MB", late_memory)
    yield Figure("Memory, slice 5,000 / slice 50", ratios(late_memory, early_memory), ("≤", 1.2))
    yield Figure("A timeline of 5,000 slices over gRPC, the first call, ms", first, ("<", 100))
    yield Figure("The next topic's, ms", later, ("<", 100))


def _timelines(state: Path) -> Iterator[float]:
    with runs.serving(state) as (address, _), Client(address) as client:
        for topic_id in sorted(topic.topic_id for topic in client.topics())[:2]:
            began = time.perf_counter()
            points = client.timeline(topic_id)
            yield 1000 * (time.perf_counter() - began)
            if len(points) < _SLICES:
                raise RuntimeError(f"The timeline has only {len(points):,} slices")
