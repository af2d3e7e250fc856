import random

import pytest

from topictide.text import scan
from topictide.text.cleaning import without_addresses, without_markup
from topictide.text.folding import normalise
from topictide.text.screening import ADDRESSES, NOTHING, needs


def passed(texts, need=NOTHING):
    found = needs(*scan.join([text.encode() for text in texts]))
    return [text for text, its_need in zip(texts, found, strict=True) if its_need == need]


def test_cleaning_would_not_change_a_text_that_passes():
    rng = random.Random(0)
    pieces = [
        *"\n\n\n\n  \t\r>é™＠",
        *("River", "&amp;", "<B>", "](x)", "\x1b[1m", "a@b.fr", "FTP://x", "WWW.a.b", "a.Com/b"),
        *("-- \n", "Sent from my pad", "On 1:22 Al wrote:", "From: a\nSent:", "sıncerely"),
        *("With kind regards", "Best,", "Yours truly", "THANKS", "Viele Grüsse", "Cheers"),
    ]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(6))) for _ in range(20_000)]
    texts += [f"{'x' * rng.randrange(70)} {text}" for text in texts]  # across the blocks' edges
    for need, clean in ((NOTHING, str), (ADDRESSES, without_addresses)):
        some = passed(texts, need)
        assert len(some) > 2000
        for text in some:
            cleaned = without_addresses(normalise(without_markup(text)))
            assert cleaned.split() == clean(text.encode().lower().decode()).split(), text


def test_full_normalising_would_not_change_a_character_that_passes():
    characters = "".join(passed([chr(c) for c in (*range(0x80, 0xD800), *range(0xE000, 0x20000))]))
    assert len(characters) > 50_000
    assert normalise(f"É{characters}") == f"é{characters}"  # the capital rules out the short cut


@pytest.mark.parametrize(
    "text", ["", "A Title\n\nWe ask: and/or [1]?", "the café’s “best”", "北京大学", "война и мир"]
)
def test_ordinary_prose_passes_whatever_is_beside_it(text):
    assert passed(["<b>", text, "> quoted"]) == [text]
