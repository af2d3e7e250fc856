"""Confluent's wire format, which puts a schema's id before a record."""

from topictide.errors import TopictideError

SCHEMA_ID_HEADER = b"__value_schema_id"  # the Kafka header that may hold the prefix instead
_HEADER_BYTES = {b"\x00": 5, b"\x01": 17}  # a version, then a 4-byte id or a 16-byte GUID


class RegistryUnavailableError(TopictideError):
    """The schema registry did not answer. The record may be sound, so try it again later."""


def unframe(payload: bytes) -> tuple[bytes, bytes]:
    """The schema's id, empty if there is none, and the rest.

    Neither JSON nor a Protobuf message can start with a version byte.
    """
    size = _HEADER_BYTES.get(payload[:1], 0)
    return (payload[1:size], payload[size:]) if 0 < size <= len(payload) else (b"", payload)


def without_message_indexes(body: bytes) -> bytes:
    """Skip the zigzag varints, a count and then that many, that name a message in its schema."""
    count = body[0] >> 1 if body else 0  # one byte, since no schema nests 64 messages
    at = 1
    while count and at < len(body):
        count -= body[at] < 0x80
        at += 1
    return body[at:]
