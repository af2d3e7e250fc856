"""Real services for tests, in a process of their own or in this one, on free loopback ports."""

import http.client
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support import corpus
from topictide.cli.main import run
from topictide_client import Client

COMMAND = [sys.executable, "-m", "topictide"]
FREE_PORTS = ["--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"]
PATIENCE = 180  # seconds; the first run on a machine compiles the kernels


def eventually(look, seconds=PATIENCE):
    """Wait for `look()` to be true, and return it."""
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return seen


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str


class Endpoints:
    """How a test reaches a service, whose `grpc` and `http` are HOST:PORT on loopback."""

    grpc: str
    http: str

    def client(self, **options):
        return Client(self.grpc, **{"timeout": PATIENCE, **options})

    def get(self, path, headers=None, method="GET", tls=None):
        """One HTTP request. `tls` is an ssl.SSLContext; redirects are not followed."""
        if tls:
            connection = http.client.HTTPSConnection(self.http, timeout=PATIENCE, context=tls)
        else:
            connection = http.client.HTTPConnection(self.http, timeout=PATIENCE)
        try:
            connection.request(method, path, headers=headers or {})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def metrics(self, headers=None):
        """Samples by name, with label values in the order of their names: "name{a,b}"."""
        samples = {}
        for family in text_string_to_metric_families(self.get("/metrics", headers).text):
            for sample in family.samples:
                labels = ",".join(value for _, value in sorted(sample.labels.items()))
                samples[f"{sample.name}{{{labels}}}" if labels else sample.name] = sample.value
        return samples


class Process(Endpoints):
    """A `topictide` command in the background. Its output so far is in `stdout` and `stderr`."""

    def __init__(self, arguments, folder, env=None):
        folder.mkdir()
        self._out, self._err = folder / "stdout", folder / "stderr"
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.popen = subprocess.Popen(
                [*COMMAND, *map(str, arguments)],
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
                env={**os.environ, **(env or {})},
            )

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def wait_for(self, pattern):
        """Wait until the output matches, and fail at once if the process ends first."""

        def look():
            ended = self.popen.poll() is not None
            match = re.search(pattern, self.stdout)
            assert match or not ended, f"it ended with {self.popen.returncode}: {self.stderr}"
            return match

        return eventually(look)

    def wait_until_serving(self):
        banner = self.wait_for(r"gRPC +\S+:(\d+).*\n +Topics +\S+:(\d+)/")
        self.grpc, self.http = (f"127.0.0.1:{port}" for port in banner.groups())
        return self

    def stop(self, how=signal.SIGTERM):
        """Send a signal, wait for the end, and return the exit code."""
        self.popen.send_signal(how)
        return self.popen.wait(PATIENCE)

    def kill(self):
        self.stop(signal.SIGKILL)
        self.popen.stdin.close()


class InProcess(Endpoints):
    def __init__(self, service, stop):
        self.service, self.engine, self.stop = service, service.engine, stop
        self.grpc = f"127.0.0.1:{service.rpc.address.port}"
        self.http = f"127.0.0.1:{service.web.address.port}"


@contextmanager
def running(state, sources=(), **options):
    """The whole service on threads of this process. `options` are settings."""
    from topictide.cli.service import open_service
    from topictide.settings import Settings

    settings = Settings(state=state, **{"grpc": "127.0.0.1:0", "http": "127.0.0.1:0", **options})
    stop = threading.Event()
    with open_service(settings, stop) as service, ThreadPoolExecutor(1) as thread:
        writer = thread.submit(service.run, sources)
        try:
            yield InProcess(service, stop)
        finally:
            stop.set()
        writer.result()


@pytest.fixture
def start(tmp_path):
    """start("fit", path, ...) runs any command as a Process, which ends with the test."""
    started = []

    def start(*arguments, env=None):
        started.append(Process(arguments, tmp_path / f"process-{len(started)}", env))
        return started[-1]

    yield start
    for process in started:
        process.kill()


@pytest.fixture
def serve(start):
    """serve("--state", folder, ...) starts `topictide serve`, and waits until it is ready."""
    return lambda *flags, env=None: start(
        "serve", *FREE_PORTS, *flags, env=env
    ).wait_until_serving()


@pytest.fixture
def in_process():
    """in_process(state, **settings) is `running` until the test ends."""
    with ExitStack() as stack:
        yield lambda state, **options: stack.enter_context(running(state, **options))


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.code == 0, self.stderr
        return json.loads(self.stdout)


@pytest.fixture
def cli(capsys):
    """cli("topics", "--state", folder) runs a command in this process."""

    def cli(*arguments):
        capsys.readouterr()
        return Outcome(run(list(map(str, arguments))), *capsys.readouterr())

    return cli


@pytest.fixture(scope="session")
def news_file(tmp_path_factory):
    """Six days of planted themes, with a story that breaks on the fifth, and one bad line."""
    story = (*corpus.THEMES, "volcano")
    rows = corpus.records(1600, days=4)
    rows += corpus.records(800, days=2, themes=story, first_day=4)
    path = corpus.write_jsonl(tmp_path_factory.mktemp("news") / "news.jsonl", rows)
    with path.open("a") as file:
        file.write('{"text": "cut sho\n')
    return path


@pytest.fixture(scope="session")
def fitted(news_file, tmp_path_factory):
    """A state of `news_file`, to read and not to change."""
    state = tmp_path_factory.mktemp("fitted") / "state"
    flags = ["--state", str(state), "--topics", "6", "--slice", "1d"]
    assert run(["fit", str(news_file), *flags]) == 0
    return state


@pytest.fixture
def own_state(fitted, tmp_path):
    """A copy of `fitted` for one test."""
    return shutil.copytree(fitted, tmp_path / "state")


@pytest.fixture(scope="session")
def served(fitted, tmp_path_factory):
    """A service on a copy of `fitted`, to read and not to change."""
    with running(shutil.copytree(fitted, tmp_path_factory.mktemp("served") / "state")) as service:
        yield service


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """A folder of NAME.pem and NAME.key: ca signs server and client, but not stranger."""
    if not shutil.which("openssl"):
        pytest.skip("making certificates needs the openssl command")
    folder = tmp_path_factory.mktemp("certificates")
    leaf = (
        "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
        " -addext subjectAltName=IP:127.0.0.1"
    )
    root = "-addext keyUsage=keyCertSign,digitalSignature"
    for name, extra in {"ca": root, "stranger": root, "server": leaf, "client": leaf}.items():
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
            f" -subj /CN={name} -keyout {name}.key -out {name}.pem {extra}"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder
