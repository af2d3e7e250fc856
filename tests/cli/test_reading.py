import csv
import io
import subprocess
import sys
from datetime import datetime

import numpy as np
import pytest

from tests.support.corpus import write_jsonl
from topictide.cli.moments import Clock
from topictide.cli.output import sparkline


def test_help_imports_nothing_slow():
    code = "import sys, topictide.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "typer" in loaded.split()
    assert not {"numpy", "grpc", "pydantic_settings", "starlette"} & set(loaded.split())


def test_the_fixed_json_shapes(cli, fitted, news_file):
    status = cli("status", "--state", fitted, "--json").json
    read = status["documents"] + status["rejected"] + status["skipped"]
    assert read == len(news_file.read_text().splitlines())
    topics = cli("topics", "--state", fitted, "--json").json
    assert sum(topic["share"] for topic in topics) == pytest.approx(1, abs=1e-3)
    for topic in topics:
        assert [type(topic[key]) for key in ("topic_id", "label")] == [int, str]
        assert {type(word) for word in topic["words"]} == {str}
    events = cli("events", "--state", fitted, "--json").json
    assert {event["kind"] for event in events} <= {"birth", "burst", "retirement"}
    birth = next(event for event in events if event["kind"] == "birth")
    assert datetime.fromisoformat(birth["slice_start"]).tzinfo
    born = next(topic for topic in topics if topic["topic_id"] == birth["topic_id"])
    assert set(birth["words"]) & set(born["words"])


def test_a_state_and_its_service_show_the_same(cli, fitted, served):
    topic = cli("topics", "--state", fitted, "--json").json[0]
    topic_id, word = topic["topic_id"], topic["words"][0]
    day = cli("slices", "--state", fitted, "--json").json[1]["start"][:10]
    expected = {
        ("topics",): word,
        ("topics", "--at", day, "--as-known-then", "--retired"): "%",
        ("topic", topic_id): word,
        ("mixture", word): "%",
        ("slices", "--since", day): day,
        ("timeline", topic_id): day,
        ("word", word): topic["label"],
        ("word", word.upper(), "--topic", topic_id): day,
        ("changes", "--after", day): day,
        ("events",): "birth",
        ("rejects",): "invalid_json",
    }
    for command, part in expected.items():
        local = cli(*command, "--state", fitted)
        assert part in local.stdout, (command, local.stderr)
        assert cli(*command, "--server", served.grpc) == local
        as_json = [*command, "--json"]
        assert cli(*as_json, "--server", served.grpc).json == cli(*as_json, "--state", fitted).json
    assert "1 invalid_json" in cli("status", "--server", served.grpc).stdout


def test_infer_writes_a_row_a_document(cli, fitted, served, tmp_path):
    topics = cli("topics", "--state", fitted, "--json").json
    top = max(topics, key=lambda topic: topic["share"])
    ids = ["plain", "=1+1", " @x", "-5", 'a,"b"\nc']
    records = [{"id": name, "text": " ".join(top["words"])} for name in ids]
    records[0]["timestamp"] = "1950-02-03T04:05:06Z"
    path = write_jsonl(tmp_path / "in.jsonl", [*records, {"id": "no text"}, {"text": "qqq"}])
    outcome = cli("infer", path, "--state", fitted, "--output", tmp_path / "out.csv")
    written = (tmp_path / "out.csv").read_text()
    header, *rows = csv.reader(io.StringIO(written))
    assert header == ["id", "time", *(f"topic_{topic['topic_id']}" for topic in topics)]
    assert [row[0] for row in rows] == ["plain", "'=1+1", "' @x", "-5", ids[4], "in.jsonl:7"]
    assert [row[1] for row in rows[:2]] == ["1950-02-03T04:05:06Z", ""]
    weights = np.array([row[2:] for row in rows], float)
    assert weights.sum(axis=1) == pytest.approx([1] * 5 + [0], abs=1e-4)
    assert header[2 + weights[0].argmax()] == f"topic_{top['topic_id']}"
    assert "in.jsonl:6" in outcome.stderr
    assert cli("infer", path, "--server", served.grpc).stdout == written


def test_a_failed_infer_leaves_the_old_output(cli, fitted, tmp_path):
    path = write_jsonl(tmp_path / "in.jsonl", [{"body": "text"}])
    output = tmp_path / "out.csv"
    output.write_text("old")
    assert "body" in cli("infer", path, "--state", fitted, "--output", output).stderr
    assert "input" in cli("infer", path, "--state", fitted, "--output", path).stderr
    assert output.read_text() == "old"
    assert sorted(tmp_path.iterdir()) == [path, output]


def test_export_loads_without_pickle(cli, fitted, tmp_path):
    starts = [each["start"] for each in cli("slices", "--state", fitted, "--json").json]
    span = ["--all-slices", "--since", starts[1], "--until", starts[3]]
    for flags, leading in (([], ()), (span, (2,))):
        assert cli("export", tmp_path / "out.npz", "--state", fitted, *flags).code == 0
        with np.load(tmp_path / "out.npz") as arrays:
            shape = (*leading, len(arrays["topic_ids"]), len(arrays["vocabulary"]))
            assert arrays["topic_word"].shape == shape


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["topics", "--state", "nowhere"], "nowhere"),
        (["label", "1", "name", "--state", "nowhere"], "nowhere"),
        (["token", "--state", "nowhere"], "nowhere"),
        (["fit", "absent.csv", "--state", "nowhere"], "absent.csv"),
        (["fit", "x", "--slice", "fortnight"], "1w"),
        (["fit", "x", "--topics", "many"], "--topics"),
        (["serve", "--kafka-topic", "news"], "--kafka"),
        (["serve", "--grpc", "50051"], "HOST:PORT"),
        (["topic", "9999", "--server", "SERVED"], "9999"),
        (["topics", "--at", "3/4/20", "--server", "SERVED"], "2020-03-15"),
        (["status", "--server", "SERVED", "--tls"], "TLS"),
        (["events", "--follow"], "--server"),
    ],
)
def test_an_error_is_one_line(cli, served, tmp_path, monkeypatch, command, cause):
    monkeypatch.chdir(tmp_path)
    outcome = cli(*(served.grpc if part == "SERVED" else part for part in command))
    assert outcome.code
    assert cause in outcome.stderr
    assert outcome.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_a_typed_time_is_in_the_clocks_zone():
    clock = Clock("America/New_York")
    assert clock.read("1863").year == 1863
    assert clock.read("2020-03") == clock.read("2020-03-01T05:00Z")


def test_a_narrow_sparkline_keeps_a_spike():
    assert sparkline([0] * 7 + [1] + [0] * 4, width=4) == "▁▁█▁"
