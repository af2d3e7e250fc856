"""Our Protobuf message as a `Document`, and the limits that every document is held to."""

from typing import Literal

from topictide import limits
from topictide.document import Document
from topictide.errors import InvalidInputError
from topictide.slicing import EARLIEST, LATEST
from topictide_client.v1 import topic_service_pb2

Reason = Literal[
    "too_large",
    "too_deep",
    "invalid_utf8",
    "invalid_json",
    "invalid_protobuf",
    "invalid_avro",
    "invalid_row",
    "unknown_schema",
    "missing_text",
    "wrong_type",
    "bad_id",
    "bad_date",
    "ambiguous_date",
    "missing_date",
]


class RecordError(InvalidInputError):
    """One record cannot become a document. The message never quotes its text."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


def document_from(message: topic_service_pb2.Document) -> Document:
    check_size(message.ByteSize())
    # Asking a message for a list or a map that it lacks costs as much as all the rest.
    given = {field.name: value for field, value in message.ListFields()}
    document = Document(given.get("text", ""), language=given.get("language", ""))
    if "timestamp" in given:
        document.time = checked_time(message.timestamp.seconds + message.timestamp.nanos / 1e9)
    if "id" in given:
        document.id = checked_id(message.id)
    if "tokens" in given:
        document.tokens = message.tokens[:]
    if "translations" in given:
        document.translations = dict(message.translations)
    if "modalities" in given:
        values = {name: list(each.values) for name, each in message.modalities.items()}
        document.modalities = checked_modalities(values)
    return document


def message_from(document: Document) -> topic_service_pb2.Document:
    message = topic_service_pb2.Document(
        text=document.text,
        id=document.id,
        tokens=document.tokens,
        language=document.language,
        translations=document.translations,
    )
    for name, values in (document.modalities or {}).items():
        message.modalities[name].values.extend(values)
    if document.time is not None:
        message.timestamp.FromMicroseconds(round(document.time * 1e6))
    return message


def check_size(size: int) -> None:
    if size > limits.DOCUMENT_BYTES:
        raise RecordError(
            "too_large", f"A document is over {limits.DOCUMENT_BYTES:,} bytes. Split or shorten it."
        )


def checked_id(document_id: str) -> str:
    if len(document_id) > limits.ID_CHARACTERS:
        raise RecordError(
            "bad_id", f"An id is over {limits.ID_CHARACTERS} characters. Use a shorter one."
        )
    return document_id


def checked_modalities(modalities: dict[str, list[str]]) -> dict[str, list[str]]:
    for values in modalities.values():
        longest = max(map(len, values), default=0)
        if len(values) > limits.VALUES_PER_MODALITY or longest > limits.VALUE_CHARACTERS:
            raise RecordError(
                "too_large",
                f"A modality has at most {limits.VALUES_PER_MODALITY:,} values, of"
                f" {limits.VALUE_CHARACTERS} characters each. Check the fields of --modality.",
            )
    return dict(sorted(modalities.items()))


def checked_time(seconds: float) -> float:
    if not EARLIEST <= seconds < LATEST:
        raise RecordError("bad_date", "A time is outside the years 101 to 9899. Check its unit.")
    return seconds
