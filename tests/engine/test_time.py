"""Slices, the watermark and late documents."""

import time
from datetime import UTC, datetime

import numpy as np
import pytest

from tests.support.corpus import records, text_about, write_jsonl
from tests.support.engines import at, day_of, seconds
from tests.support.service import eventually
from topictide.engine import clock
from topictide.engine.progress import Progress
from topictide.slicing import UNDATED, Calendar
from topictide.streams.file_plan import choose_width
from topictide_client.v1 import topic_service_pb2 as pb

DAILY = Calendar("1d")


def dated(*moments):
    return [{"text": text_about("sport"), "timestamp": moment} for moment in moments]


def listed(model):
    return [(day_of(each.start), each.documents, each.open) for each in model.slices()]


def test_a_late_document_counts_in_its_own_slice(new_model):
    model = new_model().stream(dated("2024-01-01", "2024-01-04", "2024-01-02"), size=1)
    assert listed(model) == [
        ("2024-01-01", 1, False),
        ("2024-01-02", 1, False),
        ("2024-01-03", 0, False),
        ("2024-01-04", 1, True),
    ]
    assert model.status.late_documents == 1


@pytest.mark.parametrize("place", [0, 1, 150, 300])
@pytest.mark.parametrize("stray", ["9000-01-01", "2026-06-01", "0200-01-01"])
def test_one_absurd_timestamp_closes_nothing(new_model, stray, place):
    rows = records(300, days=3)
    rows.insert(place, *dated(stray))
    model = new_model(topics=4).stream(rows, size=7)
    assert ("2024-01-03", 100, True) in listed(model)
    assert sum(documents for _, documents, _ in listed(model)) == 301
    assert model.status.late_documents <= 1
    assert len(listed(model)) < 1000


def test_a_live_stream_is_not_closed_by_a_document_from_tomorrow():
    progress, now = Progress(), seconds("2024-01-01T12:00")
    clock.follow_stream(progress, now + np.array([-3, -2, 86_400, -1]), DAILY, now)
    assert progress.watermark == now - 1


def test_the_watermark_recovers_from_a_run_of_future_times():
    progress, now = Progress(), seconds("2024-01-01T12:00")
    for times in ([now] * 5, [now + 1e9] * 9, [now] * 5, [now + 1]):
        clock.follow_stream(progress, np.array(times), DAILY, now)
    assert progress.watermark == now + 1


def test_a_quiet_slice_closes_once_the_clock_passes_its_end():
    progress, now = Progress(), seconds("2024-01-01T23:00")
    clock.follow_stream(progress, np.array([now - 2, now - 1]), DAILY, now)
    assert clock.close_if_quiet(progress, DAILY, now + 3590) is None
    assert clock.close_if_quiet(progress, DAILY, now + 3610) == seconds("2024-01-02")
    assert clock.close_if_quiet(progress, DAILY, now + 1e6) is None


def test_a_pause_in_a_backfill_does_not_make_the_rest_late():
    progress, now, then = Progress(), time.time(), seconds("1987-10-19T09:00")
    clock.follow_stream(progress, np.array([then, then + 1]), DAILY, now)
    assert clock.close_if_quiet(progress, DAILY, now + 3600) is None


def test_a_running_service_closes_a_quiet_slice(in_process, tmp_path):
    service = in_process(tmp_path, topics=4)
    documents = [pb.Document(text="goal match", timestamp=at("2024-01-01T23:59:59"))] * 3
    service.engine.editor.ingest(pb.IngestRequest(documents=documents))

    def states():
        return [s.open for s in service.engine.reader.list_slices(pb.ListSlicesRequest()).slices]

    eventually(lambda: states() == [False])
    assert service.engine.reader.get_status(pb.GetStatusRequest()).documents == 3


def test_a_quiet_year_erases_nothing_and_a_longer_gap_is_one_slice(new_model):
    model = new_model(topics=4).stream(records(400, days=2))
    sport = model.topic_of(text_about("sport"))
    model.stream(records(10, 1, themes=["money"], first_day=400))
    assert model.topic_of(text_about("sport")) == sport
    assert len(model.slices()) == 401
    model.stream(records(10, 1, themes=["money"], first_day=5000))
    gap = model.slices()[401]
    assert (gap.documents, gap.end.seconds - gap.start.seconds) == (0, 4599 * 86_400)


def test_pages_of_slices_join_up(new_model):
    model = new_model(topics=4).stream(records(30, days=45) + records(5, 1, first_day=4000))
    request, paged = pb.ListSlicesRequest(page_size=7), []
    while not paged or request.page_token:
        page = model.reader.list_slices(request)
        paged, request.page_token = [*paged, *page.slices], page.next_page_token
    assert paged == list(model.slices())
    ranged = model.slices(since=at("2024-01-03T12:00"), until=at("2024-01-05"))
    assert [day_of(each.start) for each in ranged] == ["2024-01-03", "2024-01-04"]


def test_shares_stay_level_in_the_middle_of_a_slice(new_model):
    model = new_model(topics=4).stream(records(800, days=2) + records(400, 1, first_day=2)[:60])
    points = model.timeline(model.topic_of(text_about("sport")))
    assert [point.share for point in points] == pytest.approx([0.25] * 3, abs=0.02)
    assert [point.slice.open for point in points] == [False, False, True]
    assert points[2].high - points[2].low > 2 * (points[1].high - points[1].low)


def test_a_document_without_a_time_takes_its_arrival_time(new_model):
    before = datetime.now(UTC).date().isoformat()
    ((day, documents, _),) = listed(new_model().stream(records(5)))
    assert before <= day <= datetime.now(UTC).date().isoformat()
    assert documents == 5


def test_an_undated_file_is_one_slice_and_a_dated_one_rejects_undated_rows(new_model, tmp_path):
    (only,) = new_model().fit(write_jsonl(tmp_path / "a.jsonl", records(50))).slices()
    assert (only.start.seconds, only.documents, only.open) == (UNDATED, 50, False)
    model = new_model().fit(write_jsonl(tmp_path / "b.jsonl", records(50, 5) + records(1)))
    (reject,) = model.reader.list_rejects(pb.ListRejectsRequest()).rejects
    assert (reject.origin, reject.reason) == ("b.jsonl:51", "missing_date")


@pytest.mark.parametrize(
    ("width", "zone", "moment", "start", "hours"),
    [
        ("1d", "Europe/Berlin", "2024-03-31T12:00", "2024-03-30T23:00", 23),
        ("1d", "Europe/Berlin", "2024-10-27T22:30", "2024-10-26T22:00", 25),
        ("1h", "Europe/Berlin", "2024-10-27T01:30", "2024-10-27T01:00", 1),
        ("1h", "Asia/Kolkata", "2024-01-01T00:00", "2023-12-31T23:30", 1),
        ("1d", "America/Sao_Paulo", "2017-10-15T12:00", "2017-10-15T03:00", 23),
        ("1w", "UTC", "1969-12-31T12:00", "1969-12-29", 168),
        ("1mo", "UTC", "1796-02-29", "1796-02-01", 29 * 24),
        ("10y", "UTC", "1987-10-19", "1980-01-01", 3653 * 24),
    ],
)
def test_slices_follow_the_calendar(width, zone, moment, start, hours):
    first = seconds(start)
    assert Calendar(width, zone).bounds(seconds(moment)) == (first, first + hours * 3600)


@pytest.mark.parametrize("zone", ["Australia/Lord_Howe", "Pacific/Apia", "America/St_Johns"])
@pytest.mark.parametrize("width", ["15m", "6h", "1d", "1w", "3mo"])
def test_slices_hold_their_moments_and_join_up(width, zone):
    calendar = Calendar(width, zone)
    for moment in np.arange(seconds("2010-09-20"), seconds("2012-01-10"), 1499.5):
        start, end = calendar.bounds(moment)
        assert start <= moment < end
        assert calendar.bounds(start) == (start, end)
        assert calendar.bounds(end)[0] == end


@pytest.mark.parametrize("days", [0.5, 3, 20, 200, 700, 5000, 30_000, 200_000])
def test_fit_picks_a_width_of_tens_to_hundreds_of_slices(days):
    times = np.append(np.linspace(0, -days * 86_400, 5000), 2e11)  # and one absurd date
    slices = clock.slices_of(times, Calendar(choose_width(times, "UTC")))
    assert 20 <= len(set(slices)) <= 420


def test_fit_picks_no_width_finer_than_the_dates():
    years = np.array([seconds(f"{year}-01-01") for year in range(2000, 2020)] * 10)
    assert choose_width(years, "UTC") == "1y"
