"""Generate the client's stubs from the contract: `python -m tools.stubs [--check]`."""

import argparse
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
STUBS = ROOT / "clients/python/topictide_client/v1"


def generate() -> dict[str, str]:
    """Each stub's text by name. Imports move to the client's package; names on the wire stay."""
    scripts = sysconfig.get_path("scripts")
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "grpc_tools.protoc", "-Iprotos"]
        command += [f"--python_out={out}", f"--grpc_python_out={out}"]
        for plugin in ("mypy", "mypy_grpc"):
            command += [f"--plugin={scripts}/protoc-gen-{plugin}", f"--{plugin}_out=quiet:{out}"]
        subprocess.run([*command, "topictide/v1/topic_service.proto"], cwd=ROOT, check=True)
        return {
            path.name: path.read_text("utf-8")
            .replace("from topictide.v1 import", "from topictide_client.v1 import")
            .replace("topictide.v1.topic_service_pb2", "topictide_client.v1.topic_service_pb2")
            for path in Path(out, "topictide/v1").iterdir()
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a stub is out of date")
    check = parser.parse_args().check
    for name, text in generate().items():
        if not check:
            (STUBS / name).write_text(text, "utf-8")
        elif (STUBS / name).read_text("utf-8") != text:
            sys.exit(f"{name} does not match protos/. Run: make stubs")


if __name__ == "__main__":
    main()
