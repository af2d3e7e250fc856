"""Finds a document's parts among the fields of a parsed record."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import msgspec

from topictide import limits
from topictide.document import Document
from topictide.engine.messages import RecordError, checked_id, checked_modalities
from topictide.settings import Settings
from topictide.streams.dates import DateReader
from topictide.text.modalities import TIME, field_names

Record = dict[str, Any]
FIXED_NAMES = ("tokens", "translations", "language", "modalities")
_NAMES_LISTED = 30
_CONTAINERS = frozenset({dict, list})
_TOKENS, _TRANSLATIONS = list[str], dict[str, str | None]


class Fields:
    def __init__(self, settings: Settings) -> None:
        self._text_names = settings.text_field
        self._text_is_chosen = settings.text_field != ["text"]
        self._time_name, self._id_name = settings.time_field, settings.id_field
        names = *settings.text_field, settings.time_field, settings.id_field
        self._paths = [name for name in names if "." in name]
        self._modalities = [name for name in field_names(settings.modality) if name != TIME]
        self._dates = DateReader(settings.timezone, settings.date_order)

    def document(self, record: Any, origin: str = "", time: float | None = None) -> Document:
        """The document in a record; raises RecordError. `time` is for a record that names none.

        This runs for every record, and a call costs as much as a check, so it makes few.
        """
        if type(record) is not dict:
            raise RecordError("wrong_type", 'A record must be an object, such as {"text": "..."}.')
        for value in record.values():
            if type(value) in _CONTAINERS:
                _check_depth(value, 2)
        named = self._with_paths(record) if self._paths else record
        text = tokens = translations = None
        for name in self._text_names:
            part = named.get(name)
            if type(part) is str:
                text = f"{text}\n\n{part}" if text and part else text or part
            elif part is not None:
                raise RecordError(
                    "wrong_type",
                    "The text must be a string. For a field inside it, give a path such as "
                    "--text-field payload.body.",
                )
        if text is None or not self._text_is_chosen:
            tokens = _typed(record, "tokens", _TOKENS) if "tokens" in record else None
            if "translations" in record:
                given = _typed(record, "translations", _TRANSLATIONS)
                # Parquet gives every row the same languages, with null for those that it lacks.
                translations = given and {tag: t for tag, t in given.items() if t is not None}
        if text is None and tokens is None and translations is None:
            raise RecordError(
                "missing_text",
                f"The record has no {' or '.join(map(repr, self._text_names))}. "
                f"Its fields: {names_found([record])}. Name the text's with --text-field.",
            )
        document_id = _as_id(named.get(self._id_name))
        if (moment := named.get(self._time_name)) is not None:
            moment = self._dates.seconds(moment)
        return Document(
            text or "",
            document_id,
            time if moment is None else moment,
            tokens or None,
            (_typed(record, "language", str) or "") if "language" in record else "",
            translations or None,
            origin,
            self._values(record) if self._modalities else None,
        )

    def _with_paths(self, record: Record) -> Record:
        return record | {path: look_up(record, path) for path in self._paths}

    def _values(self, record: Record) -> dict[str, list[str]]:
        """Each modality from `modalities`, or else from the field of its name."""
        found = {}
        for name in self._modalities:
            given = look_up(record.get("modalities"), name, look_up(record, name))
            values = [
                each for each in (given if type(given) is list else [given]) if each is not None
            ]
            if any(type(value) is dict or type(value) is list for value in values):
                raise RecordError(
                    "wrong_type",
                    f"{name!r} must be a value or a list of values. For a field inside it, give a"
                    " path such as --modality author.name=1.",
                )
            found[name] = [
                value
                if type(value) is str
                else msgspec.json.encode(value).decode().removesuffix(".0")
                for value in values
            ]
        return checked_modalities(found)

    def id_of(self, record: Record) -> str:
        return _as_id(look_up(record, self._id_name))


def _as_id(value: Any) -> str:
    if type(value) is str:
        return checked_id(value)
    if type(value) is int or type(value) is float:
        return checked_id(str(value).removesuffix(".0"))
    if value is None:
        return ""
    raise RecordError("wrong_type", "The id must be a string or a number.")


def look_up(value: Any, path: str, default: Any = None) -> Any:
    """The value at a path such as "payload.parts.0". A key may itself hold dots.

    A name in place of a list's index gathers that field from all of its items.
    """
    if type(value) is dict:
        if path in value:
            return value[path]
        for at, character in enumerate(path):
            if character == "." and path[:at] in value:
                return look_up(value[path[:at]], path[at + 1 :], default)
    elif type(value) is list:
        index, dot, rest = path.partition(".")
        if index.isdecimal() and int(index) < len(value):
            return look_up(value[int(index)], rest, default) if dot else value[int(index)]
        found = [look_up(each, path) for each in value if type(each) is dict]
        if found := [each for each in found if each is not None]:
            return [one for each in found for one in (each if type(each) is list else [each])]
    return default


def names_found(records: Iterable[Record]) -> str:
    """The records' field names, for a message: few, short and free of control characters."""
    paths = (path for record in records for path in islice(_paths(record), _NAMES_LISTED + 1))
    return listed(dict.fromkeys(paths))


def listed(names: Iterable[str]) -> str:
    shown = [repr(name[:60]) for name in islice(names, _NAMES_LISTED + 1)]
    return ", ".join(shown[:_NAMES_LISTED] + ["..."] * (len(shown) > _NAMES_LISTED)) or "none"


def _paths(record: Record, prefix: str = "") -> Iterator[str]:
    for key, value in record.items():
        if type(value) is dict and value and prefix.count(".") < 3:
            yield from _paths(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}"


def _typed(record: Record, name: str, kind: Any) -> Any:
    try:
        return None if record[name] is None else msgspec.convert(record[name], kind)
    except msgspec.ValidationError as error:
        raise RecordError("wrong_type", f"In {name!r}: {error}.") from None


def _check_depth(value: Any, depth: int) -> None:
    if depth > limits.NESTING_DEPTH:
        raise too_deep()
    if type(value) is list and _CONTAINERS.isdisjoint(map(type, value)):  # as tokens are
        return
    for inner in value.values() if type(value) is dict else value:
        if type(inner) is dict or type(inner) is list:
            _check_depth(inner, depth + 1)


def too_deep() -> RecordError:
    return RecordError(
        "too_deep", f"The record nests over {limits.NESTING_DEPTH} levels deep. Flatten it."
    )
