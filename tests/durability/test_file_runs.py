import random
import signal
import subprocess
import sys

import pytest

from tests.durability import crashing
from tests.durability.states import learned, status_of, story, with_rare_words, without_ids
from tests.support.corpus import records, write_jsonl
from topictide.streams import file_plan

RUNS = {
    "dated": (lambda: story(500), ["--slice", "1d"]),
    "undated-passes": (lambda: without_ids(records(2600)), ["--passes", "3"]),
    "dated-passes": (lambda: story(2100, days=3), ["--slice", "1d", "--passes", "2"]),
    "small-cap": (
        lambda: with_rare_words(story(500), 600),
        ["--slice", "1d", "--max-words", "150"],
    ),
}


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(file_plan, "_BATCH_DOCUMENTS", crashing.BATCH_DOCUMENTS)


def crash(step, count, *arguments):
    command = [sys.executable, crashing.__file__, step, count, *arguments]
    ended = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert ended.returncode == -signal.SIGKILL, ended.stderr


@pytest.mark.parametrize(
    ("run", "crashes"),
    [
        ("dated", [("within-transaction", 1), ("before-serving", 4), ("before-checkpoint", 2)]),
        ("undated-passes", [("checkpoint-unsynced", 10), ("before-serving", 14)]),
        ("dated-passes", [("before-pruning", 6), ("within-transaction", 7)]),
        ("small-cap", [("before-serving", 4), ("within-transaction", 3)]),
    ],
)
def test_a_killed_run_resumes_to_the_very_same_state(tmp_path, cli, small_batches, run, crashes):
    make_rows, flags = RUNS[run]
    rows = make_rows()
    path = write_jsonl(tmp_path / "input.jsonl", [*rows, {"id": "no text"}])
    fit = ["fit", path, "--topics", "5", *flags, "--state"]
    assert cli(*fit, tmp_path / "unbroken").code == 0

    for step, count in crashes:
        crash(step, count, *fit, tmp_path / "broken")
    partway = status_of(tmp_path / "broken")
    assert partway.model_version
    assert partway.documents < len(rows)
    assert cli(*fit, tmp_path / "broken").code == 0

    expected = learned(tmp_path / "unbroken")
    assert expected["counted"][:3] == (len(rows), 1, 0)
    assert learned(tmp_path / "broken") == expected


def test_commits_made_by_edits_partway_do_not_change_the_run(tmp_path, cli, small_batches):
    path = write_jsonl(tmp_path / "input.jsonl", records(4000))
    fit = ["fit", path, "--topics", "5", "--passes", "1", "--state"]
    cli(*fit, tmp_path / "unbroken")
    crash("before-serving", 12, *fit, tmp_path / "broken")
    for label in ("Mine", ""):  # a label that stayed would anchor its topic
        assert cli("label", "0", label, "--state", tmp_path / "broken").code == 0
    assert cli("forget", "nobody", "--state", tmp_path / "broken").code == 0
    cli(*fit, tmp_path / "broken")
    assert learned(tmp_path / "broken") == learned(tmp_path / "unbroken")


def test_other_input_is_refused_while_a_run_is_unfinished(tmp_path, cli):
    state = tmp_path / "state"
    first = write_jsonl(tmp_path / "first.jsonl", story(300))
    crash("before-serving", 2, "fit", first, "--state", state)
    refused = cli("fit", write_jsonl(tmp_path / "other.jsonl", records(50)), "--state", state)
    assert refused.code == 1
    assert "partway through other input" in refused.stderr


def test_a_file_is_known_by_its_content(tmp_path, cli):
    state, rows = tmp_path / "state", without_ids(story())
    path = write_jsonl(tmp_path / "input.jsonl", rows)
    cli("fit", path, "--state", state, "--topics", "5")
    once, version = learned(state), status_of(state).model_version

    shuffled = write_jsonl(tmp_path / "shuffled.jsonl", random.Random(0).sample(rows, len(rows)))
    for again in ([path], [shuffled], [path, shuffled]):
        assert cli("fit", *again, "--state", state).code == 0
        assert status_of(state).model_version == version
    cli("fit", shuffled, "--state", tmp_path / "fresh", "--topics", "5")
    fresh = learned(tmp_path / "fresh")
    assert {name for name in once if once[name] != fresh[name]} == {"typical"}  # named by line

    write_jsonl(path, rows + without_ids(records(100, 1, first_day=6)))
    cli("fit", path, "--state", state)
    status = status_of(state)
    assert (status.documents, status.skipped) == (len(rows) + 100, 0)
