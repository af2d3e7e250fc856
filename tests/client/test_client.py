import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC

import grpc
import pytest

from tests.support.service import PATIENCE, eventually, running
from topictide_client import Client, Document


@pytest.fixture
def client(served):
    with served.client() as client:
        yield client


class SmallPages(Client):
    pages = 0

    def call(self, method, request):
        request.page_size = 1
        self.pages += 1
        return super().call(method, request)


def text_of(topic):
    return " ".join(word.word for word in topic.words[:5])


def test_infer_takes_texts_or_documents_and_keeps_their_order(client):
    first, second = sorted(client.topics(), key=lambda topic: -topic.share)[:2]
    documents = [text_of(first), Document(tokens=text_of(second).split()), ""]
    answer = client.infer(documents, top_n=1)
    assert [list(result.topic_ids) for result in answer.results] == [
        [first.topic_id],
        [second.topic_id],
        [],
    ]
    assert client.infer(documents[0], top_n=1).results[:] == answer.results[:1]
    assert [each.results[0] for each in client.stream(documents, top_n=1)] == answer.results[:]


def test_paging_gives_what_one_page_gives(served, client):
    topic = client.topics()[0]
    questions = [
        lambda c: c.topics(include_retired=True),
        lambda c: c.slices(),
        lambda c: c.timeline(topic.topic_id),
        lambda c: c.word_path(topic.words[0].word),
        lambda c: c.compare(),
        lambda c: c.events(),
    ]
    for ask in questions:
        with SmallPages(served.grpc) as paged:
            assert ask(paged) == ask(client)
            assert paged.pages > 1


def test_times_pick_slices(client):
    slices = client.slices()
    start = slices[1].start.ToDatetime(UTC)
    assert client.slices(since=start, until=slices[3].start.ToDatetime()) == slices[1:3]
    assert client.compare(after=start).before.start == slices[0].start
    shares = {topic.topic_id: topic.share for topic in client.topics(at=start)}
    assert [shares[each] for each in slices[1].topic_ids] == pytest.approx(slices[1].shares[:])
    assert client.topics(at=start, as_known_then=True) != client.topics(at=start)


def test_ingest_counts_a_retry_once(own_state, in_process):
    with in_process(own_state).client() as client:
        before = client.status().documents
        assert not client.ingest("one text", request_id="r").repeated
        assert client.ingest("one text", request_id="r").repeated
        assert client.ingest(["two texts"], records=[b'{"text": "three texts"}']).received == 2
        eventually(lambda: client.status().documents == before + 3)


def test_ingest_and_watch_carry_on_across_a_restart(own_state):
    with ThreadPoolExecutor(2) as threads:
        with running(own_state) as service:
            client = service.client()
            known = client.events()
            watch = client.watch(after=known[0].event_id)
            assert [next(watch) for _ in known[1:]] == known[1:]
            following = threads.submit(next, watch)
            moment = client.slices()[-1].end
        story = [
            Document(
                text=f"volcano lava eruption crater ash magma {'x' * (3 + n)}", timestamp=moment
            )
            for n in range(100)
        ]
        stored = threads.submit(client.ingest, story)
        with running(own_state, grpc=service.grpc, checkpoint_seconds=0.2), client:
            assert stored.result(PATIENCE).received == len(story)
            assert following.result(PATIENCE) == client.events()[len(known)]


def test_a_deadline_applies():
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        Client(f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.2) as client,
        pytest.raises(grpc.RpcError) as caught,
    ):
        client.status()
    assert caught.value.code() is grpc.StatusCode.DEADLINE_EXCEEDED
