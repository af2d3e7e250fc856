import json
import random

import pytest

from topictide import limits
from topictide.document import Document, Reject
from topictide.settings import Settings
from topictide.streams.decoder import REASONS, Decoder
from topictide_client.v1 import topic_service_pb2

MESSAGE = topic_service_pb2.Document(text="oil", id="7", timestamp={"seconds": 60})
ID_FRAME, GUID_FRAME = b"\x00\x00\x00\x00\x2a", b"\x01" + bytes(range(16))


def decode(record, **settings):
    payload = record if isinstance(record, bytes) else json.dumps(record).encode()
    return Decoder(Settings(**settings)).decode(payload, "here", time=5.0)


def nested(depth):
    return b'{"text": "x", "a": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


def test_a_whole_record():
    record = {"id": 7, "timestamp": "1970-01-02", "text": "a", "tokens": ["b"], "language": "de"}
    record |= {"translations": {"en": "c"}, "modalities": {"tag": ["d"]}}
    assert decode(record) == Document("a", "7", 86400, ["b"], "de", {"en": "c"}, "here")


def test_an_empty_text_is_a_document_at_its_sources_time():
    assert decode({"text": "", "timestamp": None}) == Document(time=5.0, origin="here")


def test_chosen_fields():
    record = {"a": {"b.c": [{"d": "body"}], "at": 60}, "title": "head", "k.id": 1.0, "tokens": 2}
    fields = {"text_field": "title,gone,a.b.c.0.d", "time_field": "a.at", "id_field": "k.id"}
    assert decode(record, **fields) == Document("head\n\nbody", "1", 60, origin="here")


def test_missing_text_lists_fields_but_no_values():
    reject = decode({"id": "9", "payload": {"body": "secret"}, "\x1b[2J": 1})
    assert (reject.reason, reject.id, reject.time) == ("missing_text", "9", 5.0)
    assert "'payload.body'" in reject.detail
    assert "--text-field" in reject.detail
    assert "secret" not in reject.detail
    assert "\x1b" not in reject.detail


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"", "invalid_json"),
        (b'{"text": "cut', "invalid_json"),
        (b'{"text": "\\ud800"}', "invalid_json"),
        (b'{"text": "x", "timestamp": NaN}', "invalid_json"),
        (b'{"text": "caf\xe9"}', "invalid_utf8"),
        (b'["text"]', "wrong_type"),
        (b'{"text": 5}', "wrong_type"),
        (b'{"tokens": ["a", 1]}', "wrong_type"),
        (b'{"text": "x", "id": true}', "wrong_type"),
        (b'{"text": "x", "timestamp": true}', "wrong_type"),
        (b'{"text": null}', "missing_text"),
        pytest.param(b'{"text": "x", "id": "%s"}' % (b"i" * 513), "bad_id", id="long id"),
        pytest.param(nested(limits.NESTING_DEPTH + 1), "too_deep", id="deep"),
        pytest.param(nested(100_000), "too_deep", id="very deep"),
    ],
)
def test_rejects_keep_their_payload(payload, reason):
    reject = decode(payload)
    assert (reject.reason, reject.payload, reject.encoding) == (reason, payload, "record")


def test_limits_are_inclusive_and_oversized_payloads_are_not_kept():
    assert isinstance(decode(nested(limits.NESTING_DEPTH)), Document)
    assert isinstance(decode(b"x" * limits.DOCUMENT_BYTES, kafka_format="text"), Document)
    reject = decode(b"x" * (limits.DOCUMENT_BYTES + 1), kafka_format="text")
    assert (reject.reason, reject.payload) == ("too_large", b"")


@pytest.mark.parametrize("prefix", [b"", b"\xef\xbb\xbf", ID_FRAME, GUID_FRAME])
def test_framed_json(prefix):
    assert decode(prefix + b'{"text": "oil"}').text == "oil"


@pytest.mark.parametrize(
    "prefix", [b"", ID_FRAME + b"\x00", GUID_FRAME + b"\x00", ID_FRAME + b"\x04\x80\x01\x02"]
)
def test_framed_protobuf(prefix):
    document = decode(prefix + MESSAGE.SerializeToString(), kafka_format="protobuf")
    assert document == Document("oil", "7", 60, origin="here")


def test_another_message_is_not_an_empty_document():
    assert decode(b"\x08\x01", kafka_format="protobuf").reason == "invalid_protobuf"


def test_an_encoding_overrides_the_configured_format():
    decoder = Decoder(Settings(kafka_format="text"))
    assert decoder.decode(b'{"text": "oil"}', "", "json").text == "oil"
    assert decoder.decode(MESSAGE.SerializeToString(), "", "protobuf").text == "oil"


def test_damaged_records_never_raise():
    rng, decoder = random.Random(0), Decoder(Settings())
    dates = ["Fri, 5 Mar 2021 09:30:00 -0500", "13/03/2021 1:02 PM", "2021-03-05T10:00Z", 1.6e9]
    seeds = [("protobuf", ID_FRAME + b"\x00" + MESSAGE.SerializeToString())] + [
        ("json", json.dumps({"timestamp": date, "tokens": ["é"], "id": 1}).encode())
        for date in dates
    ]
    reasons = set()
    for _ in range(20_000):
        encoding, seed = rng.choice(seeds)
        payload = bytearray(seed)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(payload))
            noise = rng.choice([rng.randbytes(1), bytes(rng.choices(b"0129-+:./ eT[{", k=3))])
            payload[at : at + rng.randrange(3)] = noise
        result = decoder.decode(bytes(payload), "", encoding)
        reasons.add(result.reason if isinstance(result, Reject) else None)
    assert {None, "bad_date", "invalid_json", "invalid_protobuf"} <= reasons <= {None, *REASONS}
