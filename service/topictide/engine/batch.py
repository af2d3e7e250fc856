"""The unit that sources hand to the writer."""

import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from xxhash import xxh3_64_intdigest

from topictide import limits
from topictide.arrays import Array, Doubles
from topictide.document import Document, Reject, Visit
from topictide.text.counts import Counts
from topictide.text.stop_words import language_code
from topictide.text.tokenizer import Draft, Tokenizer, utf8_texts

if TYPE_CHECKING:  # it brings in the learner, which Kafka's reader process has no use for
    from topictide.engine.wave import Wave

_OF_NOTHING = xxh3_64_intdigest(b"")
_AT_ONCE = 256  # documents, so that each pass over them finds them in the cache


@dataclass
class Batch:
    """Self-contained, so that any thread or process can make one."""

    counts: Counts
    ids: Sequence[str]
    origins: Sequence[str]
    excerpts: Sequence[str]
    prose: Sequence[str]  # the start of each raw text; "" for tokens, whose order says nothing
    times: Doubles  # Unix seconds; NaN where a document has none
    digests: Array  # uint64 (documents, 2): of the id (0 if it has none), and of the content
    rejects: list[Reject] = field(default_factory=list)
    tombstones: list[str] = field(default_factory=list)  # ids to forget; "" for one with no key
    # Where each source stands after this batch, as JSON values. They commit with the model.
    positions: dict[str, Any] = field(default_factory=dict)
    lost_offsets: int = 0
    notices: list[str] = field(default_factory=list)  # kept in the status for the operator
    replayed_reasons: list[str] = field(default_factory=list)  # of rejects that are read again
    visit: Visit | None = None  # set by a file run, whose order of time can be trusted
    keeps_history_whole: bool = False  # as `fit` does
    slice_width: str = "1d"  # for a state that has none yet
    wave: "Wave | None" = None  # then workers hold the documents' words, and learn them

    def __len__(self) -> int:
        return len(self.ids)


def content_of(document: Document) -> str:
    """The document's words as one string, whichever form they came in."""
    if document.tokens is not None:
        return " ".join(document.tokens)
    return document.text or "\n".join(
        text for _, text in sorted((document.translations or {}).items())
    )


def excerpt_of(document: Document, language: str) -> str:
    """The start of its words; of translations, those in this language."""
    content = content_of(document)
    if document.tokens is None and not document.text:
        versions = sorted((document.translations or {}).items())
        content = next((text for tag, text in versions if language_code(tag) == language), content)
    return content[: limits.EXCERPT_CHARACTERS]


def prose_of(document: Document) -> str:
    return document.text[: limits.EXCERPT_CHARACTERS] if document.tokens is None else ""


def digest(text: str) -> int:
    """0 for an empty one."""
    return xxh3_64_intdigest(text.encode()) if text else 0


class Gathering:
    """A batch's numbers in the making. `add` needs the GIL, and `finish` hardly does."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._draft = tokenizer, Draft()
        self._times, self._ids, self._contents = array("d"), array("Q"), array("Q")

    def add(self, documents: Sequence[Document]) -> None:
        """It keeps none of their objects."""
        contents = texts = utf8_texts(documents)
        if not all(texts):
            contents = [t or content_of(d).encode() for t, d in zip(texts, documents, strict=True)]
        self._contents.fromlist(list(map(xxh3_64_intdigest, contents)))
        self._ids.fromlist([xxh3_64_intdigest(each.id.encode()) for each in documents])
        self._times.fromlist([math.nan if each.time is None else each.time for each in documents])
        self._tokenizer.prepare(self._draft, documents, texts)

    def finish(self) -> tuple[Counts, Doubles, Array]:
        """The counts, times and digests."""
        digests = np.column_stack([self._ids, self._contents]).astype(np.uint64)
        digests[digests == _OF_NOTHING] = 0
        return self._tokenizer.finish(self._draft), np.array(self._times), digests


def make_batch(documents: Sequence[Document], tokenizer: Tokenizer) -> Batch:
    gathering, prose = Gathering(tokenizer), list[str]()
    for first in range(0, len(documents), _AT_ONCE):
        gathering.add(some := documents[first : first + _AT_ONCE])
        prose += map(prose_of, some)
    counts, times, digests = gathering.finish()
    language = tokenizer.first_language
    return Batch(
        counts=counts,
        ids=[document.id for document in documents],
        origins=[document.origin for document in documents],
        excerpts=[p or excerpt_of(d, language) for p, d in zip(prose, documents, strict=True)],
        prose=prose,
        times=times,
        digests=digests,
    )


def batch_of(records: Sequence[Document | Reject | str | None], tokenizer: Tokenizer) -> Batch:
    """A string among the records is a tombstone's key, and None is passed over."""
    batch = make_batch([each for each in records if type(each) is Document], tokenizer)
    if len(batch) < len(records):
        batch.rejects = [each for each in records if type(each) is Reject]
        batch.tombstones = [each for each in records if type(each) is str]
    return batch
