import json
import subprocess
import sys

PROGRAM = """
import logging, sys, threading
from topictide.errors import StateError
from topictide.logs import configure_logging

def fail():
    try:
        int(sys.argv[1])
    except ValueError as error:
        raise StateError("The disk is full.") from error

configure_logging()
logging.getLogger("library").warning("Signing in with %s", sys.argv[1])
logging.getLogger("topictide.part").info("Read %d\\nlines", 3, extra={"source": "file"})
thread = threading.Thread(target=fail)
thread.start()
thread.join()
fail()
"""


def test_logs_are_json_lines_without_values_from_outside():
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, "hunter2"], capture_output=True, text=True
    )
    assert "hunter2" not in done.stderr
    library, own, *crashes = map(json.loads, done.stderr.splitlines())
    assert library["message"] == "Signing in with %s"
    assert (own["message"], own["source"]) == ("Read 3\nlines", "file")
    assert len(crashes) == 2
    for crash in crashes:
        ours, cause = crash["errors"]
        assert (ours["message"], cause["type"]) == ("The disk is full.", "ValueError")
        assert cause["frames"][-1].endswith(" fail")
