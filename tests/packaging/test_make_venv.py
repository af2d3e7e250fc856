import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "tools/make_venv.sh"
TOO_OLD = "exit 1"
WITHOUT_PIP = 'case "$2" in *exit*) ;; *print*) echo python3.11-venv ;; *) exit 1 ;; esac'


@pytest.mark.parametrize(
    ("python", "advice"),
    [(TOO_OLD, "needs Python 3.11 or later"), (WITHOUT_PIP, "apt-get install python3.11-venv")],
)
def test_an_unfit_python_is_explained(tmp_path, python, advice):
    (tmp_path / "python3").write_text(f"#!/bin/sh\n{python}\n")
    (tmp_path / "python3").chmod(0o755)

    command = ["/bin/sh", SCRIPT, tmp_path / "venv"]
    done = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)

    assert done.returncode == 1
    assert advice in done.stderr
    assert not (tmp_path / "venv").exists()
