import random
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from topictide import limits
from topictide.document import Document
from topictide.errors import InvalidInputError
from topictide.settings import Settings
from topictide.text.modalities import plain_words, unmarked
from topictide.text.tokenizer import Tokenizer, normalise


@pytest.fixture(scope="module")
def english():
    return Tokenizer(Settings(language=["en"]))


def bags(tokenizer, documents):
    counts = tokenizer.count(documents)
    words = plain_words(counts.words)
    assert set(counts.indices) == set(range(len(words)))
    return [
        [(words[counts.indices[at]], counts.values[at]) for at in range(start, end)]
        for start, end in pairwise(counts.indptr)
    ]


def words_of(tokenizer, text="", **fields):
    return plain_words(tokenizer.count([Document(text, **fields)]).words)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The World's computer research, said Bob", "world computer research bob"),
        ("Don't, won’t, we'll win O'Neill's won", "win neill won"),
        ("G20 H1N1 5G 19th 1st 1990s 1.5m 42 x COVID-19", "g20 h1n1 5g covid"),
        ("Straße ﬁnance ＡＢＣ cafe\u0301 CAFÉ Acme™", "strasse finance abc café acme"),
        ("co\u00adoperate می\u200cخواهم İSTANBUL", "cooperate میخواهم istanbul"),
        ("हिन्दी भाषा, Москва 한국어", "हिन्दी भाषा москва 한국어"),
        ("北京大学，水", "北京 京大 大学 水"),
        ("東京のコンピューターは ありがとう iPhone用", "東京 コンピューター ありがとう iphone 用"),
        ("ภาษาไทย", "ภาษา ษาไท ไทย"),
        ("ខ្មែរ\u200bភាសា", "ខ្មែរ ភាសា"),
        ("call +1 (555) 123-4567 ref AB1234567 AB123456", "call ref ab123456"),
        ("a" * limits.TOKEN_BYTES + " " + "b" * (limits.TOKEN_BYTES + 1), "a" * limits.TOKEN_BYTES),
        ("", ""),
    ],
)
def test_words(english, text, expected):
    assert words_of(english, text) == expected.split()


def test_counts_are_in_order_of_first_use(english):
    documents = [Document("oil gas oil"), Document("the"), Document("coal gas")]
    assert bags(english, documents) == [[("oil", 2), ("gas", 1)], [], [("coal", 1), ("gas", 1)]]
    assert len(english.count([])) == 0


def test_stop_words_follow_each_documents_language(english):
    tags = ["", "de-AT", "EN", "none", "xx"]
    found = bags(english, [Document("the war die", language=tag) for tag in tags])
    assert [" ".join(word for word, _ in bag) for bag in found] == [
        *("war die", "the", "war die", "the war die", "war die")
    ]
    assert words_of(Tokenizer(Settings(language=["en", "de"])), "the war ends") == ["ends"]


def test_turkish_keeps_its_two_letters_i(english):
    assert words_of(english, "KADIN kadın İzmir", language="tr") == ["kadın", "izmir"]


def test_an_unknown_language_lists_the_known():
    with pytest.raises(InvalidInputError, match=r"'english'.*de, el, en"):
        Tokenizer(Settings(language=["english"]))


def test_own_stop_words_apply_to_everything():
    tokenizer = Tokenizer(Settings(language=["en"], stop_words=["ACME", "covid-19", "有限公司"]))
    assert words_of(tokenizer, "Acme COVID-19 有限公司 Krieg", language="de") == ["krieg"]
    assert words_of(tokenizer, tokens=["Acme", "the", "covid"]) == ["the", "covid"]


def test_tokens_are_taken_as_given_unless_private(english):
    kept = ["New York", "the", "x", "1987", "@bob", "a\x00b"]
    private = ["Bob@Example.com", "bob＠example.com", "+1 555 123 4567", "١٢٣٤٥٦٧", ""]
    assert words_of(english, "ignored", tokens=kept + private) == kept


def test_the_first_language_is_the_text_and_others_are_modalities():
    texts = {"fr": "la guerre", "de": "der Krieg", "en-GB": "the war"}
    tokens = Tokenizer(Settings(language=["de", "en"])).count([Document(translations=texts)]).words
    assert set(map(unmarked, tokens.strings())) == {
        ("text", "krieg"),
        ("en", "war"),
        ("fr", "guerre"),
    }


def test_any_text_gives_the_same_words_alone_in_a_batch_and_on_threads(english):
    rng = random.Random(1)
    pieces = [
        *"ab Z9'’\n<>&;@./-\x00\ud800\u0301\u200dİ水のアเก็ា្",
        "<b>",
        "&amp;",
        "http://",
        "on ",
    ]
    documents = [
        Document("".join(rng.choices([*pieces, chr(rng.randrange(0x110000))], k=rng.randrange(60))))
        for _ in range(1500)
    ]
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda document: bags(english, [document])[0], documents))
    assert alone == bags(english, documents)
    assert all(normalise(word) == word for bag in alone for word, _ in bag)


def test_half_a_character_in_a_token_is_replaced(english):
    assert words_of(english, tokens=["a\ud800 c", "b"]) == ["a? c", "b"]
