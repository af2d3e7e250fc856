"""Removes what is not the author's prose: markup, quoted mail, signatures, links and addresses.

A cheap test guards each pattern, and no pattern goes over the same text more than a few times.
"""

import html
import re

import regex

_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*+[A-Za-z]")
_ENTITY = re.compile(r"&(?:amp;)?(#?\w{1,32};)")
_QUOTED_HTML = re.compile(r"""<(?:div class=["']gmail_quote|blockquote type=["']cite)""")
_BLOCK_TAG = re.compile(r"</?(?:br|p|div)\s*+/?>", re.IGNORECASE)
_TAG = re.compile(
    r"""<(?:
        (script|style)\b (?:[^<]++|<(?!/?(?:script|style)))*+ </\1\s*+
      | !-- (?:(?!<!--|-->).)*+ --
      | (?:!doctype|\?xml|!\[(?:end)?if) [^<>]*+
      | /?[a-z][\w:-]*+ \s*+ /?
        # Only a value makes words attributes: "<Bank of Japan>" and "a<b and c>d" are prose.
      | [a-z][\w:-]*+ (?: \s++[\w:-]++= | (?:\s++[\w:-]++)++\s*+=\s*+["'] ) [^<>]*+
    )>""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_LINK_TARGET = re.compile(r"""\]\([^\s()]*+(?:\([^\s()]*+\)[^\s()]*+)?(?: "[^"\n]*+")?\)""")

_CLOSING = r"""
    (?:(?:with\ )?(?:best|kind|kindest|warm|warmest)\ )?(?:regards|wishes) | best(?=,)
  | (?:yours\ )?(?:sincerely|faithfully|truly) | cheers | (?:many\ )?thanks | thank\ you
  | all\ the\ best
  | thanks\ (?:again|in\ advance|(?:and|&)\ regards) | cordialement | saludos | atentamente
  | (?:mit\ freundlichen|viele|beste)\ grü(?:ß|ss)en?
"""
# Each rule of _MAIL and _SIGNATURE starts a line with one of these.
_OPENINGS = (
    *(">", "--", "sent from", "get outlook", "on ", "from:", "best", "kind", "warm", "regards"),
    *("with best", "with kind", "with warm", "wishes", "yours", "sincerely", "faithfully"),
    *("truly", "cheers", "thank", "many thanks", "all the best", "cordialement", "saludos"),
    *("atentamente", "mit freund", "viele"),
)
_LINE_START = rf"\n[ \t]*+(?={'|'.join(map(re.escape, _OPENINGS))})"
_LINE_END = r"[ \t\r]*+(?=\n|\Z)"
_MAIL = re.compile(
    rf"""{_LINE_START}(?:
        > [^\n]*+
      | sent\ from\ (?:my|mail\ for|yahoo|outlook)\b [^\n]{{0,50}}+ {_LINE_END}
      | get\ outlook\ for\ \w++ {_LINE_END}
      | on\ [^\n]{{1,200}}? (?:\n[^\n]{{0,100}}?)?? wrote: (?=\s*+>)
        # Each of these takes the rest of the text with it.
      | (?: --\ \r?\n
          | -{{2,}}+\ ?original\ message\ ?--
          | from:[^\n]*+\nsent:
          | on\ (?=[^\n]{{0,200}}?(?:\d:\d\d|@)) [^\n]{{1,200}}? (?:\n[^\n]{{0,100}}?)??
            wrote: {_LINE_END}
        ) .*
    )""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
# A closing is followed by a few short lines that are not sentences: a name, a title, an address.
_SIGNATURE = re.compile(
    rf"""{_LINE_START} (?:--|{_CLOSING}) [,.!]? {_LINE_END}
    (?: \s*+ (?!(?:\S++[ ]++){{4,}}\S*[.?!]{_LINE_END}) [^\n]{{1,72}}+ (?=\n|\Z) ){{0,8}}+
    \s*+\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_SIGNATURE_CHARACTERS = 500

# Scripts without spaces run straight into a link or an address, and are no part of it.
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u9fff"
_NAME = rf"(?:[^\W{_UNSPACED}]|-)"
_PATH = rf"""[^\s<>"{_UNSPACED}]*+"""
_AFTER_SCHEME = re.compile(rf"://{_PATH}")
_ZONES = ("com", "org", "net", "edu", "gov", "io", "ly", "co", "be", "uk", "de")
_AFTER_HOST = re.compile(rf"\.(?:{'|'.join(_ZONES)})/{_PATH}")
_WWW = re.compile(rf"www\.(?<!\wwww\.){_NAME}++\.{_PATH}")
_DOMAIN = regex.compile(rf"@(?:{_NAME}++\.){{1,16}}(?=\p{{L}}{{2}}){_NAME}++")
# These match backwards, from where one of the above starts.
_SCHEME = regex.compile(r"(?r)[a-z]*")
_HOST = regex.compile(r"(?r)[a-z0-9.-]*")
_MAILBOX = regex.compile(
    rf"""(?r)(?:mailto:)?(?:\{{[^{{}}]{{1,200}}\}}|"[^"]{{1,64}}"|(?:{_NAME}|[.+%'’=&])*)"""
)

# Each step leaves the words of a text alone if, with a line break before it, it holds none of its
# cues in any case. Most texts hold none, and `screening` keeps them from coming here.
MARKUP_CUES = ("\x1b[", "&", "<", "](", *(f"\n{opening}" for opening in (" ", "\t", *_OPENINGS)))
ADDRESS_CUES = ("@", "://", "www.", *(f".{zone}/" for zone in _ZONES))


def without_markup(text: str) -> str:
    """The text without HTML, Markdown's link targets, quoted replies and signatures."""
    if "\x1b" in text:
        text = _COLOUR_CODE.sub("", text)
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(f"&{entity[1]}"), text)
    if "<" in text:
        text = _TAG.sub(" ", _BLOCK_TAG.sub("\n", _QUOTED_HTML.split(text, maxsplit=1)[0]))
    if "]" in text:
        text = _LINK_TARGET.sub(" ", text)
    if "\n" in text:
        text = _MAIL.sub("", f"\n{text}")
        # From the second line on: a closing that opens the text is its subject.
        tail = text.find("\n", max(1, len(text) - _SIGNATURE_CHARACTERS))
        if tail > 0 and (signature := _SIGNATURE.search(text, tail)):
            text = text[: signature.start()]
    return text


def without_addresses(text: str) -> str:
    """Normalised text without its URLs and e-mail addresses."""
    if "@" in text:
        text = _erase(text, _DOMAIN, _MAILBOX)
    if "/" in text:
        text = _erase(_erase(text, _AFTER_SCHEME, _SCHEME), _AFTER_HOST, _HOST)
    return _WWW.sub(" ", text) if "www." in text else text


def holds_email_address(text: str) -> bool:
    return _DOMAIN.search(text) is not None


def _erase(
    text: str, ending: "re.Pattern[str] | regex.Pattern[str]", beginning: "regex.Pattern[str]"
) -> str:
    """Find each ending, then its beginning: looking for beginnings would try every word."""
    kept, done = [], 0
    for found in ending.finditer(text):
        before = beginning.match(text, done, found.start())
        kept.append(text[done : (before or found).start()])
        done = found.end()
    return " ".join([*kept, text[done:]])
