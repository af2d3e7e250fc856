"""The calendar: which slice of time a moment belongs to."""

import re
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

UNDATED = -62_135_596_800  # 0001-01-01: the start, and the end, of the slice of undated documents
# A margin within datetime's range, so that every slice has a start and an end in every zone.
EARLIEST, LATEST = -58_979_923_200, 250_246_627_200  # the years 101 and 9900

_SECONDS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800, "mo": 2_629_746, "y": 31_556_952}
_DAY = _SECONDS["d"]


def parse_width(width: str) -> tuple[int, str]:
    """Split a width such as "15m" into its count and its unit."""
    match = re.fullmatch(r"([1-9]\d{0,2})(m|h|d|w|mo|y)", width)
    if not match:
        raise ValueError("use a count and a unit, such as 15m, 1h, 1d, 1w, 1mo or 1y")
    count, unit = int(match[1]), match[2]
    if unit in ("m", "h") and _DAY % (count * _SECONDS[unit]):
        raise ValueError("minutes and hours must divide a day evenly")
    if count * _SECONDS[unit] > 100 * _SECONDS["y"]:
        raise ValueError("a slice is at most 100y wide")
    return count, unit


class Calendar:
    """Slices of one width in one zone. A slice is named by its start, in Unix seconds.

    Days and longer slices start at local midnight (weeks on Monday), so a day may last 23 or 25
    hours. Shorter slices count elapsed time from midnight, so a repeated hour is two slices.
    """

    def __init__(self, width: str, timezone: str = "UTC") -> None:
        self.width = width
        self._count, self._unit = parse_width(width)
        self._zone = ZoneInfo(timezone)
        self.seconds = self._count * _SECONDS[self._unit]  # of a typical slice

    def bounds(self, moment: float) -> tuple[int, int]:
        """The start and the end of the slice that holds `moment`."""
        if moment < EARLIEST - 100 * _SECONDS["y"] + 2 * _DAY:
            return UNDATED, UNDATED
        day = datetime.fromtimestamp(min(moment, LATEST - 1) // 1, self._zone).date()
        first, following = self._days_around(day)
        if moment >= self._midnight(following):  # clocks went back across midnight
            first, following = self._days_around(following)
        start, end = self._midnight(first), self._midnight(following)
        if self._unit in ("m", "h"):
            start += int((moment - start) // self.seconds) * self.seconds
            end = min(end, start + self.seconds)
        return start, end

    def _days_around(self, day: date) -> tuple[date, date]:
        if self._unit in ("mo", "y"):
            months = self._count * (12 if self._unit == "y" else 1)
            first = (day.year * 12 + day.month - 1) // months * months
            return _month_start(first), _month_start(first + months)
        days = max(1, self.seconds // _DAY)
        start = day - timedelta((day.toordinal() - 1) % days)  # day 1 was a Monday
        return start, start + timedelta(days)

    def _midnight(self, day: date) -> int:
        return int(datetime(day.year, day.month, day.day, tzinfo=self._zone).timestamp())


def _month_start(months: int) -> date:
    return date(min(max(months // 12, 2), 9999), months % 12 + 1, 1)
