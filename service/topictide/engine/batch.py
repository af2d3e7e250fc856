"""The unit that sources hand to the writer."""

import math
from array import array
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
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

# A string is a tombstone's key, and None is passed over.
Record = Document | Reject | str | None

_OF_NOTHING = xxh3_64_intdigest(b"")
AT_ONCE = 256  # documents, so that each pass over them finds them in the cache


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


class Strings(Sequence[str]):
    """Kept as one block of bytes, which is small and quick to send. The writer reads few."""

    def __init__(self) -> None:
        self._data, self._ends = bytearray(), array("q", [0])

    def extend(self, strings: Iterable[str]) -> None:
        encoded = list(map(str.encode, strings))
        self._ends.fromlist(list(accumulate(map(len, encoded), initial=self._ends.pop())))
        self._data += b"".join(encoded)

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, place: Any) -> Any:
        place = range(len(self))[place]
        return self._data[self._ends[place] : self._ends[place + 1]].decode()

    def __iter__(self) -> Iterator[str]:
        return (self._data[start:end].decode() for start, end in pairwise(self._ends))


class BatchMaker:
    """Takes records as they come, so that their texts need not wait in memory for the last."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._gathering, self._language = Gathering(tokenizer), tokenizer.first_language
        self._ids, self._origins, self._prose = Strings(), Strings(), Strings()
        self._excerpts = self._prose  # until they differ
        self._rejects: list[Reject] = []
        self._tombstones: list[str] = []

    def add(self, records: Sequence[Record]) -> None:
        documents = [each for each in records if type(each) is Document]
        if len(documents) < len(records):
            self._rejects += [each for each in records if type(each) is Reject]
            self._tombstones += [each for each in records if type(each) is str]
        if not documents:
            return
        self._gathering.add(documents)
        self._ids.extend([document.id for document in documents])
        self._origins.extend([document.origin for document in documents])
        prose = list(map(prose_of, documents))
        if self._excerpts is self._prose and not all(prose):
            self._excerpts = deepcopy(self._prose)
        if self._excerpts is not self._prose:
            self._excerpts.extend([excerpt_of(each, self._language) for each in documents])
        self._prose.extend(prose)

    def finish(self) -> Batch:
        counts, times, digests = self._gathering.finish()
        texts = self._ids, self._origins, self._excerpts, self._prose
        return Batch(counts, *texts, times, digests, self._rejects, self._tombstones)


def make_batch(records: Sequence[Record], tokenizer: Tokenizer) -> Batch:
    maker = BatchMaker(tokenizer)
    for first in range(0, len(records), AT_ONCE):
        maker.add(records[first : first + AT_ONCE])
    return maker.finish()
