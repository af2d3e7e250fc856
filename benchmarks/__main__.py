"""Measure topictide against its targets, and print Markdown. The exit code is 1 after a miss."""

import argparse
import gzip
import inspect
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path

from benchmarks import (
    commands,
    dashboard,
    grid,
    kernel,
    learning,
    methods,
    race,
    runs,
    selection,
    serving,
    shaping,
    space,
    through_time,
    waiting,
)
from benchmarks import replicas as _replicas
from benchmarks.figures import Figure, hardware, table

_CORPORA = ("acl-abstracts", "headlines", "reuters-1987", "parallel")


def replicas(folder: Path, seeds: range) -> Iterator[Figure]:
    """Two replicas through 100 swaps and a killed learner, and what each part costs. One run."""
    yield from _replicas.measure(*map(runs.scaled, (100, 1_000_000, 200_000)))


GROUPS = {
    "pace": [
        race.race,
        grid.grid,
        kernel.kernel,
        learning.speed,
        serving.kafka,
        serving.infer,
        waiting.latency,
        waiting.stalls,
        waiting.stalls_dated,
        commands.commands,
        commands.start_up,
    ],
    "learning": [
        learning.quality,
        learning.small,
        through_time.next_day,
        through_time.hindsight,
        through_time.dtm,
        through_time.long_run,
        learning.big_slices,
    ],
    "features": [
        methods.classics,
        selection.select_planted,
        selection.select_speed,
        shaping.regularizers,
        shaping.categories,
        shaping.languages,
        shaping.background,
        space.nearest,
        dashboard.dashboard,
        replicas,
    ],
}
NAMES = {
    benchmark.__name__.replace("_", "-"): [benchmark]
    for group in GROUPS.values()
    for benchmark in group
} | GROUPS


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(NAMES)}")
    parser.add_argument("--seeds", type=int, default=3, choices=range(1, 10), metavar="N")
    parser.add_argument(
        "--scale", type=float, default=1, help="use this share of the input, to try a benchmark"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"there is no {min(unknown)}; choose from {', '.join(NAMES)}")
    if not 0 < arguments.scale <= 1:
        parser.error("--scale must be above 0, and at most 1")
    paths = [Path(os.environ.get("TOPICTIDE_CORPORA", ""), f"{n}.jsonl.gz") for n in _CORPORA]
    if missing := [path.name for path in paths if not path.is_file()]:
        parser.error(f"set TOPICTIDE_CORPORA to the folder that holds {missing[0]}")

    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each start would compile every module
    print(f"{hardware()}. Seeds: {arguments.seeds}. Load at the start: {os.getloadavg()[0]:.1f}.")
    with tempfile.TemporaryDirectory() as folder:
        if arguments.scale < 1:
            print(f"Scale: {arguments.scale}. The targets are for the whole input.")
            _shrink(paths, arguments.scale, Path(folder))
        runs.apart(runs.warm_up, Path(folder))  # or the first benchmark might time the compiler
        chosen = [each for name in arguments.names or GROUPS for each in NAMES[name]]
        passed = [_run(each, range(arguments.seeds)) for each in chosen]
    return not all(passed)


def _shrink(paths: list[Path], scale: float, folder: Path) -> None:
    for path in paths:
        with gzip.open(path) as lines, gzip.open(folder / path.name, "wb", 1) as kept:
            kept.writelines(line for n, line in enumerate(lines) if n * scale % 1 < scale)
    os.environ.update({"TOPICTIDE_CORPORA": str(folder), runs.SCALE: str(scale)})


def _run(benchmark: Callable[[Path, range], Iterator[Figure | str]], seeds: range) -> bool:
    """Print a benchmark's figures and Markdown, and say whether it met its targets."""
    name, began, found = benchmark.__name__.replace("_", "-"), time.monotonic(), []
    try:
        with tempfile.TemporaryDirectory() as folder:
            found.extend(benchmark(Path(folder), seeds))
    except Exception:  # the others are still worth their minutes
        traceback.print_exc()
        found.append(Figure("It ran to its end", [0], ("≥", 1)))
    print(f"\n## {name}\n\n{inspect.getdoc(benchmark)}")
    for kind, group in groupby(found, type):
        items = list(group)
        print("\n" + (table(items) if kind is Figure else "\n\n".join(items)), flush=True)
    print(f"({name} took {time.monotonic() - began:.0f} s)", file=sys.stderr)
    return not any(each.missed for each in found if isinstance(each, Figure))


if __name__ == "__main__":
    sys.exit(main())
