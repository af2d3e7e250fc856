"""Logs as JSON lines on stderr, free of secrets and document text."""

import json
import logging
import sys
import threading
import traceback
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from topictide.errors import TopictideError

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_log = logging.getLogger("topictide")


class JsonFormatter(logging.Formatter):
    """Our own records keep their arguments and `extra` fields; a library's keep their template."""

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
        }
        if record.name.partition(".")[0] == "topictide":
            line["message"] = record.getMessage()
            line |= {key: vars(record)[key] for key in vars(record) if key not in _STANDARD_FIELDS}
        else:  # a library's arguments may hold a password, an address with a token, or a record
            line["message"] = record.msg if isinstance(record.msg, str) else type(record.msg)
        if record.exc_info and record.exc_info[1]:
            line["errors"] = _describe(record.exc_info[1])
        return json.dumps(line, default=str)


def _describe(error: BaseException | None) -> list[dict[str, Any]]:
    """An exception and its causes, by type and place. Any but our own may quote its input."""
    chain: list[dict[str, Any]] = []
    while error is not None and len(chain) < 8:
        frames = [
            f"{'/'.join(Path(frame.f_code.co_filename).parts[-2:])}:{line} {frame.f_code.co_name}"
            for frame, line in traceback.walk_tb(error.__traceback__)
        ]
        chain.append({"type": type(error).__name__, "frames": frames})
        if isinstance(error, TopictideError):
            chain[-1]["message"] = str(error)
        error = error.__cause__ or error.__context__
    return chain


def configure_logging(level: str = "info") -> None:
    """Send this process's logs, and its uncaught exceptions, through the formatter."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    _log.setLevel(level.upper())
    sys.excepthook = lambda _, error, __: _log.error("Uncaught exception", exc_info=error)
    threading.excepthook = lambda hook: _log.error("A thread died", exc_info=hook.exc_value)
