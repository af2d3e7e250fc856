"""The one form that words are compared in."""

import unicodedata

import regex

# Joiners, soft hyphens and the like. A zero-width space stays, as it parts Thai and Khmer words.
_INVISIBLES = r"[[\p{Default_Ignorable_Code_Point}\u0640]--\u200b]"
_MARKS = r"[\p{M}\uff9e\uff9f]"
_INVISIBLE = regex.compile(f"{_INVISIBLES}+", regex.VERSION1)
_INVISIBLE_OR_MARK = regex.compile(f"[{_INVISIBLES}{_MARKS}]", regex.VERSION1)
# Normalising sorts each run of marks in quadratic time. Unicode's stream-safe limit is 30.
_EXCESS_MARKS = regex.compile(f"({_MARKS}{{30}}){_MARKS}+")
# These would become letters of the word they touch, as in "acmetm".
_SIGNS = "™℠"
# Text without these needs only its ASCII in lower case. The dotless i is here for cleaning, whose
# patterns take it for an i.
UNSETTLED = rf"[{_INVISIBLES}{_MARKS}\P{{NFKC_QC=Y}}\p{{CWCF}}\p{{Cn}}ı]--\p{{ASCII}}"
_UNSETTLED = regex.compile(f"[{UNSETTLED}]", regex.VERSION1)
_ASCII = bytes(range(128))


def normalise(text: str, turkish: bool = False) -> str:
    """The text in NFKC, case folded, with nothing invisible."""
    if text.isascii() and not turkish:
        return text.lower()
    encoded = text.encode(errors="replace")
    # Often the few characters past ASCII are quotes and accented letters, which need nothing.
    others = encoded.translate(None, _ASCII).decode()
    if not (turkish or _UNSETTLED.search(others)):
        return encoded.lower().decode()
    if _INVISIBLE_OR_MARK.search(others):
        text = _EXCESS_MARKS.sub(r"\1", _INVISIBLE.sub("", text))
    for sign in _SIGNS:
        text = text.replace(sign, " ")
    text = unicodedata.normalize("NFKC", text)
    if turkish:
        text = text.replace("I", "ı")
    return unicodedata.normalize("NFC", text.casefold().replace("i\u0307", "i"))  # from İ
