import json

import pytest

from tests.durability.states import problems, status_of, wait_for_records, without_ids
from tests.support.corpus import records, text_about, write_jsonl
from tests.support.service import eventually, running


def lines(count, seed):
    return "".join(json.dumps(row) + "\n" for row in without_ids(records(count, seed=seed)))


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def totals(state):
    status = status_of(state)
    return status.documents, status.rejected, status.skipped


@pytest.fixture
def follow(tmp_path):
    """follow(path, n) serves a file until n records have been read, and gives the totals."""

    def follow(path, count):
        with running(tmp_path / "state", file=path, topics=4) as service:
            wait_for_records(service.client(), count)
        return totals(tmp_path / "state")

    return follow


def test_a_half_written_line_waits_for_its_end_across_a_restart(tmp_path, follow):
    path, rest = tmp_path / "log.jsonl", lines(30, seed=2)
    path.write_text(lines(100, seed=0) + rest[:40])
    assert follow(path, 100) == (100, 0, 0)

    with running(tmp_path / "state", file=path) as service:
        append(path, rest[40:-40])
        assert wait_for_records(service.client(), 129).documents == 129
    append(path, rest[-40:] + "not json\n" + lines(5, seed=3))
    assert follow(path, 136) == (135, 1, 0)
    append(path, lines(1, seed=4))
    assert follow(path, 137) == (136, 1, 0)


def test_half_a_table_row_is_not_learned(tmp_path, follow):
    path, row = tmp_path / "log.csv", f"x,{text_about('sport')}\n"
    path.write_text("kind,text\n" + row * 50 + row[:30])
    assert follow(path, 50) == (50, 0, 0)
    append(path, row[30:] + row)
    assert follow(path, 52) == (52, 0, 0)


def test_dates_that_need_the_whole_file_do_not_make_it_new(tmp_path, follow):
    def dated(day):
        return {"text": text_about("sport"), "timestamp": f"{day:02}/03/2024"}

    path = write_jsonl(tmp_path / "log.jsonl", [dated(28)] * 20)
    with running(tmp_path / "state", file=path, topics=4) as service:
        wait_for_records(service.client(), 20)
        append(path, json.dumps(dated(4)) + "\n")
        wait_for_records(service.client(), 21)
    append(path, json.dumps(dated(5)) + "\n")
    assert follow(path, 22) == (22, 0, 0)


@pytest.mark.parametrize("name", ["log.jsonl", "log.csv"])
@pytest.mark.parametrize("exists", [True, False])
def test_a_file_may_start_empty_or_missing(tmp_path, name, exists):
    path = tmp_path / name
    if exists:
        path.touch()
    with running(tmp_path / "state", file=path, topics=4) as service:
        client = service.client()
        if not exists:
            assert "No such file" in eventually(lambda: problems(client))["file"]
        table = "text\n" + f"{text_about('sport')}\n" * 40
        append(path, table if name == "log.csv" else lines(40, seed=0))
        wait_for_records(client, 40)
        eventually(lambda: not problems(client))
    assert totals(tmp_path / "state") == (40, 0, 0)


def test_a_replaced_or_truncated_file_is_read_from_its_start(tmp_path):
    path, other = tmp_path / "log.jsonl", tmp_path / "other.jsonl"
    path.write_text(lines(50, seed=0))
    with running(tmp_path / "state", file=path, topics=4) as service:
        client = service.client()
        wait_for_records(client, 50)
        append(path, lines(10, seed=1))
        wait_for_records(client, 60)

        other.write_text(path.read_text() + lines(5, seed=2))  # as an editor saves it
        other.replace(path)
        assert not wait_for_records(client, 65).notices

        other.write_text(lines(80, seed=3))
        other.replace(path)
        assert "was replaced" in wait_for_records(client, 145).notices[0]

        path.write_text("")
        append(path, lines(7, seed=4))
        assert len(wait_for_records(client, 152).notices) == 2
    assert totals(tmp_path / "state") == (152, 0, 0)


def test_a_fitted_file_is_followed_from_its_end(tmp_path, cli, follow):
    path = tmp_path / "log.jsonl"
    path.write_text(lines(60, seed=0))
    cli("fit", path, "--state", tmp_path / "state", "--topics", "4")
    append(path, lines(9, seed=1))
    assert follow(path, 69) == (69, 0, 0)
