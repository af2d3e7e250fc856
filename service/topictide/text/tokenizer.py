"""Documents to counts of their words."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import accumulate

import numpy as np
import regex

from topictide.arrays import Bools, Ints, Longs
from topictide.document import Document
from topictide.errors import InvalidInputError
from topictide.text import scan
from topictide.text.cleaning import holds_email_address, without_addresses, without_markup
from topictide.text.counts import Counts
from topictide.text.stop_words import NUMERALS, language_code, stop_lists
from topictide.text.words import WordList, WordTable

# Joiners, soft hyphens and the like. A zero-width space stays, as it parts Thai and Khmer words.
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\u0640--\u200b]+", regex.VERSION1)
# Normalising sorts each run of marks in quadratic time. Unicode's stream-safe limit is 30.
_EXCESS_MARKS = regex.compile(r"([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]+")
_TOKEN_END = bytes([scan.TOKEN_END])
_TOKENS_AT_ONCE = 1 << 15  # a word table makes room as if all were new, and should stay in cache
_MODEL_LIST, _NO_LIST = 0, 1


def normalise(text: str) -> str:
    """The text in the form that words are compared in: NFKC, case folded, nothing invisible."""
    if text.isascii():
        return text.lower()
    text = _EXCESS_MARKS.sub(r"\1", _INVISIBLE.sub("", text))
    folded = unicodedata.normalize("NFKC", text).casefold()
    return unicodedata.normalize("NFC", folded.replace("i\u0307", "i"))  # as İ folds to i and a dot


class Tokenizer:
    """Never changes once made, so any number of threads may share one."""

    def __init__(self, languages: Sequence[str], stop_words: Sequence[str] = ()) -> None:
        self._languages = [language_code(tag) for tag in languages]
        known = _normalised_lists()
        for tag, code in zip(languages, self._languages, strict=True):
            if code not in known:
                raise InvalidInputError(
                    f"No stop words are known for the language {tag!r}. Give --language one of "
                    f"{', '.join(known)}; with none, only your own stop words apply."
                )
        self._own = frozenset(map(normalise, stop_words))
        # In text, "covid-19" can only be met as "covid".
        pieces, _ = _split([self._encode_text(word, "") for word in stop_words])
        everywhere = NUMERALS.union(self._own, pieces.strings())
        of_model = everywhere.union(*(known[code] for code in self._languages))
        self._list_numbers = {code: number for number, code in enumerate(known, _NO_LIST + 1)}
        self._stop_words, self._stopped = _stop_table(
            [of_model, frozenset(), *(words | everywhere for words in known.values())]
        )

    def count(self, documents: Sequence[Document]) -> Counts:
        prepared = [self._prepare(document) for document in documents]
        tokens, firsts = _split([source for source, _ in prepared])
        words, numbers = _distinct(tokens)
        lists = np.array([number for _, number in prepared], np.int32)
        used, indptr, indices, values = scan.tally(
            numbers, firsts, self._stop_words.find(words), self._stopped, lists
        )
        return Counts(words.take(used), indptr, indices, values)

    def _prepare(self, document: Document) -> tuple[bytes, int]:
        """What the scan reads of a document, and the number of its stop list."""
        if document.tokens is not None:
            return self._encode_tokens(document.tokens), _NO_LIST
        text, tag = document.text, document.language
        if not text and document.translations:
            tag = min(document.translations, key=self._preference)
            text = document.translations[tag]
        code = tag and language_code(tag)
        return self._encode_text(text, code), self._list_numbers.get(code, _MODEL_LIST)

    def _preference(self, tag: str) -> tuple[int, str, str]:
        code = language_code(tag)
        return [*self._languages, code].index(code), code, tag

    def _encode_text(self, text: str, code: str) -> bytes:
        text = without_markup(text)
        if code == "tr" or (not code and self._languages == ["tr"]):
            text = unicodedata.normalize("NFC", _EXCESS_MARKS.sub(r"\1", text)).replace("I", "ı")
        return without_addresses(normalise(text)).encode(errors="replace") + b" "

    def _encode_tokens(self, tokens: list[str]) -> bytes:
        joined = " ".join(tokens)
        if "@" in joined or "＠" in joined or "﹫" in joined:
            tokens = [token for token in tokens if not holds_email_address(normalise(token))]
        if self._own:
            tokens = [token for token in tokens if normalise(token) not in self._own]
        return _TOKEN_END.join(map(str.encode, tokens)) + _TOKEN_END


@cache
def _normalised_lists() -> dict[str, frozenset[str]]:
    return {
        code: frozenset(normalise("\n".join(words)).split("\n"))
        for code, words in stop_lists().items()
    }


def _stop_table(lists: list[frozenset[str]]) -> tuple[WordTable, Bools]:
    """Every stop word, and which lists hold it. The last column, -1, is for all other words."""
    table = WordTable()
    numbers = table.add(WordList.of(word for words in lists for word in words))
    stopped = np.zeros((len(lists), len(table) + 1), np.bool_)
    stopped[np.repeat(np.arange(len(lists)), [len(words) for words in lists]), numbers] = True
    return table, stopped


def _split(sources: list[bytes]) -> tuple[WordList, Longs]:
    ends = np.fromiter(accumulate(map(len, sources)), np.int64, len(sources))
    source = np.frombuffer(b"".join(sources), np.uint8)
    data, offsets, firsts = scan.split(source, ends, scan.character_classes())
    return WordList(data, offsets), firsts


def _distinct(tokens: WordList) -> tuple[WordList, Ints]:
    """The distinct words, and each token's number among them."""
    table = WordTable()
    numbers = np.empty(len(tokens), np.int32)
    for first in range(0, len(tokens), _TOKENS_AT_ONCE):
        last = first + _TOKENS_AT_ONCE
        numbers[first:last] = table.add(WordList(tokens.data, tokens.offsets[first : last + 1]))
    return table.words, numbers
