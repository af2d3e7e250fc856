import random

import numpy as np

from topictide.document import Document
from topictide.settings import Settings
from topictide.text.modalities import Modalities
from topictide.text.recent import RecentKeys
from topictide.text.tokenizer import Tokenizer
from topictide.text.vocabulary import Vocabulary
from topictide.text.words import WordList, WordTable


def test_a_table_behaves_like_a_dict_and_its_frozen_copy_stays():
    rng, table, expected = random.Random(0), WordTable(), {}
    for _ in range(60):
        words = [
            "".join(rng.choices("abé語", k=rng.randrange(7))) for _ in range(rng.randrange(80))
        ]
        frozen, before = table.frozen(), [expected.get(word, -1) for word in words]
        numbers = table.add(WordList.of(words)).tolist()
        assert numbers == [expected.setdefault(word, len(expected)) for word in words]
        assert frozen.find(WordList.of(words)).tolist() == before
    assert table.words.strings() == list(expected)


def test_recent_keys_remember_their_size_and_then_let_go():
    keys = RecentKeys(100)
    assert keys.add(WordList.of("abab")).tolist() == [False, False, True, True]
    for number in range(250):
        assert keys.holds(WordList.of("a"))[0] or number >= 100
        keys.add(WordList.of([str(number)]))
    assert not keys.holds(WordList.of("a"))[0]


def test_a_vocabulary_stays_bounded_and_a_word_keeps_its_id_for_good():
    rng, stored, tokenizer = np.random.default_rng(0), {}, Tokenizer(Settings(language=["none"]))
    vocabulary = Vocabulary(
        100, lambda words: {w: stored[w] for w in words if w in stored}, Modalities({})
    )
    evictions = []
    for _ in range(200):
        documents = [Document(tokens=[f"w{n}" for n in rng.zipf(1.1, 30) % 500]) for _ in range(5)]
        vocabulary.admit(tokenizer.count(documents), evictions.append)
        assert stored.keys().isdisjoint(vocabulary.unsaved)
        stored |= vocabulary.unsaved
        vocabulary.unsaved.clear()
        words = vocabulary.table.words.strings()
        assert len(words) <= 100
        assert vocabulary.ids[: len(words)].tolist() == [stored[word] for word in words]
    assert len(evictions) > 10
    assert len(set(stored.values())) == len(stored)
    assert "w1" in words


def test_words_that_differ_in_one_byte_or_in_length_stay_apart():
    words = [
        "a" * before + odd + "a" * after
        for before in (0, 6, 7, 8, 15, 16, 23, 40)
        for odd in ("", "b", "\0")
        for after in (0, 1, 9)
    ]
    words = list(dict.fromkeys(words))
    table = WordTable()
    assert [table.add(WordList.of([word]))[0] for word in words] == list(range(len(words)))
    assert table.find(WordList.of(words[::-1])).tolist() == list(range(len(words)))[::-1]
    order = np.random.default_rng(0).permutation(len(words))
    assert table.words.take(order).strings() == [words[number] for number in order]
    shuffled = WordList.of(["pear", "apples", "apple", "zucchinis", "éclair", "Zoo"])
    assert shuffled.take(shuffled.alphabetical_order()).strings() == sorted(shuffled.strings())
