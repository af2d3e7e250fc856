"""Quality against time, beside every peer."""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from subprocess import CalledProcessError
from typing import NamedTuple

from benchmarks import rivals, runs
from benchmarks.figures import Figure, markdown, rounded
from benchmarks.judge import judge, judge_state
from benchmarks.plot import draw
from benchmarks.splits import Split, abstracts, write_records

_TOPICS, _PASSES, _SWEEPS = 100, (1, 2, 3, 5, 10, 20, 40), (50, 100, 200, 400)
_PLOT = Path(__file__).parents[1] / "docs" / "images" / "race.svg"
# Of each peer's settings, the one with the lowest perplexity counts.
_PEERS = {
    "Vowpal Wabbit": (
        rivals.vowpal_wabbit,
        "1 pass",
        [{"minibatch": 256}, {"minibatch": 256, "lda_rho": 0.1, "lda_alpha": 0.02}],
    ),
    "BigARTM": (rivals.big_artm, "1 pass", [{"prior": 0}, {"prior": 0.05}]),
    "gensim": (rivals.gensim, "1 pass", [{"chunksize": 2000}, {"chunksize": 1000, "eta": 0.1}]),
    "topica": (
        rivals.topica,
        "1 pass",
        [{"batch_size": 512, "kappa": 0.51, "inner_iters": 20}, {"batch_size": 1024, "beta": 0.1}],
    ),
    "scikit-learn": (
        rivals.scikit_learn,
        "1 pass",
        [{"batch_size": 512}, {"batch_size": 1024, "learning_offset": 1, "learning_decay": 0.51}],
    ),
    "MALLET": (rivals.mallet, "50 sweeps", [{"alpha": 5}, {"alpha": 5, "beta": 0.05}]),
}
_TOMOTOPY = [{"eta": 0.01}, {"eta": 0.05}]


class Point(NamedTuple):
    work: str
    seconds: float
    perplexity: float
    npmi: float
    settings: str = ""


def race(folder: Path, seeds: range) -> Iterator[Figure | str]:
    """Learning alone on the tokenised abstracts, 100 topics. Peers run for the first seed only."""
    split = abstracts()
    ours = _ours(split, folder, seeds)
    lines = {"topictide": [_median(points) for points in zip(*ours, strict=True)]}
    others = {}
    for name, (learn, work, choices) in _PEERS.items():
        try:
            tried = [_point(split, work, learn(split, _TOPICS, 0, folder, **c), c) for c in choices]
        except (ImportError, OSError, RuntimeError, CalledProcessError) as error:
            print(f"{name} could not be run: {error}", file=sys.stderr)
            continue
        best, *others[name] = sorted(tried, key=lambda point: point.perplexity)
        lines[name] = [best]
    lines["tomotopy"], others["tomotopy"] = _tomotopy(split)
    yield _table(lines, others)

    yield Figure("Peers that could not be run", [len(_PEERS.keys() - lines.keys())], ("≤", 0))
    wabbit, first = lines["Vowpal Wabbit"][0], [points[0] for points in ours]
    speeds = [wabbit.seconds / point.seconds for point in first]
    yield Figure("One pass: times as fast as Vowpal Wabbit", speeds, ("≥", 16), 30)
    yield Figure("… its perplexity", [point.perplexity for point in first], ("≤", 1260), 1200)
    for theirs, target, aim in zip(
        lines["tomotopy"][1::2], (("≥", 8), None), (None, 20), strict=True
    ):
        name = f"Both scores of tomotopy's {theirs.work}: times as soon (0 if never)"
        yield Figure(name, [_lead(points, theirs) for points in ours], target, aim)

    # A shrunken run must not replace the manual's plot.
    path = _PLOT if runs.scaled(1000) == 1000 else _PLOT.parents[2] / ".cache" / _PLOT.name
    draw({name: [point[1:4] for point in points] for name, points in lines.items()}, path)
    yield f"![Perplexity and coherence against time]({path.parent.name}/{path.name})"


def _ours(split: Split, folder: Path, seeds: range) -> list[list[Point]]:
    """For each seed, a point for each number of passes."""
    path, found = write_records(folder / "tokens.jsonl", split.tokenised()), []
    for seed in seeds:
        flags = [(f"--topics={_TOPICS}", f"--passes={n}", f"--seed={seed}") for n in _PASSES]
        found.append(
            [
                Point(f"{n} pass{'es' * (n > 1)}", fit.learning, *judge_state(split, fit.state)[:2])
                for n, fit in zip(_PASSES, runs.fits(path, flags), strict=True)
            ]
        )
    return found


def _tomotopy(split: Split) -> tuple[list[Point], list[Point]]:
    """The setting that leads at the first stop runs on to the others."""

    def points(choice: dict[str, float]) -> Iterator[Point]:
        stops = zip(_SWEEPS, rivals.tomotopy(split, _TOPICS, 0, _SWEEPS, **choice), strict=True)
        return (_point(split, f"{sweeps} sweeps", run, choice) for sweeps, run in stops)

    started = [(next(rest), rest) for rest in map(points, _TOMOTOPY)]
    (best, rest), *others = sorted(started, key=lambda each: each[0].perplexity)
    return [best, *rest], [first for first, _ in others]


def _point(split: Split, work: str, run: rivals.Run, settings: dict[str, float]) -> Point:
    written = " ".join(f"{name}={value}" for name, value in settings.items())
    return Point(work, run.seconds, *judge(split, run.model)[:2], f"`{written}`")


def _median(points: tuple[Point, ...]) -> Point:
    return Point(points[0].work, *map(median, zip(*(point[1:4] for point in points), strict=True)))


def _lead(ours: list[Point], theirs: Point) -> float:
    as_good = (p for p in ours if p.perplexity <= theirs.perplexity and p.npmi >= theirs.npmi)
    return max((theirs.seconds / point.seconds for point in as_good), default=0)


def _table(lines: dict[str, list[Point]], others: dict[str, list[Point]]) -> str:
    rows = []
    for name, points in lines.items():
        tried = "; ".join(
            f"{each.settings}: {each.perplexity:,.0f} in {rounded(each.seconds)} s"
            for each in others.get(name, ())
        )
        for point in points:
            system, settings, also = (
                (name, point.settings, tried) if point is points[0] else [""] * 3
            )
            scores = f"{point.perplexity:,.0f}", f"{point.npmi:.3f}"
            rows.append((system, point.work, rounded(point.seconds), *scores, settings, also))
    headers = ["System", "Work", ">Seconds", ">Perplexity", ">NPMI", "Best settings", "Also tried"]
    return markdown(headers, rows)
