"""Real Ray nodes, on loopback."""

import json
import os
import socket
import subprocess
import sys
from itertools import product

import numpy as np
import pytest

from benchmarks.runs import apart
from benchmarks.scoring import score
from benchmarks.splits import make_split
from tests.support.clusters import PATIENCE, Unlucky, backfill, two_nodes
from tests.support.corpus import records, write_jsonl
from tests.support.engines import opened
from topictide.cli.main import run
from topictide.errors import InvalidInputError
from topictide.streams import file_plan
from topictide.streams.backfill.cluster import connected, self_contained_ray


def mixed_documents(count, topics=10, length=30):
    random = np.random.default_rng(0)
    words = np.array(["q" + "".join(letters) for letters in product("abcdefghi", repeat=3)])
    likes = random.dirichlet(np.full(len(words), 0.05), topics)
    chances = random.dirichlet(np.full(topics, 0.2), count) @ likes
    counts = random.multinomial(length, chances)
    return [{"id": str(d), "text": " ".join(words.repeat(row))} for d, row in enumerate(counts)]


def test_two_nodes_lose_a_worker_and_a_node_and_count_each_document_once(tmp_path):
    # Ray forks, and keeps its first token, so it needs a process that no other test has used.
    apart(lose_a_worker_and_a_node, tmp_path)


def lose_a_worker_and_a_node(tmp_path):
    file_plan._BATCH_DOCUMENTS = 4096  # for enough waves; this process is the test's own
    with (
        opened(tmp_path / "ray", topics=10, passes=1) as model,
        opened(tmp_path / "alone", topics=10, passes=1) as alone,
    ):
        compare_with_one_process(model, alone, tmp_path)


def compare_with_one_process(model, alone, tmp_path):
    split = make_split(mixed_documents(28_000))
    # With no ids, nothing would hide a share that is counted twice.
    path = write_jsonl(tmp_path / "a.jsonl", [{"text": row["text"]} for row in split.records])
    alone.fit(path)
    with two_nodes() as nodes, connected(nodes.address, workers=None) as cluster:
        assert cluster.workers == 2
        backfill(model, unlucky := Unlucky(cluster, nodes, tmp_path), path)
    assert unlucky.losses == ["worker", "node"]
    assert model.status.documents == model.slices()[0].documents == len(split.records)
    ours, theirs = (score(split, each.reader.export()).perplexity for each in (model, alone))
    assert ours < 1.02 * theirs


def test_a_local_cluster_learns_and_looks_up_no_other_host(tmp_path, capsys):
    path, state = write_jsonl(tmp_path / "a.jsonl", records(500, days=3)), tmp_path / "state"
    # Python starts each of Ray's helpers, so each of them would report another host here.
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "def refuse(event, arguments):\n"
        "    if event == 'socket.getaddrinfo' and arguments[0] not in ('localhost', '127.0.0.1'):\n"
        f"        open({str(tmp_path / 'reached')!r}, 'w').write(str(arguments))\n"
        "        raise OSError\n"
        "sys.addaudithook(refuse)\n"
    )
    command = [sys.executable, "-m", "topictide", "fit", path, f"--state={state}", "--topics=4"]
    done = subprocess.run(
        [*command, "--ray=local", "--workers=1"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert not (tmp_path / "reached").exists()
    assert run(["status", f"--state={state}", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["documents"] == 500


@pytest.mark.parametrize(
    ("variable", "named"),
    [
        ("", "no Ray cluster runs"),
        ("local", "RAY_ADDRESS"),
        ("ray://CLOSED", "RAY_ADDRESS"),
        ("CLOSED", "No Ray cluster answers"),
    ],
)
def test_auto_only_ever_joins_a_running_cluster(monkeypatch, tmp_path, variable, named):
    with self_contained_ray(own_token=True) as ray, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("RAY_ADDRESS", variable.replace("CLOSED", address))
        monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
        monkeypatch.setattr("ray._private.services.find_gcs_addresses", set)  # other tests' nodes
        monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("Ray was started."))
        with pytest.raises(InvalidInputError, match=named), connected("auto", None):
            pass


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("FILE --ray=local --method=gibbs", "--method gibbs"),
        ("FILE --ray=local --index=100", "--index"),
        ("FILE --ray=local --kafka-topic=news", "either files"),
        ("FILE --workers=2", "--workers needs --ray"),
        ("FILE --ray=ray://127.0.0.1:1", "HOST:PORT"),
        ("FILE --ray=CLOSED", "No Ray cluster answers"),
        ("- --ray=local", "pipe"),
        ("--ray=local --kafka=CLOSED", "--kafka-topic"),
        ("--kafka=CLOSED --kafka-topic=news", "--ray"),
        ("FILE --topics=4 --background=9", "--background"),
    ],
)
def test_what_cannot_work_is_refused_before_a_state_is_made(tmp_path, capsys, flags, named):
    path = write_jsonl(tmp_path / "a.jsonl", records(5))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        flags = flags.replace("CLOSED", f"127.0.0.1:{closed.getsockname()[1]}")
        assert run(["fit", *flags.replace("FILE", str(path)).split(), f"--state={tmp_path}/s"])
    assert named in capsys.readouterr().err
    assert not (tmp_path / "s").exists()
