"""The engine as `serve` drives it, but stepped by hand, since days must pass in milliseconds."""

import random
import time
from datetime import UTC, datetime
from pathlib import Path

import psutil

from topictide.document import Document
from topictide.engine.batch import make_batch
from topictide.engine.engine import Engine
from topictide.settings import Settings

DAY = 86_400
_START = datetime(2000, 1, 1, tzinfo=UTC).timestamp()
_DOCUMENTS_A_DAY = 50
_WINDOW = 24  # slices on each side of one whose cost is wanted; a few rounds' worth


def open_engine(state: Path, seed: int) -> Engine:
    return Engine(Settings(state=state, topics=30, slice="1d", seed=seed))


def stream(engine: Engine, documents: list[Document], commit: bool = False) -> None:
    """Learn documents as a stream's next batch, and publish the model."""
    with engine.writer() as writer:
        writer.intake.take(make_batch(documents, writer.intake.tokenizer))
        writer.publish(commit)


def slice_costs(state: Path, seed: int, texts: list[str], places: list[int]) -> list[float]:
    """Milliseconds a slice and resident MB around each place, where every slice is committed."""
    pick, costs, done = random.Random(seed), [], 0

    def days(first: int, end: int) -> list[Document]:
        return [
            Document(text, id=f"{day}/{number}", time=_START + day * DAY)
            for day in range(first, end)
            for number, text in enumerate(pick.sample(texts, _DOCUMENTS_A_DAY))
        ]

    with open_engine(state, seed) as engine:
        for place in places:
            for first in range(done, place - _WINDOW, _WINDOW):
                stream(engine, days(first, min(first + _WINDOW, place - _WINDOW)))
            done = place + _WINDOW
            window = [days(day, day + 1) for day in range(place - _WINDOW, done)]
            stream(engine, window.pop(0), commit=True)  # it pays for the uncommitted ones before
            began = time.perf_counter()
            for documents in window:
                stream(engine, documents, commit=True)
            costs.append(1000 * (time.perf_counter() - began) / len(window))
            costs.append(psutil.Process().memory_info().rss / 1e6)
    return costs
