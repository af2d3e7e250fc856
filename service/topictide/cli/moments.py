"""Times as they are typed on the command line, and as they are shown."""

import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from topictide.errors import InvalidInputError
from topictide.slicing import UNDATED

if TYPE_CHECKING:
    from google.protobuf.timestamp_pb2 import Timestamp


class Clock:
    """Reads and writes times in one zone."""

    def __init__(self, timezone: str) -> None:
        self._zone = ZoneInfo(timezone)

    def read(self, text: str | None) -> datetime | None:
        if text is None:
            return None
        whole = (text + "-01-01")[:10] if re.fullmatch(r"\d{4}(-\d\d)?", text) else text
        try:
            moment = datetime.fromisoformat(whole)
            return moment.replace(tzinfo=moment.tzinfo or self._zone).astimezone(UTC)
        except (ValueError, OverflowError):
            raise InvalidInputError(
                f"{text!r} is not a time. Write 2020, 2020-03, 2020-03-15 or 2020-03-15T09:30Z."
            ) from None

    def seconds(self, text: str | None) -> float | None:
        moment = self.read(text)
        return moment.timestamp() if moment else None

    def write(self, stamp: "Timestamp") -> str:
        if stamp.seconds == UNDATED:
            return "undated"
        local = stamp.ToDatetime(UTC).astimezone(self._zone)
        if not local.fold:  # else the clocks went back, and the offset tells the two hours apart
            local = local.replace(tzinfo=None)
        return local.isoformat(" ", "minutes").removesuffix(" 00:00")
