"""Installations as users make them, outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

ROOT = Path(__file__).parents[2]


def run(*command, cwd, **variables):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    return tmp_path_factory.mktemp("installed")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy of the source as it is now, committed or not."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("service", "clients"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


def install(place, requirement):
    """Always a new environment, but at one path, so that the kernels are compiled once."""
    uv, python = find_uv_bin(), place / "venv/bin/python"
    run(uv, "venv", "--clear", "--python", sys.executable, "venv", cwd=place)
    pins = ["--constraint", ROOT / "constraints.txt"]
    run(uv, "pip", "install", "--python", python, *pins, requirement, cwd=place)
    return python


def wheel(source):
    run(find_uv_bin(), "build", "--python", sys.executable, cwd=source)  # by way of the sdist
    return next(source.glob("dist/*.whl"))


def git_url(source):
    if not shutil.which("git"):
        pytest.skip("installing from a git URL needs git")
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], [*author, "commit", "-m", "Source"]):
        run("git", *step, cwd=source, GIT_CONFIG_GLOBAL=os.devnull)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installation_runs_the_main_job(package, source, place):
    python = install(place, package(source))
    job = shutil.copy(ROOT / "tools/main_job.py", place)

    assert run(python.with_name("topictide"), "--version", cwd=place).startswith("topictide ")
    output = run(python, job, cwd=place, NUMBA_CACHE_DIR=str(place / "kernels"))
    assert "from 3,000 documents" in output
    assert output.count(": topic ") == 3


def test_the_client_installs_alone_and_calls_a_service(source, place, served):
    python = install(place, source / "clients/python")

    listed = run(find_uv_bin(), "pip", "freeze", "--python", python, cwd=place)
    names = {line.split()[0].split("==")[0] for line in listed.splitlines()}
    assert names == {"topictide-client", "grpcio", "protobuf", "typing-extensions"}
    call = f"Client({served.grpc!r}).infer('goal match league').results[0].known_tokens"
    assert run(python, "-c", f"from topictide_client import *; print({call})", cwd=place) == "3\n"
