"""What the writer has done so far. It commits with the model."""

import math
from typing import Any

import msgspec

from topictide.slicing import UNDATED

_KEPT_NOTICES = 20


class Progress(msgspec.Struct):
    positions: dict[str, Any] = {}
    documents: int = 0
    rejected: dict[str, int] = {}  # by reason
    skipped: int = 0
    late: int = 0
    lost_offsets: int = 0
    slices: int = 0
    learning_seconds: float = 0.0
    notices: list[str] = []

    # Fading sums over documents as they arrive.
    log_likelihood: float = 0.0
    predicted_tokens: float = 0.0
    unknown_tokens: float = 0.0
    sampled_tokens: float = 0.0

    watermark: float | None = None
    latest_times: list[float] = []
    quiet_since: tuple[float, float] | None = None  # the clock and event time at the last arrival

    kept_whole_until: int = UNDATED  # slices up to this one came from `fit`
    coarse_spans: list[list[tuple[int, int]]] = []

    def notice(self, *notices: str) -> None:
        self.notices = [*self.notices, *notices][-_KEPT_NOTICES:]

    @property
    def perplexity(self) -> float | None:
        return (
            math.exp(-self.log_likelihood / self.predicted_tokens)
            if self.predicted_tokens
            else None
        )

    def encoded(self) -> bytes:
        return msgspec.json.encode(self)


def decode_progress(encoded: bytes) -> Progress:
    return msgspec.json.decode(encoded, type=Progress)


def moved(positions: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return {name: at for name, at in (positions | changes).items() if at is not None}
