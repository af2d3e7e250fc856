from tests.durability.states import query
from topictide.document import Reject
from topictide.engine.batch import make_batch
from topictide.engine.engine import Engine
from topictide.settings import Settings


def test_a_parcel_goes_once_it_is_committed_and_not_again_on_a_failing_disk(tmp_path):
    with Engine(Settings(state=tmp_path, topics=4, dead_letter_topic="dead")) as engine:
        with engine.writer() as writer:
            writer.intake.take(make_batch([Reject("here", "bad_id", "")], writer.intake.tokenizer))
            writer.publish(commit=False)
            assert engine.outbox.waiting("rejects", 9) == []
            writer.publish(commit=True)
        assert engine.outbox.waiting("events", 9) == []
        (parcel,) = engine.outbox.waiting("rejects", 9)

        engine.database._writer.execute("PRAGMA query_only = ON")
        engine.outbox.mark_sent([parcel.number])
        assert engine.outbox.waiting("rejects", 9) == []
        assert query(tmp_path, "SELECT count(*) FROM outbox") == [(1,)]
        engine.database._writer.execute("PRAGMA query_only = OFF")
        assert engine.outbox.waiting("rejects", 9) == []
        assert query(tmp_path, "SELECT count(*) FROM outbox") == [(0,)]
