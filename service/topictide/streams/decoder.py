"""One record's bytes to a document, or to the reason that they are not one."""

import codecs
from contextlib import suppress
from typing import TYPE_CHECKING, Any, get_args

import msgspec
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from topictide import limits
from topictide.document import Document, Encoding, Reject
from topictide.engine.messages import Reason, RecordError, check_size, document_from
from topictide.errors import InvalidInputError
from topictide.settings import Settings
from topictide.streams.fields import Fields, too_deep
from topictide.streams.framing import RegistryUnavailableError, unframe, without_message_indexes
from topictide_client.v1 import topic_service_pb2

if TYPE_CHECKING:
    from topictide.streams.avro import AvroReader

__all__ = ["REASONS", "Decoder", "RegistryUnavailableError", "parse_json"]

REASONS: tuple[str, ...] = get_args(Reason)
_decode_json = msgspec.json.Decoder().decode


class Decoder:
    def __init__(self, settings: Settings) -> None:
        self._fields = Fields(settings)
        self._format = settings.kafka_format
        self._avro = _avro_reader(settings) if self._format == "avro" else None

    def decode(
        self, payload: bytes, origin: str, encoding: Encoding = "record", time: float | None = None
    ) -> Document | Reject:
        """Bad data gives a Reject; only RegistryUnavailableError is raised.

        `time` is the source's own, for a record that names none.
        """
        form = self._format if encoding == "record" else encoding
        record: Any = None
        try:
            check_size(len(payload))
            if form == "json":
                return self._fields.document(record := parse_json(payload), origin, time)
            if form == "avro" and self._avro:
                return self._fields.document(record := self._avro.read(payload), origin, time)
            if form == "protobuf":
                document = document_from(record := _parse_protobuf(payload))
            else:
                document = Document(_as_text(payload))
        except RecordError as error:
            kept = b"" if error.reason == "too_large" else payload
            return Reject(origin, error.reason, str(error), kept, encoding, self._id(record), time)
        document.origin = origin
        if document.time is None:
            document.time = time
        return document

    def _id(self, record: Any) -> str:
        if isinstance(record, topic_service_pb2.Document):
            return record.id if len(record.id) <= limits.ID_CHARACTERS else ""
        with suppress(RecordError):
            return self._fields.id_of(record) if isinstance(record, dict) else ""
        return ""


def parse_json(payload: bytes) -> Any:
    if payload[:1] != b"{":
        payload = unframe(payload)[1].removeprefix(codecs.BOM_UTF8)
    try:
        return _decode_json(payload)
    except RecursionError:
        raise too_deep() from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        _as_text(payload)
        raise RecordError("invalid_json", f"The record is not valid JSON. {error}.") from None


def _as_text(payload: bytes) -> str:
    try:
        return payload.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise RecordError(
            "invalid_utf8", f"Byte {error.start} of the record is not UTF-8. Save it as UTF-8."
        ) from None


def _parse_protobuf(payload: bytes) -> topic_service_pb2.Document:
    schema_id, body = unframe(payload)
    with suppress(DecodeError):
        message = topic_service_pb2.Document.FromString(
            without_message_indexes(body) if schema_id else body
        )
        # Another kind of message often parses, as fields that ours does not have.
        has_words = message.text or message.tokens or message.translations
        if has_words or not len(UnknownFieldSet(message)):
            return message
    raise RecordError("invalid_protobuf", "The record is not a topictide.v1.Document message.")


def _avro_reader(settings: Settings) -> "AvroReader":
    if settings.schema_registry is None:
        raise InvalidInputError("Avro records need their schemas. Give --schema-registry URL.")
    try:
        from topictide.streams.avro import AvroReader
    except ImportError:
        raise InvalidInputError("Avro needs an extra: pip install 'topictide[avro]'") from None
    return AvroReader(settings.schema_registry.get_secret_value())
