"""The image's build must reach every kernel, or a container would wait for the compiler.

The scripts share the suite's cache here, so no kernel is compiled twice. numba reports each one
that it loads or saves. A kernel that only other kernels call is compiled into those.
"""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
SCRIPTS = ["tools/main_job.py", "tools/image/warm_kafka.py", "tools/image/warm_features.py"]
FOR_RAY = ["share._add", "share._sparse"]  # which the image leaves out
KERNELS = {"kernel", "shared_kernel"}
COMPILERS = KERNELS | {"inlined", "helper", "settles", "likes_for"}


def functions():
    """Each function's module, its syntax tree and the names in its decorators."""
    for path in (ROOT / "service").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef):
                marks = {ast.unparse(each).partition("(")[0] for each in node.decorator_list}
                yield path.stem, node, marks


def known_as(module, name):
    return f"{module}.{name}" if name.startswith("_") else name


def called_by(module, node):
    calls = (each for each in ast.walk(node) if isinstance(each, ast.Call))
    return {known_as(module, ast.unparse(each.func).rpartition(".")[2]) for each in calls}


def test_the_image_build_runs_each_script():
    assert (
        re.findall(r'python" (tools/\S+)', (ROOT / "tools/image/build.sh").read_text()) == SCRIPTS
    )


def test_the_scripts_reach_every_kernel(tmp_path):
    # Every process notes its own kernels, as the main job keeps its service's output to itself.
    (tmp_path / "sitecustomize.py").write_text(
        "from numba.core import caching\n"
        "def note(*words):\n"
        f"    with open({str(tmp_path / 'log')!r}, 'a') as log: print(*words, file=log)\n"
        "caching._cache_log = note\n"
    )
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    for script in SCRIPTS:
        command = [sys.executable, ROOT / script, "--quick"]
        subprocess.run(command, env=env, check=True, timeout=600)

    reached = set(re.findall(r"(\w+\.\w+)-\d+\.py\d+\.\d+\.nbc", (tmp_path / "log").read_text()))
    inner, outer = set(), set()
    for module, node, marks in functions():
        (inner if marks & COMPILERS else outer).update(called_by(module, node))
    kernels = {
        f"{module}.{node.name}"
        for module, node, marks in functions()
        if marks & KERNELS and known_as(module, node.name) not in inner - outer
    }
    assert {"dense.learn", "shortlist.learn"} <= kernels
    assert sorted(kernels - reached) == FOR_RAY
