"""Rows of CSV, TSV and Parquet files, as JSON records."""

import ast
import csv
import io
import json
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec

from topictide import limits
from topictide.document import Reject
from topictide.errors import InvalidInputError
from topictide.settings import Settings
from topictide.streams.fields import FIXED_NAMES, Record, listed

_HEADER_LINES = 30  # how far down a title and notes may push the header
_ROW_CHARACTERS = limits.MESSAGE_BYTES  # past this, a quote was surely left open
_ROWS_AT_ONCE = 64
_NAME = re.compile(r"\s*(?:[^\W\d][\w.-]{0,39}(?: [\w#()]{1,20}){0,2}\s*)?")
_USUAL_NAMES = {"id", "date", "time", "timestamp", "created", "title", "body", "content", "text"}
_STRUCTURED = {"tokens": list[str], "translations": dict[str, str | None]}
_BETWEEN_STRINGS = re.compile(r"""(?<=['"])\s+(?=['"](?![],:}]))""")

csv.field_size_limit(_ROW_CHARACTERS)


class _Header(NamedTuple):
    line: int
    cells: list[str]
    dialect: dict[str, Any]


def as_text(stream: IO[bytes]) -> IO[str]:
    return io.TextIOWrapper(stream, "utf-8", errors="surrogateescape")


def as_json(record: Record) -> bytes:
    try:
        return msgspec.json.encode(record)
    except UnicodeEncodeError:  # keep the bytes that are not UTF-8, for the decoder to reject
        return json.dumps(record, ensure_ascii=False).encode(errors="surrogateescape")


def separated_rows(
    stream: IO[bytes], name: str, settings: Settings
) -> Iterator[tuple[str, bytes] | Reject]:
    text = as_text(stream)
    lines = iter(lambda: text.readline(_ROW_CHARACTERS + 1), "")
    top = list(islice(lines, _HEADER_LINES))
    header = _find_header(top, name, settings)
    if header is None:
        return
    columns = _columns(header.cells, name, settings)
    for number, cells in _rows(chain(top[header.line :], lines), header, name):
        origin = f"{name}:{number}"
        if isinstance(cells, str):
            detail = "A quote is not closed. Double each quote that is inside a quoted cell."
            yield _invalid_row(origin, detail, cells)
        elif "".join(cells[len(columns) :]).strip():
            detail = "The row has more cells than the header. Quote cells that hold a separator."
            yield _invalid_row(origin, detail, cells)
        elif any(map(str.strip, cells)) and cells != header.cells:
            yield origin, as_json(_record(columns, cells, settings))


def parquet_rows(stream: IO[bytes], name: str, settings: Settings) -> Iterator[tuple[str, bytes]]:
    import duckdb  # slow to import

    offline: Any = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=offline) as database:
        # DuckDB must seek, and would take the user's path as a pattern or a URL.
        copy = Path(folder, "rows.parquet")
        with copy.open("wb") as file:
            shutil.copyfileobj(stream, file)
        try:
            database.execute("SET TimeZone = 'UTC'; SET threads = 1; SET enable_progress_bar = 0")
            columns = _columns(database.read_parquet(str(copy)).columns, name, settings)
            query = "SELECT to_json(struct_pack(*COLUMNS(*))) FROM read_parquet(?)"
            rows = database.execute(query, [str(copy)])
            fetched = chain.from_iterable(iter(lambda: rows.fetchmany(_ROWS_AT_ONCE), []))
            for number, (row,) in enumerate(fetched, 1):
                try:
                    cells = msgspec.json.decode(row).values()
                except msgspec.DecodeError:  # NaN, which is not JSON
                    cells = json.loads(row).values()
                yield f"{name}#{number}", as_json(dict(zip(columns, cells, strict=True)))
        except duckdb.Error as error:
            raise InvalidInputError(
                f"{name} cannot be read as Parquet ({type(error).__name__}). "
                "It may be damaged or cut short."
            ) from None


def _wanted(settings: Settings) -> dict[str, str]:
    """The names of the columns that matter, by their folded form."""
    paths = [
        *FIXED_NAMES,
        settings.id_field,
        settings.time_field,
        *settings.text_field,
        *settings.modality,
    ]
    return {_folded(name): name for path in paths for name in (path.partition(".")[0], path)}


def _folded(name: str) -> str:
    return name.strip().casefold()


def _columns(cells: list[str], name: str, settings: Settings) -> list[str]:
    """A header's names, with those that matter spelled as the settings have them."""
    wanted = _wanted(settings)
    exact = {cell for cell in cells if cell in wanted.values()}
    wanted = {folded: column for folded, column in wanted.items() if column not in exact}
    columns = [wanted.get(_folded(cell), cell) for cell in cells]
    for column in sorted({*exact, *wanted.values()}):
        if columns.count(column) > 1:
            raise InvalidInputError(f"{name} has two columns named {column!r}. Rename one.")
    return columns


def _find_header(top: list[str], name: str, settings: Settings) -> _Header | None:
    """The first line that names the text's column and most of the others; None if all are blank."""
    wanted = _wanted(settings).keys()
    texts = set(map(_folded, [*settings.text_field, *_STRUCTURED]))
    headers = [_as_header(number, line) for number, line in enumerate(top, 1) if line.strip()]
    named = [header for header in headers if texts & set(map(_folded, header.cells))]
    if named or not headers:
        return max(named, key=lambda h: len(wanted & set(map(_folded, h.cells))), default=None)
    names = next((h.cells for h in headers[:5] if _are_names(h.cells)), None)
    found = f"Columns found: {listed(filter(None, names))}. " if names else ""
    raise InvalidInputError(
        f"{name} has no column {' or '.join(map(repr, settings.text_field))}. "
        f"{found}Name the text's with --text-field. "
        "A table needs a header, and plain text files are read by giving their folder."
    )


def _are_names(cells: list[str]) -> bool:
    """Whether a line is surely a header. Without one, a table starts with a document's text."""
    words = {word for cell in cells for word in re.findall("[a-z]+", cell.lower())}
    return len(cells) > 1 and all(map(_NAME.fullmatch, cells)) and bool(words & _USUAL_NAMES)


def _as_header(number: int, line: str) -> _Header:
    try:
        sniffed = csv.Sniffer().sniff(line[:1024], ",;\t|")
        dialect = {"delimiter": sniffed.delimiter, "skipinitialspace": sniffed.skipinitialspace}
    except csv.Error:  # one column, in which a comma is only a comma
        dialect = {"delimiter": "\x1f"}
    return _Header(number, next(csv.reader([line[: limits.DOCUMENT_BYTES]], **dialect)), dialect)  # type: ignore[arg-type]


def _rows(
    lines: Iterable[str], header: _Header, name: str
) -> Iterator[tuple[int, list[str] | str]]:
    """Each row's first line number, and its cells or, where its quotes are broken, its text."""
    number, taken = header.line + 1, list[str]()
    size = 0

    def take() -> Iterator[str]:
        nonlocal size
        for line in lines:
            size += len(line)
            if size > _ROW_CHARACTERS:
                raise InvalidInputError(
                    f"The row at {name}:{number} is over {_ROW_CHARACTERS:,} characters. "
                    "Look there for a quote that is not closed."
                )
            taken.append(line)
            yield line

    reader = csv.reader(take(), strict=True, **header.dialect)
    while True:
        try:
            yield number, next(reader)
        except StopIteration:
            return
        except csv.Error:
            if header.dialect["delimiter"] in "\t\x1f":  # such files often quote nothing
                for at, line in enumerate(taken, number):
                    yield at, line.removesuffix("\n").split(header.dialect["delimiter"])
            else:
                yield number, "".join(taken)
        number, size = number + len(taken), 0
        taken.clear()


def _record(columns: list[str], cells: list[str], settings: Settings) -> Record:
    record: Record = dict(zip(columns, cells, strict=False))
    if settings.id_field in record:
        record[settings.id_field] = record[settings.id_field].strip()
    for column, kind in _STRUCTURED.items():
        if column in record and column not in settings.text_field:
            value = _structure(record.pop(column), kind)
            if value is not None:  # "tokens" may as well be a count, which is no use
                record[column] = value
    if settings.modality:
        if "modalities" in record:
            record["modalities"] = _structure(record["modalities"], dict[str, Any])
        taken = {*FIXED_NAMES, *settings.text_field, settings.time_field, settings.id_field}
        for column in settings.modality.keys() & record.keys() - taken:
            values = _structure(record[column], list[str | int | float | None])
            # A comma may be part of a name.
            record[column] = re.split("[;|]", record[column]) if values is None else values
    return record


def _structure(cell: str, kind: Any) -> Any:
    """A list or a mapping of this kind, as JSON or as pandas writes it; otherwise None."""
    cell = cell.strip()
    if not cell.startswith(("[", "{")) or len(cell) > limits.DOCUMENT_BYTES:
        return None
    with suppress(ValueError, RecursionError, msgspec.DecodeError):
        return msgspec.json.decode(cell, type=kind)
    with suppress(
        ValueError, SyntaxError, TypeError, RecursionError, MemoryError, msgspec.MsgspecError
    ):
        # A NumPy array is written without commas, and Python would join its strings.
        value = ast.literal_eval(_BETWEEN_STRINGS.sub(", ", cell))
        return msgspec.json.decode(msgspec.json.encode(value), type=kind)
    return None


def _invalid_row(origin: str, detail: str, row: list[str] | str) -> Reject:
    payload = as_json({"row": row})
    return Reject(origin, "invalid_row", detail, payload * (len(payload) <= limits.DOCUMENT_BYTES))
