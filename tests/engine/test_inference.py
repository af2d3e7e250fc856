import pytest

from tests.support import corpus
from topictide import limits
from topictide.engine import inference
from topictide.engine.reader import open_reader
from topictide.errors import InvalidInputError
from topictide.settings import Settings
from topictide_client.v1 import topic_service_pb2 as pb


@pytest.fixture(scope="module")
def reader(fitted):
    with open_reader(Settings(state=fitted)) as reader:
        yield reader


def documents(count):
    return [pb.Document(text=record["text"]) for record in corpus.records(count, days=1)]


@pytest.mark.parametrize(("count", "cores"), [(0, 2), (64, 2), (65, 2), (300, 4), (3200, 1)])
def test_a_batch_in_any_parts_answers_as_its_documents_do_alone(reader, monkeypatch, count, cores):
    monkeypatch.setattr(inference, "_CORES", cores)
    asked = documents(count)
    alone = [reader.infer(pb.InferRequest(documents=[each])).results[0] for each in asked]
    assert list(reader.infer(pb.InferRequest(documents=asked)).results) == alone


@pytest.mark.parametrize("place", [0, 299])
def test_a_bad_document_in_any_part_fails_the_call(reader, place):
    asked = documents(300)
    asked[place].id = "x" * (limits.ID_CHARACTERS + 1)
    with pytest.raises(InvalidInputError, match="id is over"):
        reader.infer(pb.InferRequest(documents=asked))


@pytest.mark.parametrize("intervals", [False, True])
def test_no_answer_passes_the_size_of_a_message(reader, monkeypatch, intervals):
    request = pb.InferRequest(documents=documents(100), top_n=1, intervals=intervals)
    monkeypatch.setattr(limits, "MESSAGE_BYTES", reader.infer(request).ByteSize() - 1)
    with pytest.raises(InvalidInputError, match="too large"):
        reader.infer(request)
