"""Measure topictide against its targets, and print Markdown. The exit code is 1 after a miss."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import learning, runs, serving, through_time
from benchmarks.figures import hardware, table

BENCHMARKS = {
    benchmark.__name__.replace("_", "-"): benchmark
    for benchmark in (
        learning.quality,
        learning.small,
        learning.speed,
        serving.kafka,
        serving.infer,
        through_time.next_day,
        through_time.hindsight,
        through_time.dtm,
        through_time.long_run,
        learning.big_slices,
    )
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(BENCHMARKS)}")
    parser.add_argument("--seeds", type=int, default=3, choices=range(1, 10), metavar="N")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"there is no {min(unknown)}; choose from {', '.join(BENCHMARKS)}")
    for name in ("acl-abstracts.jsonl.gz", "headlines.jsonl.gz"):
        if not Path(os.environ.get("TOPICTIDE_CORPORA", os.devnull), name).is_file():
            parser.error(f"set TOPICTIDE_CORPORA to the folder that holds {name}")

    print(f"{hardware()}. Seeds: {arguments.seeds}. Load at the start: {os.getloadavg()[0]:.1f}.")
    with tempfile.TemporaryDirectory() as folder:
        runs.apart(runs.warm_up, Path(folder))  # or the first benchmark might time the compiler
    missed = False
    for name in arguments.names or BENCHMARKS:
        began = time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            figures = list(BENCHMARKS[name](Path(folder), range(arguments.seeds)))
        print(f"\n## {name}\n\n{BENCHMARKS[name].__doc__}\n\n{table(figures)}", flush=True)
        print(f"({name} took {time.monotonic() - began:.0f} s)", file=sys.stderr)
        missed |= any(figure.missed for figure in figures)
    return missed


if __name__ == "__main__":
    sys.exit(main())
