import io
import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from uuid import UUID

import pytest

from topictide.document import Document
from topictide.errors import InvalidInputError
from topictide.settings import Settings
from topictide.streams.decoder import Decoder, RegistryUnavailableError

fastavro = pytest.importorskip("fastavro")

BODY = {"type": "record", "name": "Body", "fields": [{"name": "text", "type": ["null", "string"]}]}
TIME = {"name": "timestamp", "type": {"type": "long", "logicalType": "timestamp-millis"}}
POST = {"type": "record", "name": "Post", "fields": [TIME, {"name": "body", "type": "Body"}]}
ENTRY = {
    "schema": json.dumps(POST),
    "references": [{"name": "Body", "subject": "b/c", "version": 2}],
}
PAGES = {
    "/schemas/ids/1": ENTRY,
    f"/schemas/guids/{UUID(int=1)}": ENTRY,
    "/subjects/b%2Fc/versions/2": {"schema": json.dumps(BODY)},
}


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        status, page = 200, PAGES.get(self.path)
        if self.server.is_down:
            status, page = 503, {}
        elif self.headers["Authorization"] != "Basic YW5uOnNAY3JldA==":  # ann:s@cret
            status, page = 401, {"error_code": 401}
        elif page is None:
            status, page = 404, {"error_code": 40403 if self.path.startswith("/schemas") else 404}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(page).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        server.is_down = False
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def decoder_for(registry, password="s%40cret", path=""):
    url = f"http://ann:{password}@127.0.0.1:{registry.server_port}{path}"
    return Decoder(Settings(kafka_format="avro", schema_registry=url, text_field="body.text"))


def post(frame=b"\x00\x00\x00\x00\x01"):
    named, body = {}, io.BytesIO()
    fastavro.parse_schema(BODY, named)
    record = {"timestamp": datetime.fromtimestamp(60, UTC), "body": {"text": "oil"}}
    fastavro.schemaless_writer(body, fastavro.parse_schema(POST, named), record)
    return frame + body.getvalue()


def test_records_by_id_and_by_guid(registry):
    for payload in (post(), post(b"\x01" + UUID(int=1).bytes)):
        assert decoder_for(registry).decode(payload, "") == Document("oil", time=60)


def test_bad_records_are_rejected(registry):
    payloads = [post(b"\x00\x00\x00\x00\x09"), post()[:-2], b"{}"]
    reasons = [decoder_for(registry).decode(payload, "").reason for payload in payloads]
    assert reasons == ["unknown_schema", "invalid_avro", "invalid_avro"]


def test_an_outage_is_retried_and_a_known_schema_outlives_one(registry):
    decoder = decoder_for(registry)
    registry.is_down = True
    with pytest.raises(RegistryUnavailableError):
        decoder.decode(post(), "")
    for registry.is_down in (False, True):
        assert decoder.decode(post(), "").text == "oil"


@pytest.mark.parametrize("mistake", [{"password": "scret"}, {"path": "/wrong"}])
def test_a_wrong_address_rejects_nothing_and_shows_no_password(registry, mistake):
    with pytest.raises(RegistryUnavailableError, match="--schema-registry") as caught:
        decoder_for(registry, **mistake).decode(post(), "")
    assert "cret" not in str(caught.value)


def test_avro_needs_a_registry():
    with pytest.raises(InvalidInputError, match="--schema-registry"):
        Decoder(Settings(kafka_format="avro"))
