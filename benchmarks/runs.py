"""topictide in processes of its own. This module imports little, as those processes load it."""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import psutil

Result = TypeVar("Result")
COMMAND = [sys.executable, "-m", "topictide"]
SCALE = "BENCHMARK_SCALE"
_PATIENCE = 600  # seconds


class Fit(NamedTuple):
    state: Path
    start_up: float  # seconds for imports and loading kernels, which the others leave out
    seconds: float  # from the file to a committed model
    learning: float
    documents: int


def scaled(size: int) -> int:
    """A size of made-up input, shrunk as `--scale` shrinks the corpora."""
    return round(size * float(os.environ.get(SCALE, 1)))


def apart(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function in a new process, so that nothing measured before it can weigh on it."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def new_state(folder: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=folder), "state")


def fit(path: Path, *flags: str) -> Fit:
    return fits(path, [flags])[0]


def fits(path: Path, choices: Sequence[Sequence[str]]) -> list[Fit]:
    """A fit with each choice of flags, one after another in one new process."""
    return apart(_fits, path, choices)


def _fits(path: Path, choices: Sequence[Sequence[str]]) -> list[Fit]:
    began = time.perf_counter()
    warm_up(path.parent)
    start_up, done = time.perf_counter() - began, []
    for flags in choices:
        state, began = new_state(path.parent), time.perf_counter()
        _command("fit", str(path), f"--state={state}", *flags)
        seconds = time.perf_counter() - began
        status = json.loads(_command("status", f"--state={state}", "--json"))
        done.append(Fit(state, start_up, seconds, status["learning_seconds"], status["documents"]))
    return done


def warm_up(folder: Path) -> None:
    """Load the modules and kernels, by fitting a toy."""
    from tools.main_job import write_news

    state = new_state(folder)
    write_news(toy := state.with_name("toy.jsonl"))
    _command("fit", str(toy), f"--state={state}", "--topics=6", "--slice=1d", "--passes=1")
    _command("mixture", "goal", f"--state={state}")  # a longer fit also infers, to watch itself


def _command(*arguments: str) -> str:
    from topictide.cli.main import run

    with tempfile.TemporaryFile("w+") as output, contextlib.redirect_stdout(output):
        if run(list(arguments)):
            raise RuntimeError(f"topictide {arguments[0]} failed")
        output.seek(0)
        return output.read()


def export(state: Path, *flags: str) -> dict[str, Any]:
    import numpy as np

    path = state.with_name("model.npz")
    seconds_of("export", str(path), f"--state={state}", *flags)
    with np.load(path) as arrays:
        model = dict(arrays)
    path.unlink()
    return model


@contextlib.contextmanager
def serving(state: Path, *flags: str) -> Iterator[tuple[str, int]]:
    """Run `topictide serve`, and give its gRPC address and process id once it is ready."""
    command = [*COMMAND, "serve", f"--state={state}", "--log-level=error", *flags]
    command += ["--grpc=127.0.0.1:0", "--http=127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        try:
            found = (re.search(r"gRPC +(\S+)", line) for line in service.stdout or [])
            if not (banner := next(filter(None, found), None)):
                raise RuntimeError("topictide serve did not start")
            yield banner[1], service.pid
        finally:
            service.terminate()
            service.communicate()


def watch(pid: int, is_done: Callable[[], bool]) -> float:
    """Wait for something, and return the peak resident MB of a process and all its children."""
    process, peak = psutil.Process(pid), 0
    family = [process]
    for tick in range(_PATIENCE * 50):
        if is_done():
            return peak / 1e6
        with contextlib.suppress(psutil.NoSuchProcess):
            if tick % 10 == 0:  # finding children costs far more than reading their sizes
                family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(0.02)
    raise TimeoutError("topictide did not finish")


def seconds_of(*arguments: str, **variables: str) -> float:
    """A command's seconds, start-up included, with these variables in its environment."""
    began = time.perf_counter()
    done = subprocess.run([*COMMAND, *arguments], capture_output=True, env=os.environ | variables)
    if done.returncode:
        raise RuntimeError(f"topictide {' '.join(arguments)}: {done.stderr.decode()}")
    return time.perf_counter() - began


def whole_command(*arguments: str) -> tuple[float, float]:
    """A command's seconds, start-up included, and its peak resident MB."""
    began = time.perf_counter()
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL) as process:
        peak = watch(process.pid, lambda: process.poll() is not None)
    if process.returncode:
        raise RuntimeError(f"topictide {arguments[0]} failed")
    return time.perf_counter() - began, peak
