import json

import pytest

from tests.support.service import eventually


@pytest.fixture(params=["--state", "--server"])
def where(request, own_state, in_process):
    return request.param, own_state if request.param == "--state" else in_process(own_state).grpc


def test_a_label_stays_text(cli, where):
    topic_id = cli("topics", *where, "--json").json[0]["topic_id"]
    label = "[bold]sport[/x] :smile:"
    assert cli("label", topic_id, label, *where).code == cli("pin", topic_id, *where).code == 0
    assert f'"{label}", pinned' in cli("topics", *where).stdout
    cli("pin", topic_id, "--off", *where)
    topic = cli("topics", *where, "--json").json[0]
    assert (topic["label"], topic["pinned"]) == (label, False)


def test_a_stop_word_leaves_the_topics(cli, where):
    word = cli("topics", *where, "--json").json[0]["words"][0]
    assert word in cli("stop-words", word.upper(), *where).stdout.lower()
    assert all(word not in topic["words"] for topic in cli("topics", *where, "--json").json)


def test_forget_erases_an_excerpt(cli, where):
    topic_id = cli("topics", *where, "--json").json[0]["topic_id"]
    document = cli("topic", topic_id, *where, "--json").json["documents"][0]
    assert document["excerpt"]
    assert cli("forget", document["id"], *where).code == 0
    after = cli("topic", topic_id, *where, "--json").json["documents"]
    assert not any(each["excerpt"] for each in after if each["id"] == document["id"])


def test_a_replayed_reject_that_is_still_bad_comes_back(cli, where):
    (before,) = cli("rejects", *where, "--json").json
    assert "1 record" in cli("rejects", "--replay", *where).stdout
    (after,) = eventually(lambda: cli("rejects", *where, "--json").json)
    assert after["payload"] == before["payload"]
    assert after["time"] > before["time"]


def test_escape_codes_do_not_reach_the_terminal(cli, news_file, tmp_path):
    records = [json.loads(line) for line in news_file.read_text().splitlines()[:200]]
    path = tmp_path / "in.jsonl"
    path.write_text(
        "\n".join(json.dumps(r | {"text": f"\x1b[2J\x9b {r['text']}"}) for r in records)
    )
    state = ["--state", tmp_path / "state"]
    cli("fit", path, *state, "--topics", "2")
    topic_id = cli("topics", *state, "--json").json[0]["topic_id"]
    for flags in ([], ["--json"]):
        shown = cli("topic", topic_id, *state, *flags).stdout
        assert "[2J" in shown
        assert not {"\x1b", "\x9b"} & set(shown)


def test_back_up_while_serving_and_restore(cli, own_state, in_process, tmp_path):
    service = in_process(own_state)
    assert cli("backup", tmp_path / "backup", "--state", own_state).code == 0
    assert cli("restore", tmp_path / "backup", "--state", tmp_path / "restored").code == 0
    assert cli("topics", "--state", tmp_path / "restored") == cli(
        "topics", "--server", service.grpc
    )


def test_a_rebuilt_state_inherits_labels(cli, own_state, news_file, tmp_path):
    old = max(cli("topics", "--state", own_state, "--json").json, key=lambda topic: topic["share"])
    cli("label", old["topic_id"], "Kept", "--state", own_state)
    flags = ["--topics", "6", "--slice", "1d", "--seed", "5"]
    cli("fit", news_file, "--state", tmp_path / "a", *flags, "--inherit", own_state)
    cli("fit", news_file, "--state", tmp_path / "b", *flags)
    cli("inherit", own_state, "--state", tmp_path / "b")
    for name in "ab":
        topics = cli("topics", "--state", tmp_path / name, "--json").json
        assert [t["topic_id"] for t in topics if t["label"] == "Kept"] == [old["topic_id"]]


def test_a_fit_on_nothing_but_stop_words_says_so(cli, tmp_path):
    path = tmp_path / "in.jsonl"
    path.write_text('{"text": "the and of 42"}\n')
    result = cli("fit", path, "--state", tmp_path / "state")
    assert (result.code, result.stdout) == (1, "")
    assert "no words to learn" in result.stderr
