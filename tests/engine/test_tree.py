"""The levels above the topics, on planted trees."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from tests.support import corpus
from topictide.analysis.planting import plant
from topictide.engine.local import LocalClient

TOPICS, PARENTS = 20, 4
FAMILY = np.arange(TOPICS) * PARENTS // TOPICS


def planted(sharing, random):
    if sharing == "words":
        return plant(TOPICS, random, parents=PARENTS)
    together = np.where(np.eye(TOPICS), 1, 0.5 * (FAMILY[:, None] == FAMILY))
    return replace(plant(TOPICS, random), covariance=6 * together)


def fit(cli, folder, author, random, *flags):
    batches = author.documents(2000, 60, random)
    rows = [{"tokens": tokens} for documents, _ in batches for tokens in documents]
    path = corpus.write_jsonl(folder / "planted.jsonl", rows)
    flags = f"--topics={TOPICS}", f"--levels={PARENTS}", *flags
    assert cli("fit", path, "--state", folder / "state", *flags).code == 0
    return folder / "state"


def parents_of(client, author, random):
    """The main parent of the topic that a long text of each planted topic falls to."""
    texts = author.write(np.eye(TOPICS), np.full(TOPICS, 300), random.random(300 * TOPICS))
    leaves = {node.node_id: node for node in client.tree() if node.level == 1}
    mixtures = client.infer(list(map(" ".join, texts))).results
    return np.array([leaves[each.topic_ids[0]].parents[0].node_id for each in mixtures])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sharing", ["words", "documents"])
def test_children_get_the_right_parent(cli, in_process, tmp_path, sharing, seed):
    random = np.random.default_rng(seed)
    author = planted(sharing, random)
    client = in_process(fit(cli, tmp_path, author, random, f"--seed={seed}")).client()
    meetings = np.zeros((PARENTS, PARENTS))
    np.add.at(meetings, (FAMILY, parents_of(client, author, random)), 1)
    assert meetings[linear_sum_assignment(meetings, maximize=True)].sum() >= 0.9 * TOPICS


def test_a_parent_has_the_words_that_its_children_share(cli, in_process, tmp_path):
    random = np.random.default_rng(0)
    author = planted("words", random)
    service = in_process(fit(cli, tmp_path, author, random))
    client = service.client()
    nodes, parents = list(client.tree()), parents_of(client, author, random)
    for family in range(PARENTS):
        node = nodes[np.bincount(parents[family == FAMILY]).argmax()]
        shared = author.topic_word[family == FAMILY].min(axis=0)
        # With about half of the seeds, one place goes to a word that only some children have.
        assert len(set(node.words) - set(author.vocabulary[np.argsort(-shared)[:20]])) <= 1
        assert len(node.words) == 10
        assert node.label.split(", ")[0] in node.words

    lines = iter(cli("tree", "--server", service.grpc, "--words", "10").stdout.splitlines())
    ranked = sorted(nodes, key=lambda node: -node.share)
    for top in (node for node in ranked if not node.level):
        assert next(lines) == f"{top.share:5.1%}  {', '.join(top.words)}"
        children = [n for n in ranked if n.level and n.parents[0].node_id == top.node_id]
        assert sum(child.share for child in children) == pytest.approx(top.share)
        for child in children:
            assert next(lines).startswith(f"  {child.share:5.1%}  topic {child.node_id}: ")
            assert sum(link.weight for link in child.parents) <= 1 + 1e-9
    assert next(lines, None) is None


def test_a_newborn_topic_has_a_parent_and_a_background_topic_none(new_model, cli):
    model = new_model(topics=7, slice="1d", background=1, levels=[2, 3])
    model.stream(corpus.records(1600, 4))
    model.stream(corpus.records(400, 1, themes=(*corpus.THEMES, "volcano"), first_day=4))
    newborn = model.events("birth")[-1].topic_id
    model.label(newborn, label="Etna")
    nodes = LocalClient(model.reader).tree()
    assert [node.level for node in nodes] == [0] * 2 + [1] * 3 + [2] * 7
    (background,) = (topic.topic_id for topic in model.topics() if topic.background)
    assert [n.node_id for n in nodes if n.level and not n.parents] == [background]
    assert [n.node_id for n in nodes if n.label == "Etna"] == [newborn]
    lines = cli("tree", "--state", model.engine.settings.state).stdout.splitlines()
    assert (len(lines), lines[-2]) == (13, "Without a parent:")
    assert any(f'topic {newborn} "Etna": ' in line for line in lines)


def test_a_model_without_levels_says_so(cli, served):
    assert "Fit a new state with --levels" in cli("tree", "--server", served.grpc).stderr
