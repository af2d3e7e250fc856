from google.protobuf.timestamp_pb2 import Timestamp

from topictide.cli.moments import Clock
from topictide.cli.output import show_table

HEADERS, ROWS = [">Topic", "Words", "Note"], [(7, "北京 股市", "[red]a"), (12, "oil", "")]


def test_columns_line_up_by_their_width_on_screen(capsys):
    show_table(HEADERS, ROWS)
    assert capsys.readouterr().out.splitlines() == [
        "Topic  Words      Note",
        "    7  北京 股市  [red]a",
        "   12  oil",
    ]


def test_only_a_terminal_wraps_long_rows(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    rows = [(1, "word " * 20, "[red]a")]
    show_table(HEADERS, rows)
    assert len(capsys.readouterr().out.splitlines()) == 2
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    show_table(HEADERS, rows)
    shown = capsys.readouterr().out
    assert shown.count("word") == 20
    assert "[red]a" in shown
    assert max(map(len, shown.splitlines())) <= 30


def test_a_repeated_hour_has_two_names_that_read_back():
    clock = Clock("America/New_York")
    hours = [1_730_610_000, 1_730_613_600]
    names = [clock.write(Timestamp(seconds=hour)) for hour in hours]
    assert names == ["2024-11-03 01:00", "2024-11-03 01:00-05:00"]
    assert [clock.seconds(name) for name in names] == hours
