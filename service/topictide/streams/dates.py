"""Dates as people and programs write them, to Unix seconds."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Literal
from zoneinfo import ZoneInfo

from topictide.engine.messages import RecordError, checked_time

Order = Literal["dmy", "mdy"]

_LONGEST = 100  # characters
_LATEST_EPOCH = 2e10  # the year 2603; a larger number counts a finer unit than seconds
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_DIGITS_OF_DATE = re.compile(r"[12]\d{3}|(?:1[6-9]|20)\d\d(?:\d{2}|\d{4}|\d{8}|\d{10})")
_SPREADSHEET_DAYS = re.compile(r"[2-5]\d{4}(?:\.\d+)?")
_DAY_AND_MONTH = re.compile(
    r"(?<![\d:./-])(\d\d?)(?:[/.-] ?| )(\d\d?)(?:[/.-] ?| )(\d{4}|\d\d)(?![\d:])"
)
# dateutil reads "GMT+1" as POSIX does, with the sign reversed, and cannot read a zone's long name.
_ZONE_DECORATION = re.compile(r"(?:GMT|UTC)(?=[+-]\d)|(?<=[\dZ]) ?[(\[][A-Za-z_/ ]+[)\]]$")
_ZONE_HOURS = {
    **{"UT": 0, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8},
    **{"PDT": -7, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9},
}


class DateReader:
    def __init__(self, timezone: str, order: Order | None) -> None:
        self._zone = ZoneInfo(timezone)
        self._order = order
        self._remembered = lru_cache(4096)(self._from_words)  # it is slow, and dates repeat

    def seconds(self, value: object) -> float | None:
        """The moment that a field's value names, or None if it is empty."""
        if isinstance(value, str):
            return self._from_text(value.strip())
        if type(value) is int or type(value) is float:
            return self._from_number(value)
        if value is None:
            return None
        raise RecordError("wrong_type", "The time must be a string or a number.")

    def _from_text(self, text: str) -> float | None:
        if not text:
            return None
        if len(text) > _LONGEST:
            raise _unreadable()
        if text[4:5] != "-" and _NUMBER.fullmatch(text):
            if _SPREADSHEET_DAYS.fullmatch(text):
                raise RecordError(
                    "bad_date", "The time is a spreadsheet's day number. Format it as a date."
                )
            return self._from_number(float(text))
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = self._remembered(text)
        return self._from_datetime(moment)

    def _from_number(self, number: float) -> float:
        if 0 < number < 1e14 and number % 1 == 0 and _DIGITS_OF_DATE.fullmatch(f"{number:.0f}"):
            digits = f"{number:.0f}"
            digits += "00000101000000"[len(digits) :]
            with suppress(ValueError):
                return self._from_datetime(datetime.fromisoformat(f"{digits[:8]}T{digits[8:]}"))
        for per_second in (1, 10**3, 10**6, 10**9):
            if abs(number) < _LATEST_EPOCH * per_second:
                return number / per_second
        raise _unreadable()

    def _from_datetime(self, moment: datetime) -> float:
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=self._zone)
        return checked_time(moment.timestamp())

    def _from_words(self, text: str) -> datetime:
        from dateutil.parser import parse  # most input never needs it

        if numeric := _DAY_AND_MONTH.search(text):
            shown = order_shown_by(text)
            if shown is None:
                raise _unreadable()
            order = self._order or shown
            if order == "either" and int(numeric[1]) != int(numeric[2]):
                raise RecordError(
                    "ambiguous_date",
                    f"In {numeric[0]}, the day or the month could come first. "
                    "Give --date-order dmy or --date-order mdy.",
                )
            month, day = numeric.group(2, 1) if order == "dmy" else numeric.group(1, 2)
            if int(month) > 12:  # dateutil would swap them
                raise RecordError("bad_date", f"{numeric[0]} is no date in the order {order}.")
            text = text.replace(numeric[0], f"{month}/{day}/{numeric[3]}")
        try:
            # A date with no year takes the default's, which is out of range.
            moment = parse(_ZONE_DECORATION.sub("", text), default=datetime(4, 1, 1), tzinfos=_zone)
            moment.utcoffset()  # raises if it is a day or more
        except (ValueError, ArithmeticError):
            raise _unreadable() from None
        if moment.year == 4:
            raise _unreadable()
        return moment


def order_shown_by(value: object) -> Order | Literal["either"] | None:
    """The orders in which a date such as 13/01/2024 can be read; None for any other value."""
    numeric = _DAY_AND_MONTH.search(value[:_LONGEST]) if isinstance(value, str) else None
    if not numeric:
        return None
    first, second = int(numeric[1]), int(numeric[2])
    if not (1 <= min(first, second) <= 12 and max(first, second) <= 31):
        return None
    return "dmy" if first > 12 else "mdy" if second > 12 else "either"


def _zone(name: str | None, offset: int | None) -> int | None:
    if offset is not None or name is None:
        return offset
    if name not in _ZONE_HOURS:
        raise RecordError("bad_date", "The time zone is unknown. Give an offset, such as +05:30.")
    return _ZONE_HOURS[name] * 3600


def _unreadable() -> RecordError:
    return RecordError(
        "bad_date", "The time is not a date with a year. Write it as 2021-03-05T14:30:00Z."
    )
