import re

import pytest

from topictide.text.cleaning import without_addresses, without_markup
from topictide.text.folding import normalise


def cleaned(text):
    return re.findall(r"\w+", without_addresses(normalise(without_markup(text))))


@pytest.mark.parametrize(
    "text",
    [
        '<!DOCTYPE html><p class="lead">printer<br/>jams</p><!-- a <b>note</b> -->',
        "<style>p {color: red}</style>printer<SCRIPT src=x>if (a<b) go()</script> jams",
        "&lt;p&gt;printer&nbsp;&amp;nbsp;j&#97;ms&lt;/p&gt;",
        '[printer](docs/help_(new).md "Help") jams',
        "\x1b[31mprinter\x1b[0m jams",
        "printer https://example.com/a?b=c www.example.org example.io/help jams",
        "printer <john.o'neil+x@mail.example.co.uk> {ann,bob}@example.edu josé＠example.es jams",
        "printer\n> old words\n>> older words\njams",
        "printer\r\n\r\nOn Monday, Ann wrote:\r\n> old words\r\njams",
        "printer jams\nOn 5 Mar 2021 at 10:02, Ann <ann@example.com>\nwrote:\nold words",
        "printer jams\n-----Original Message-----\nFrom: Ann\nold words",
        "printer jams\nFrom: Ann\nSent: Monday\nold words",
        'printer jams<div class="gmail_quote">old words</div>',
        "printer jams\n-- \nAnn Lee, who sells the very best of printers.",
        "printer jams\n\nSent from my iPhone",
        "printer jams\n\nBest regards,\nAnn Lee\nAcme Inc.\n\nOn Monday, Bob wrote:\n> old words",
        "printer jams<br>Thanks,<br>Ann",
    ],
)
def test_only_the_prose_is_left(text):
    assert cleaned(text) == ["printer", "jams"]


@pytest.mark.parametrize(
    "text",
    [
        "if a < b and c > d, or x<y and z=3, w>2",
        "Shares of <Bank of Japan> rose, as did AT&T, R&D and Amazon.com",
        "Use a <script without closing it",
        "Title\n\nOn 5 March 2021, the president wrote:\nWe will win.",
        "Hello\nThanks!\nThe printer still jams on every page.",
        "Thanks\nprinter jams",
        "Results\nBest\nmodels reach pass@1 and recall@10. Some [sic] (mostly) fail and/or stall",
        "> 50% of patients improved",
    ],
)
def test_plain_prose_loses_nothing(text):
    assert cleaned(text) == re.findall(r"\w+", text.lower())


def test_unspaced_text_beside_an_address_stays():
    assert cleaned("请联系bob@example.com或访问https://example.com/a了解") == [
        "请联系",
        "或访问",
        "了解",
    ]
