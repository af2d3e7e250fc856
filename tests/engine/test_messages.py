import pytest

from topictide import limits
from topictide.document import Document
from topictide.engine.messages import document_from
from topictide.errors import InvalidInputError
from topictide_client.v1.topic_service_pb2 import Document as Message


def test_unset_fields_are_none():
    assert document_from(Message(text="oil")) == Document("oil")


def test_every_field_carries_over():
    time = {"seconds": -2, "nanos": 500_000_000}
    message = Message(id="1", timestamp=time, tokens=["a"], language="de", translations={"en": "b"})
    assert document_from(message) == Document("", "1", -1.5, ["a"], "de", {"en": "b"})


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"text": "x" * (limits.DOCUMENT_BYTES + 1)}, "bytes"),
        ({"id": "x" * (limits.ID_CHARACTERS + 1)}, "characters"),
        ({"timestamp": {"seconds": 1614954600000}}, "years"),
    ],
)
def test_limits(fields, cause):
    with pytest.raises(InvalidInputError, match=cause):
        document_from(Message(**fields))
