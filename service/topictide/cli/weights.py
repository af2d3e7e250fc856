"""Documents' topic weights as CSV."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import BinaryIO

import numpy as np

from topictide.arrays import Array
from topictide.cli.target import LocalTarget, Target
from topictide.document import Document
from topictide.engine.messages import message_from
from topictide_client.v1 import topic_service_pb2 as pb

Weigh = Callable[[list[Document]], tuple[Array, Array]]

_DECIMALS = 6
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+")


def write_weights(
    target: Target, batches: Iterable[list[Document]], at: datetime | None, stream: BinaryIO
) -> int:
    """Write a header and a row a document. Return how many documents had no known word."""
    weigh = _local(target, at) if isinstance(target, LocalTarget) else _remote(target, at)
    unknown = 0
    for number, batch in enumerate(batches):
        topic_ids, weights = weigh(batch)
        if not number:
            stream.write(f"id,time{''.join(f',topic_{each}' for each in topic_ids)}\n".encode())
        unknown += int((~weights.any(axis=1)).sum())
        stream.writelines(
            f"{_cell(document.id or document.origin)},{_time(document.time)}".encode() + cells
            for document, cells in zip(batch, _decimals(weights), strict=True)
        )
    return unknown


def _local(target: LocalTarget, at: datetime | None) -> Weigh:
    def weigh(batch: list[Document]) -> tuple[Array, Array]:
        mixtures = target.reader.mixtures(batch, at.timestamp() if at else None)
        return mixtures.topic_ids, mixtures.weights

    return weigh


def _remote(target: Target, at: datetime | None) -> Weigh:
    """Every batch is answered by the version that listed the topics, so the columns hold."""
    request = pb.ListTopicsRequest(words=1, page_size=10_000)
    if at:
        request.slice.FromDatetime(at)
    listed = target.call("ListTopics", request)
    topic_ids = np.array([topic.topic_id for topic in listed.topics])

    def weigh(batch: list[Document]) -> tuple[Array, Array]:
        answer = target.infer(
            map(message_from, batch), min_weight=0, at=at, model_version=listed.model_version
        )
        weights = np.zeros((len(batch), len(topic_ids)), np.float32)
        for row, mixture in zip(weights, answer.results, strict=True):
            row[topic_ids.searchsorted(list(mixture.topic_ids))] = list(mixture.weights)
        return topic_ids, weights

    return weigh


def _decimals(weights: Array) -> list[bytes]:
    """Each row as ",0.123456,…" and a line end. Formatting cell by cell would outlast inference."""
    scaled = np.rint(weights.astype(np.float64) * 10**_DECIMALS).astype(np.int32)
    cells = np.empty((*scaled.shape, _DECIMALS + 3), np.uint8)
    cells[..., 0], cells[..., 2] = ord(","), ord(".")
    for place in (*range(_DECIMALS + 2, 2, -1), 1):
        scaled, digit = np.divmod(scaled, 10)
        cells[..., place] = digit + ord("0")
    return [row.tobytes() + b"\n" for row in cells]


def _cell(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula; an apostrophe makes it text."""
    if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text


def _time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")
