"""Avro records, read by the schema that a Confluent-compatible registry holds for each."""

import base64
import io
from functools import lru_cache
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen
from uuid import UUID

import fastavro
import msgspec

from topictide import limits
from topictide.engine.messages import RecordError
from topictide.errors import InvalidInputError
from topictide.streams.framing import RegistryUnavailableError, unframe

_TIMEOUT_SECONDS = 5
_NOT_REGISTERED = (40401, 40402, 40403)  # the registry's codes for a subject, version and schema


class _Reference(msgspec.Struct):
    subject: str
    version: int


class _Entry(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[_Reference] | None = None


class _Refusal(msgspec.Struct):
    error_code: int


class AvroReader:
    def __init__(self, registry_url: str) -> None:
        url = urlsplit(registry_url)
        if url.scheme not in ("http", "https") or not url.hostname:
            raise InvalidInputError("--schema-registry must be an http:// or https:// address.")
        credentials, _, host = url.netloc.rpartition("@")
        self._base = f"{url.scheme}://{host}{url.path.rstrip('/')}"
        self._credentials = base64.b64encode(unquote(credentials).encode()).decode()
        self._schema = lru_cache(1024)(self._load_schema)

    def read(self, payload: bytes) -> Any:
        """The record, in the types that JSON has."""
        schema_id, body = unframe(payload)
        if not schema_id:
            raise RecordError("invalid_avro", "The record does not start with a schema's id.")
        schema = self._schema(schema_id)
        try:
            return msgspec.to_builtins(fastavro.schemaless_reader(io.BytesIO(body), schema, None))
        except Exception:  # fastavro lets out whatever bad bytes happen to cause
            raise RecordError("invalid_avro", "The record does not match its schema.") from None

    def _load_schema(self, schema_id: bytes) -> Any:
        if len(schema_id) == 4:
            return self._parse(f"/schemas/ids/{int.from_bytes(schema_id)}", {}, set())
        return self._parse(f"/schemas/guids/{UUID(bytes=schema_id)}", {}, set())

    def _parse(self, path: str, named: dict[str, Any], seen: set[str]) -> Any:
        entry = self._fetch(path)
        if entry.schema_type != "AVRO":
            raise RecordError("unknown_schema", f"{path} is not Avro. Check --kafka-format.")
        for reference in entry.references or []:
            inner = f"/subjects/{quote(reference.subject, safe='')}/versions/{reference.version}"
            if inner not in seen:
                seen.add(inner)
                self._parse(inner, named, seen)
        try:
            return fastavro.parse_schema(msgspec.json.decode(entry.schema), named)
        except Exception:
            raise RecordError("unknown_schema", f"{path} is not a valid Avro schema.") from None

    def _fetch(self, path: str) -> _Entry:
        request = Request(self._base + path)
        if self._credentials:
            request.add_unredirected_header("Authorization", f"Basic {self._credentials}")
        try:
            try:
                with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
                    return msgspec.json.decode(response.read(limits.MESSAGE_BYTES), type=_Entry)
            except HTTPError as refusal:
                with refusal:
                    if refusal.code == 404 and _says_not_registered(refusal.read(1 << 16)):
                        raise RecordError(
                            "unknown_schema", f"The schema registry has no {path}."
                        ) from None
                raise
        except (OSError, HTTPException, msgspec.DecodeError) as error:
            raise RegistryUnavailableError(
                f"The schema registry at {self._base} gave no schema ({error}). "
                "Check that it is up, and the address and credentials in --schema-registry."
            ) from None


def _says_not_registered(body: bytes) -> bool:
    """A 404 from a wrong address must not reject every record."""
    try:
        return msgspec.json.decode(body, type=_Refusal).error_code in _NOT_REGISTERED
    except msgspec.DecodeError:
        return False
