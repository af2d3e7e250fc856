"""Documents to counts of their words."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from itertools import compress
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from topictide.arrays import Bools, Bytes, Ints, Longs
from topictide.document import Document
from topictide.errors import InvalidInputError
from topictide.settings import Settings
from topictide.text import scan, screening, tally
from topictide.text.cleaning import holds_email_address, without_addresses, without_markup
from topictide.text.counts import Counts
from topictide.text.folding import normalise
from topictide.text.modalities import LANGUAGE_CODE, MARK, TEXT, TIME, field_names, joined
from topictide.text.stop_words import LANGUAGES, NO_LANGUAGE, NUMERALS, language_code, stop_list
from topictide.text.words import WordList, WordTable

__all__ = ["Draft", "Tokenizer", "clean_value", "normalise", "utf8_texts"]

_TOKEN_END = bytes([scan.TOKEN_END])
_SPACES_TO_ENDS = bytes.maketrans(b" ", _TOKEN_END)


class Spans(NamedTuple):
    """Token i is `sizes[i]` bytes of `source` from `starts[i]`."""

    source: Bytes
    starts: Ints
    sizes: Bytes
    firsts: Longs  # each document's first token

    @classmethod
    def of(cls, source: Bytes, lengths: Longs) -> "Spans":
        return cls(source, *scan.split(source, lengths, scan.character_classes()))

    def distinct(self) -> tuple[WordList, Ints]:
        """The distinct words, and each token's number among them."""
        return tally.distinct(self.source, self.starts, self.sizes)


@dataclass
class _Sources:
    """One modality's texts, ready for the scan, with each one's document and stop list."""

    texts: list[bytes] = field(default_factory=list)
    owners: list[int] = field(default_factory=list)
    # By place, unless it is the model's: a language's code, or None for no list.
    lists: dict[int, str | None] = field(default_factory=dict)


class Draft:
    """Documents that have been prepared. For their words, all that is left is done by kernels."""

    def __init__(self) -> None:
        self.size = 0
        self.sources: dict[str, _Sources] = defaultdict(_Sources)
        self.values: dict[str, list[list[str]]] = defaultdict(list)


class Tokenizer:
    """Never changes once made, so any number of threads may share one."""

    def __init__(self, settings: Settings) -> None:
        languages, stop_words = settings.language, settings.stop_words
        self._fields = field_names(settings.modality)
        self._zone = ZoneInfo(settings.timezone)
        self._languages = [language_code(tag) for tag in languages]
        self._is_turkish = self._languages == ["tr"]
        self.first_language = next((code for code in self._languages if code != NO_LANGUAGE), "en")
        for tag, code in zip(languages, self._languages, strict=True):
            if code not in LANGUAGES:
                raise InvalidInputError(
                    f"No stop words are known for the language {tag!r}. Give --language one of "
                    f"{', '.join(LANGUAGES)}; with none, only your own stop words apply."
                )
        self._own = frozenset(map(normalise, stop_words))
        # In text, "covid-19" can only be met as "covid".
        cleaned = [_cleaned(word, self._is_turkish) for word in stop_words]
        pieces, _ = Spans.of(*scan.join(cleaned)).distinct()
        self.own_stop_words = sorted(self._own.union(stop_words, pieces.strings()))
        self._everywhere = WordTable(WordList.of(NUMERALS.union(self.own_stop_words)))
        lists = map(_normalised_list, self._languages)
        self._of_model = WordTable(WordList.of(NUMERALS.union(self.own_stop_words, *lists)))

    def count(self, documents: Sequence[Document]) -> Counts:
        self.prepare(draft := Draft(), documents, utf8_texts(documents))
        return self.finish(draft)

    def prepare(self, draft: Draft, documents: Sequence[Document], texts: list[bytes]) -> None:
        """Add documents to a draft. `texts` is `utf8_texts(documents)`."""
        owners = range(draft.size, draft.size + len(documents))
        draft.size = owners.stop
        for name in self._fields:
            draft.values[name] += [self._values(document, name) for document in documents]
        unusual = _unusual(documents)
        if not unusual or self._are_all_text(unusual.values()):
            return self._add(draft.sources[TEXT], owners, documents, unusual, texts)
        versions: dict[str, dict[int, Document]] = defaultdict(dict)
        for d, document in zip(owners, documents, strict=True):
            for tag, text in sorted((document.translations or {}).items()):
                versions[self._modality_of(tag)][d] = Document(text, language=tag)
            if document.text or document.tokens is not None:
                versions[self._modality_of(document.language)][d] = document
        for name, version in versions.items():
            some = list(version.values())
            self._add(draft.sources[name], version, some, _unusual(some), utf8_texts(some))
        return None

    def finish(self, draft: Draft) -> Counts:
        """This uses the draft up."""
        text = draft.sources[TEXT]
        if not self._fields and len(draft.sources) == 1 and len(text.owners) == draft.size:
            return self._count_words(text)
        parts = [
            (name, np.arange(draft.size), _count_values(draft.values[name]))
            for name in self._fields
        ]
        parts += [
            (name, np.array(sources.owners, np.int64), self._count_words(sources))
            for name, sources in sorted(draft.sources.items())
        ]
        return joined(parts, draft.size)

    def spans(self, documents: Sequence[Document]) -> Spans:
        """Every token of the documents' own texts, stop words too."""
        texts = self._scannable(documents, _unusual(documents), utf8_texts(documents))
        return Spans.of(*scan.join(texts))

    def _are_all_text(self, documents: Collection[Document]) -> bool:
        modalities = set(map(self._modality_of, {document.language for document in documents}))
        return modalities == {TEXT} and not any(document.translations for document in documents)

    def _modality_of(self, tag: str) -> str:
        code = language_code(tag)
        is_other = code != self.first_language and code not in self._fields
        return code if is_other and LANGUAGE_CODE.fullmatch(code) else TEXT

    def _values(self, document: Document, name: str) -> list[str]:
        if name == TIME and document.time is not None:
            return [datetime.fromtimestamp(document.time // 1, self._zone).date().isoformat()]
        given = (document.modalities or {}).get(name, ())
        return list(dict.fromkeys(filter(None, map(clean_value, given))))

    def _add(
        self,
        sources: _Sources,
        owners: Iterable[int],
        documents: Sequence[Document],
        unusual: dict[int, Document],
        texts: list[bytes],
    ) -> None:
        first = len(sources.texts)
        sources.texts += self._scannable(documents, unusual, texts)
        sources.owners += owners
        for d, document in unusual.items():
            if document.tokens is not None:
                sources.lists[first + d] = None
            elif document.language and (code := language_code(document.language)) in LANGUAGES:
                sources.lists[first + d] = code

    def _scannable(
        self, documents: Sequence[Document], unusual: dict[int, Document], texts: list[bytes]
    ) -> list[bytes]:
        needs, texts = screening.needs(*scan.join(texts)).tolist(), list(texts)
        every = range(len(texts))
        for d in every if self._is_turkish else {*compress(every, needs), *unusual}:
            document = documents[d]
            if document.tokens is not None:
                texts[d] = self._encode_tokens(document.tokens, texts[d])
                continue
            tag = document.language
            turkish = language_code(tag) == "tr" if tag else self._is_turkish
            if turkish or needs[d] == screening.EVERYTHING:
                texts[d] = _cleaned(document.text, turkish)
            elif needs[d] == screening.ADDRESSES:
                texts[d] = without_addresses(texts[d].lower().decode()).encode()
        return texts

    def _count_words(self, sources: _Sources) -> Counts:
        joined_texts = scan.join(sources.texts)
        sources.texts.clear()  # each step's input goes early, for the next to use its memory
        spans = Spans.of(*joined_texts)
        (words, numbers), firsts = spans.distinct(), spans.firsts
        del joined_texts, spans
        lists = np.zeros(len(sources.owners), np.int32)  # each is the model's so far
        stopped = [self._of_model.find(words) >= 0]
        if sources.lists:
            codes = {code: n for n, code in enumerate(set(sources.lists.values()), 1)}
            lists[list(sources.lists)] = [codes[code] for code in sources.lists.values()]
            stopped += [self._stopped(words, code) for code in codes]
        data, offsets, indptr, indices, values = tally.count(
            words.data, words.offsets, numbers, firsts, np.array(stopped), lists
        )
        return Counts(WordList(data, offsets), indptr, indices, values)

    def _stopped(self, words: WordList, code: str | None) -> Bools:
        if code is None:
            return np.zeros(len(words), np.bool_)
        return (self._everywhere.find(words) >= 0) | (_stop_table(code).find(words) >= 0)

    def _encode_tokens(self, tokens: list[str], spaced: bytes) -> bytes:
        together, kept = spaced.decode(), tokens
        if MARK in together:  # or a token could pass for another modality's
            kept = [token.replace(MARK, "") for token in kept]
        if "@" in together or "＠" in together or "﹫" in together:
            kept = [token for token in kept if not holds_email_address(normalise(token))]
        if self._own:
            kept = [token for token in kept if normalise(token) not in self._own]
        if kept is tokens and spaced.count(b" ") < len(tokens):  # so no token holds a space
            return spaced.translate(_SPACES_TO_ENDS) + _TOKEN_END
        return _TOKEN_END.join([each.encode(errors="replace") for each in kept]) + _TOKEN_END


def _count_values(lists: list[list[str]]) -> Counts:
    table = WordTable()
    indices = table.add(WordList.of(value for values in lists for value in values))
    indptr = np.cumsum([0, *map(len, lists)], dtype=np.int64)
    return Counts(table.words, indptr, indices, np.ones(len(indices), np.float32))


def clean_value(value: str) -> str:
    """A modality's value as the model keeps it: as given, but for its spacing and Unicode form."""
    return unicodedata.normalize("NFC", " ".join(value.split()))


def utf8_texts(documents: Sequence[Document]) -> list[bytes]:
    """Each document's text, or its tokens with spaces between them."""
    return [
        (each.text if each.tokens is None else " ".join(each.tokens)).encode("utf-8", "replace")
        for each in documents
    ]


def _unusual(documents: Sequence[Document]) -> dict[int, Document]:
    """By place, those that are more than a text in the model's language."""
    return {
        d: each
        for d, each in enumerate(documents)
        if each.tokens is not None or each.language or each.translations
    }


def _cleaned(text: str, turkish: bool) -> bytes:
    return without_addresses(normalise(without_markup(text), turkish)).encode(errors="replace")


def _normalised_list(code: str) -> list[str]:
    return normalise("\n".join(stop_list(code))).split("\n")


@cache
def _stop_table(code: str) -> WordTable:
    return WordTable(WordList.of(_normalised_list(code)))
