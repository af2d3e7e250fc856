import numpy as np

from topictide.analysis import diagnostics
from topictide.analysis.coherence import Company
from topictide.analysis.likes import Blocks
from topictide.analysis.planting import plant
from topictide.analysis.topic_set import TopicSet
from topictide.text.words import WordList, WordTable


def test_each_kind_of_poor_topic_is_flagged_and_no_sound_one():
    rng = np.random.default_rng(0)
    author = plant(8, rng)
    sound = author.topic_word
    chimera = np.zeros(sound.shape[1])
    chimera[np.argsort(-sound)[:, 3:5]] = 1 / 16  # two words from each topic
    poor = [0.8 * sound[2] + 0.2 * sound[3], sound.mean(axis=0), chimera, 0 * chimera]
    counts = np.vstack([10_000 * sound, 5000 * np.array(poor)]).T
    totals, table = counts.sum(axis=0), WordTable(WordList.of(author.vocabulary))
    padded = np.pad(counts, ((0, 0), (0, 4))).astype(np.float32, order="C")
    blocks = Blocks.plain(len(table), totals, len(table))
    topics = TopicSet.of(table, np.arange(12), padded, blocks, np.full(12, 0.1), 0.01)
    company = Company(diagnostics.top_words(topics, 10))
    for texts, _ in author.documents(1000, 40, rng):
        words = WordList.of(word for text in texts for word in text)
        company.add(np.cumsum([0, *map(len, texts)]), table.find(words))
    leading = np.append(np.full(8, 1 / 8), np.zeros(4))

    flags = diagnostics.junk(topics, company, totals / totals.sum(), leading)

    found = {name: np.flatnonzero(flagged).tolist() for name, flagged in flags.items()}
    assert found == {"unused": [11], "generic": [9], "incoherent": [9, 10]}
    assert diagnostics.duplicates(topics) == {8: 2}


def test_diversity_counts_distinct_words():
    assert diagnostics.diversity(np.array([[1, 2, 3], [3, 4, -1]])) == 4 / 5
