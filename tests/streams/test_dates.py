from datetime import UTC, datetime

import pytest

from topictide.engine.messages import RecordError
from topictide.streams.dates import DateReader

READINGS = {
    "2021-03-05T14:30": [
        *("2021-03-05T14:30:00Z", "2021-03-05t14:30:00z", " 2021-03-05 14:30 ", "20210305143000"),
        *("2021-03-05T15:30:00.000+01:00", "2021-03-05 14:30:00 UTC", "March 5, 2021 2:30 PM"),
        *("Fri, 05 Mar 2021 09:30:00 -0500 (EST)", "Fri, 5 Mar 2021 09:30:00 EST"),
        "Fri Mar 05 2021 15:30:00 GMT+0100 (Central European Standard Time)",
        *("Fri Mar 05 14:30:00 +0000 2021", "2021-03-05T15:30+01:00[Europe/Paris]"),
        *(1614954600, 1614954600.0, "1614954600", 1614954600000, 1614954600 * 10**6),
        *(1614954600 * 10**9, "1614954600000"),
    ],
    "2021-03-05": ["5 March 2021", "March 5th, 2021", "2021/03/05", "20210305", 20210305],
    "2021-03-13": ["13/03/2021", "3/13/2021", "13.3.2021", "13-Mar-21", "03/13/21 00:00"],
    "2021-03-03": ["03/03/2021"],
    "2021-03-01": ["2021-03", "March 2021", "03/2021", 202103],
    "1790-01-01": ["1790", 1790, 1790.0, "1790-01-01", -5680195200],
    "1970-01-01": [0],
}


@pytest.mark.parametrize(
    ("value", "expected"), [(value, iso) for iso, values in READINGS.items() for value in values]
)
def test_dates_as_people_write_them(value, expected):
    seconds = datetime.fromisoformat(expected).replace(tzinfo=UTC).timestamp()
    assert DateReader("UTC", None).seconds(value) == seconds


def test_only_dates_without_a_zone_are_local():
    berlin = DateReader("Europe/Berlin", None).seconds
    assert berlin("1 July 2021 02:00") == berlin("2021-07-01T00:00Z") == berlin(1625097600)


def test_the_order_of_day_and_month_is_never_guessed():
    day_first, month_first = DateReader("UTC", "dmy").seconds, DateReader("UTC", "mdy").seconds
    assert day_first("01/02/2024") == month_first("02/01/2024") == day_first("2024/02/01")
    with pytest.raises(RecordError, match="no date in the order dmy"):
        day_first("01/13/2024")
    for text in ("01/02/2024", "Thu 1.2.24 10:30", "10:30 01-02-2024", "01/02/2024T10:30"):
        with pytest.raises(RecordError, match="--date-order") as caught:
            DateReader("UTC", None).seconds(text)
        assert caught.value.reason == "ambiguous_date"


@pytest.mark.parametrize(
    "value",
    [
        *("soon", "5 March", "10:30", "2021-02-30", "0001-01-01", "9999-12-31", "31/31/2021"),
        *("2021-13-01", "44260", "1.61E+09", "5 March 2021 10:00 XYZ", "9" * 200, 1e30, 10**400),
    ],
)
def test_bad_dates(value):
    with pytest.raises(RecordError) as caught:
        DateReader("UTC", None).seconds(value)
    assert caught.value.reason == "bad_date"
