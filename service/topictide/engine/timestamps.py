"""Unix seconds in and out of messages."""

import math
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from topictide.errors import InvalidInputError
from topictide.slicing import LATEST, UNDATED


def stamp(seconds: float | None) -> Timestamp | None:
    if seconds is None:
        return None
    return Timestamp(seconds=math.floor(seconds), nanos=int(seconds % 1 * 1e6) * 1000)


def moment_in(request: Any, field: str) -> int | None:
    """A request's timestamp, if it is set."""
    if not request.HasField(field):
        return None
    seconds: int = getattr(request, field).seconds
    if not UNDATED <= seconds < LATEST:
        raise InvalidInputError(f"`{field}` is outside the years 1 to 9899. Check its unit.")
    return seconds
