"""Cuts a file of any format into JSON records."""

import codecs
import gzip
import io
import json
import mmap
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, Literal

import msgspec

from topictide import limits
from topictide.document import Reject
from topictide.errors import InvalidInputError
from topictide.settings import Settings
from topictide.streams import tables

Format = Literal["lines", "json", "table", "parquet"]
OnBytes = Callable[[int], None]
STANDARD_INPUT = Path("-")
SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet")

HEAD_BYTES = 1 << 16
_LINE_BYTES = limits.DOCUMENT_BYTES + 2  # with its line end
_PARQUET = b"PAR1"
_GZIP = b"\x1f\x8b"
_OTHER_ARCHIVES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"%PDF-")


def payloads(
    path: Path, name: str, settings: Settings, on_bytes: OnBytes | None = None
) -> Iterator[tuple[str, bytes] | Reject]:
    """Each record's origin and JSON, in order; or a Reject for a row that cannot be cut out."""
    with reading(name), _opened(path, on_bytes) as stream:
        match format_of(path, stream.peek()):
            case "lines":
                for number, line in enumerate(lines(stream), 1):
                    if not line.isspace():
                        yield f"{name}:{number}", line.rstrip(b"\r\n")
            case "json":
                yield from _json_items(stream, name)
            case "table":
                yield from tables.separated_rows(stream, name, settings)
            case "parquet":
                yield from tables.parquet_rows(stream, name, settings)


def format_of(path: Path, head: bytes) -> Format:
    """A file's format, by its name or else by its first bytes."""
    suffix = suffix_of(path)
    if head.startswith(_PARQUET) and suffix not in (".csv", ".tsv"):
        return "parquet"
    if head.startswith(_OTHER_ARCHIVES) or suffix == ".parquet":
        raise InvalidInputError(
            f"{path} is in a format that cannot be read. "
            "Save it as JSON Lines, JSON, CSV, TSV or Parquet, plain or with gzip."
        )
    start = head.removeprefix(codecs.BOM_UTF8).lstrip()
    if suffix in (".csv", ".tsv") or (suffix not in SUFFIXES and start[:1] not in b"{["):
        return "table"
    # In JSON Lines the second line opens a record, or at least the first one closes it.
    first, _, rest = start.partition(b"\n")
    by_line = rest.startswith(b"{") or first.rstrip().endswith(b"}") or not rest
    if suffix in (".jsonl", ".ndjson"):
        return "json" if start[:1] == b"[" and first.strip()[:2] in (b"[", b"[{") else "lines"
    return "lines" if by_line and start[:1] != b"[" else "json"


def is_plain(head: bytes) -> bool:
    if head.startswith(_GZIP) or _ends_lines_with_cr(head):
        return False
    return json.detect_encoding(head).startswith("utf-8")


def whole_text(path: Path, name: str, on_bytes: OnBytes | None) -> str:
    """A text file's content, cut just past the size limit."""
    with reading(name), _opened(path, on_bytes) as stream:
        return tables.as_text(stream).read(limits.DOCUMENT_BYTES + 1)


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def lines(stream: IO[bytes]) -> Iterator[bytes]:
    """Lines with their ends. One that is past the size limit loses its middle, to bound memory."""
    while line := stream.readline(_LINE_BYTES):
        if len(line) == _LINE_BYTES:
            rest = line
            while rest and not rest.endswith(b"\n"):
                rest = stream.readline(_LINE_BYTES)
            line += b"" if rest is line else b"..." + rest[-1:]
        yield line


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeDecodeError):
        raise InvalidInputError(f"{name} is damaged or cut short. Copy it again.") from None
    except OSError as error:
        raise InvalidInputError(
            f"Cannot read {error.filename or name}: {error.strerror}."
        ) from None


@contextmanager
def _opened(path: Path, on_bytes: OnBytes | None) -> Iterator[io.BufferedReader]:
    """The file's content, uncompressed and in UTF-8."""
    with ExitStack() as stack:
        file = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))

        def read_counting(size: int) -> bytes:
            chunk = file.read(size)
            if on_bytes:
                on_bytes(len(chunk))
            return chunk

        stream = _buffered(read_counting)
        if stream.peek().startswith(_GZIP):
            stream = _buffered(stack.enter_context(gzip.GzipFile(fileobj=stream)).read)
        encoding = json.detect_encoding(stream.peek())
        if encoding == "utf-8-sig":
            stream.read(len(codecs.BOM_UTF8))
        elif encoding != "utf-8":
            text = io.TextIOWrapper(stream, encoding)
            stream = _buffered(lambda size: text.read(max(1, size // 4)).encode())
        if _ends_lines_with_cr(stream.peek()):
            read = stream.read
            stream = _buffered(lambda size: read(size).replace(b"\r", b"\n"))
        yield stream


def _ends_lines_with_cr(head: bytes) -> bool:
    return b"\r" in head[:-1] and b"\n" not in head and not head.startswith(_PARQUET)


class _Pipe(io.RawIOBase):
    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._read(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)


def _buffered(read: Callable[[int], bytes]) -> io.BufferedReader:
    return io.BufferedReader(_Pipe(read), HEAD_BYTES)


def _json_items(stream: io.BufferedReader, name: str) -> Iterator[tuple[str, bytes]]:
    """An array's items, or a lone record. Mapping a copy keeps the whole file out of memory."""
    is_array = stream.peek().lstrip().startswith(b"[")
    shape: Any = list[msgspec.Raw] if is_array else msgspec.Raw
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.flush()
        content = mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ)
    try:
        items = msgspec.json.decode(content, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidInputError(
            f"{name} is neither a JSON array nor JSON Lines, which has one record a line. {error}."
        ) from None
    for number, item in enumerate(items if is_array else [items], 1):
        yield f"{name}#{number}", bytes(memoryview(item)[: limits.DOCUMENT_BYTES + 1])
