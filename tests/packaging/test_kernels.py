import ast
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_image_build_compiles_every_kernel(tmp_path):
    for script in ("tools/main_job.py", "tools/image/warm_kafka.py"):
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        subprocess.run([sys.executable, ROOT / script], env=env, check=True, timeout=600)

    kernels = {
        f"{path.stem}.{node.name}"
        for path in (ROOT / "service").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if "kernel" in map(ast.unparse, getattr(node, "decorator_list", []))
    }
    assert kernels
    assert {index.name.split("-")[0] for index in tmp_path.rglob("*.nbi")} == kernels
