import pytest

from tests.durability.states import encoded, status_of, story, topic_of, wait_for_records
from tests.support.corpus import THEMES, records, text_about, write_jsonl
from tests.support.service import running


def test_stop_words_leave_a_live_model_for_good(own_state, serve):
    service = serve("--state", own_state)
    client = service.client()
    before = client.infer("goal")
    client.add_stop_words("Goal")
    after = client.infer("goal")
    assert (before.results[0].known_tokens, after.results[0].known_tokens) == (1, 0)
    assert after.model_version > before.model_version
    size, read = client.status().vocabulary_size, client.status().documents
    client.ingest([text_about("sport") + " goal goal"] * 50)
    assert wait_for_records(client, read + 50).vocabulary_size == size
    service.kill()

    with running(own_state, stop_words=["bank"]) as service:
        assert service.client().infer("goal bank rain").results[0].known_tokens == 1
        assert service.client().add_stop_words() == ["Goal", "bank"]


def test_topics_can_grow(tmp_path, cli):
    state, rows = tmp_path / "state", story()
    cli(
        "fit",
        write_jsonl(tmp_path / "in.jsonl", rows[:480]),
        "--state",
        state,
        "--topics",
        "4",
        "--slice",
        "1d",
    )
    with running(state) as service:
        before = {theme: topic_of(service.client(), theme) for theme in THEMES}
    with running(state, topics=20) as service:  # wider than one vector
        client = service.client()
        assert len(client.topics()) == 20
        assert {theme: topic_of(client, theme) for theme in THEMES} == before
        client.ingest(records=encoded(story(600)[2400:]))
        wait_for_records(client, 480 + 1200)
        assert topic_of(client, "volcano") not in before.values()
    assert status_of(state).topics == 20


@pytest.mark.parametrize(
    "change",
    [
        "--topics 2",
        "--slice 1w",
        "--seed 7",
        "--timezone Asia/Tokyo",
        "--language de",
        "--max-words 500",
        "--alpha 0.5",
    ],
)
def test_other_changes_are_refused_by_name(own_state, news_file, cli, change):
    before = status_of(own_state)
    refused = cli("fit", news_file, "--state", own_state, *change.split())
    assert refused.code == 1
    assert change.split()[0] in refused.stderr
    assert "--inherit" in refused.stderr
    assert status_of(own_state) == before


def test_a_rebuild_inherits_ids_and_labels(tmp_path, cli):
    old, new = tmp_path / "old", tmp_path / "new"
    path = write_jsonl(tmp_path / "in.jsonl", story(300))
    cli("fit", path, "--state", old, "--topics", "5", "--slice", "1d")
    with running(old) as service:
        client = service.client()
        ids = {theme: topic_of(client, theme) for theme in (*THEMES, "volcano")}
        used = {topic.topic_id for topic in client.topics(include_retired=True)}
        client.label(ids["volcano"], "Eruption")
        client.pin(ids["money"])
    assert len(set(ids.values())) == 5

    write_jsonl(path, story(300) + records(400, 6, themes=["comet"]))
    for _ in range(2):
        rebuilt = cli(
            "fit",
            path,
            "--state",
            new,
            "--topics",
            "6",
            "--slice",
            "1d",
            "--seed",
            "3",
            "--inherit",
            old,
        )
        assert rebuilt.code == 0, rebuilt.stderr
    with running(new) as service:
        client = service.client()
        assert {theme: topic_of(client, theme) for theme in ids} == ids
        assert topic_of(client, "comet") not in used
        assert client.topic(ids["volcano"]).topic.label == "Eruption"
        assert client.topic(ids["money"]).topic.pinned
        assert "volcano" in client.events(topic_id=ids["volcano"])[0].words
        shares = [point.share for point in client.timeline(ids["volcano"])]
        assert max(shares) == pytest.approx(60 / 367, abs=0.03)


@pytest.mark.parametrize(("first_only", "expected"), [(False, (60, 40)), (True, (50, 50))])
def test_repeats_are_skipped_across_a_restart(tmp_path, first_only, expected):
    state, rows = tmp_path / "state", records(50)
    edited = [row | {"text": row["text"] + " edited"} for row in rows[:10]]
    for sent in (rows, edited + rows[10:]):
        with running(state, topics=4, first_version_only=first_only) as service:
            service.client().ingest(records=encoded(sent))
    assert (status_of(state).documents, status_of(state).skipped) == expected


def test_the_window_of_repeats_ends(tmp_path, in_process):
    client = in_process(tmp_path / "state", topics=4, repeat_window=100).client()
    rows, sent = records(400), 0
    for some in (rows[:100], rows[:100], rows[100:200], rows[200:300], rows[300:], rows[:100]):
        client.ingest(records=encoded(some))
        status = wait_for_records(client, sent := sent + 100)
    assert (status.documents, status.skipped) == (500, 100)
