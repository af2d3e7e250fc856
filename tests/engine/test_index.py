"""The index of similar documents."""

import random
import time

import numpy as np
import pytest

from tests.durability.states import files_holding, query
from tests.support.corpus import THEMES, records, text_about
from tests.support.engines import opened
from topictide.document import Document
from topictide.engine.batch import make_batch
from topictide.engine.follower import open_follower
from topictide.engine.lineage import inherit
from topictide.engine.local import LocalClient
from topictide.engine.publisher import Publisher
from topictide.errors import NotFoundError
from topictide.settings import Settings
from topictide_client.v1 import topic_service_pb2 as pb

SECRET = "is at the door"  # stop words, so only stored text can hold it
LETTER = {"id": "letter", "text": f"goal bank doctor storm {SECRET}"}
EVERYTHING = " ".join(THEMES.values())


def similar(source, *ids, texts=(), count=1000):
    items = [("document", name) for name in ids]
    client = LocalClient(source.reader)
    return list(client.nearest(items, documents=texts, kind="document", count=count).neighbours)


def held(source):
    """Excerpts by id."""
    return {each.item.value: each.excerpt for each in similar(source, texts=EVERYTHING)}


def ids_of(rows):
    return {row["id"] for row in rows}


def publish(model, commit=True):
    with model.engine.writer() as writer:
        writer.publish(commit)


def test_documents_are_ranked_by_hellinger_distance(new_model):
    rng, words = random.Random(0), EVERYTHING.split()
    rows = [{"id": str(n), "text": " ".join(rng.choices(words, k=12))} for n in range(50)]
    model = new_model(topics=4, index=50).stream(records(400) + rows)
    roots = np.sqrt(model.reader.mixtures([Document(row["text"]) for row in rows]).weights)
    found = similar(model, "0")
    expected = [roots[0] @ roots[int(each.item.value)] for each in found]
    assert [each.score for each in found] == pytest.approx(expected, abs=0.005)
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
    assert {each.item.value: each.excerpt for each in found} == {
        row["id"]: row["text"] for row in rows[1:]
    }


def test_a_reader_is_recommended_what_is_like_all_that_they_read(new_model):
    both = {"id": "both", "text": f"{text_about('sport')} {text_about('money')}"}
    model = new_model(topics=4, index=500).stream([*records(400), both])
    by_ids = similar(model, "sport-0-0-0", "money-0-0-1", "long-gone", count=100)
    by_texts = similar(model, texts=[text_about("sport"), text_about("money")], count=100)
    for found in (by_ids, by_texts):
        assert found[0].item.value == "both"
        assert {each.item.value.partition("-")[0] for each in found[1:]} <= {"sport", "money"}
    assert not {"sport-0-0-0", "money-0-0-1"} & {each.item.value for each in by_ids}


def test_it_holds_the_last_documents_once_each(tmp_path):
    rng, rows = random.Random(0), records(900)
    with opened(tmp_path, topics=4, index=40) as model:
        end = 200
        model.stream(rows[:end], size=30)
        while end < len(rows):
            assert held(model).keys() == ids_of(rows[end - 40 : end])
            start, end = end, end + rng.choice([1, 3, 10, 90])
            model.stream(rows[start:end], size=7)
        assert query(tmp_path, "SELECT count(*) FROM documents WHERE until IS NULL")[0][0] <= 45
        with pytest.raises(NotFoundError):
            similar(model, rows[-41]["id"])
        model.stream([rows[-1] | {"text": "goal match"}, rows[-1] | {"text": "storm rain"}])
        assert len(similar(model, texts=EVERYTHING)) == len(held(model)) == 39
        assert held(model)[rows[-1]["id"]] == "storm rain"


def test_it_follows_the_commits_and_the_setting_through_restarts(tmp_path):
    rows = records(300)
    with opened(tmp_path, topics=4, index=100) as model:
        before = similar(model.stream(rows[:200]), texts="goal bank")
    with opened(tmp_path) as model:
        assert similar(model, texts="goal bank") == before
        publish(model.stream(rows[200:], publish=False), commit=False)
        assert held(model).keys() == ids_of(rows[200:])
    with opened(tmp_path) as model:  # as after a crash: that version was never committed
        assert similar(model, texts="goal bank") == before
        assert held(model.stream(rows[200:250])).keys() == ids_of(rows[150:250])
    with opened(tmp_path, index=10) as model:
        assert held(model).keys() == ids_of(rows[240:250])
    with opened(tmp_path, index=0) as model:
        model.stream(rows[250:])
    assert not query(tmp_path, "SELECT 1 FROM documents WHERE until IS NULL")


@pytest.mark.parametrize("how", ["forget", "tombstone", "early tombstone"])
def test_a_forgotten_document_goes_altogether(tmp_path, how):
    with opened(tmp_path, topics=4, index=100) as model:
        model.stream(records(200)).stream([LETTER], publish=how != "early tombstone")
        assert ("letter" in held(model)) == (how != "early tombstone")
        if how == "forget":
            assert model.engine.editor.forget(pb.ForgetRequest(ids=["letter"])).erased == 1
            assert not files_holding(tmp_path, SECRET)
        else:
            with model.engine.writer() as writer:
                writer.intake.take(make_batch(["letter"], writer.intake.tokenizer))
            publish(model)
        assert "letter" not in held(model)
        assert not query(tmp_path, "SELECT 1 FROM documents WHERE id = 'letter'")
        newer = records(1, seed=1)
        assert similar(model.stream(newer), texts=LETTER["text"])[0].score < 0.9
        assert ids_of(newer) < held(model).keys()


def test_without_its_text_a_document_is_still_found(tmp_path, monkeypatch):
    with opened(tmp_path / "never", topics=4, index=9, store_text=False) as model:
        assert held(model.stream([*records(200), LETTER]))["letter"] == ""
    with opened(tmp_path / "expired", topics=4, index=9, text_retention_days=1) as model:
        assert SECRET in held(model.stream([*records(200), LETTER]))["letter"]
        later = time.time() + 86_401
        monkeypatch.setattr(time, "time", lambda: later)
        with model.engine.writer() as writer:
            writer.expire_text()
        assert held(model)["letter"] == ""
    assert not files_holding(tmp_path / "never", SECRET)
    assert not files_holding(tmp_path / "expired", SECRET)


def test_births_and_inherited_ids_leave_mixtures_their_meaning(tmp_path):
    with opened(tmp_path / "old", topics=5, slice="1d", seed=1) as old:
        old.stream(records(400, 1))
    with opened(tmp_path / "new", topics=5, slice="1d", index=5000) as model:
        model.stream(records(1600, 4))
        model.stream(records(400, 1, themes=(*THEMES, "volcano"), first_day=4))
        assert model.events("birth")
        inherit(model.engine, tmp_path / "old")
    with opened(tmp_path / "new") as model:
        for theme in (*THEMES, "volcano"):
            found = similar(model, texts=text_about(theme), count=80)
            assert {each.item.value.partition("-")[0] for each in found} == {theme}


def test_a_replica_has_the_learners_index(new_model, tmp_path):
    model, store = new_model(topics=4, index=64).stream(records(200)), str(tmp_path / "store")
    publisher = Publisher(model.engine, store)
    with open_follower(Settings(replica_of=store)) as follower:
        for turn in range(1, 9):
            rows = records(turn * turn, seed=turn)
            model.stream(rows)
            if turn % 3 == 0:
                model.engine.editor.forget(pb.ForgetRequest(ids=[rows[0]["id"]]))
            publisher.publish()
            follower.catch_up()
            assert held(follower) == held(model) != {}
            assert similar(follower, rows[-1]["id"], count=1)[0].score == pytest.approx(
                similar(model, rows[-1]["id"], count=1)[0].score
            )
