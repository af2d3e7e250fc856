"""A word's uses through time, by topic."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np
from scipy.sparse import csr_array

from topictide.arrays import Doubles
from topictide.engine.past import Among, Past
from topictide.engine.views.columns import Answer, Columns, rounded
from topictide.errors import NotFoundError

_TOPICS = 12
_PER = 10_000


class WordRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    word: str


def word(past: Past, request: WordRequest) -> Answer:
    """A word's uses in each 10,000 words through time: in all, and in the topics that use it most.

    A phrase has no history of its own, so its rarest word answers.
    """
    name = known_word(past, request.word)
    return words(past, [name])[name]


def known_word(past: Past, text: str) -> str:
    try:
        word_id = past.word_id(text)
    except NotFoundError:
        word_id = past.word_id(past.stand_in(text) or text)
    return past.history.words(np.array([word_id]))[word_id]


def words(past: Past, names: Sequence[str]) -> dict[str, Answer]:
    """Any number of known words, in one pass over the history."""
    ids = np.array([past.word_id(name) for name in names], np.int64)
    columns, among = Columns(past), Among(ids)
    tokens = np.maximum(np.asarray(columns.gather @ past.slices.tokens), 1e-9)
    totals = np.zeros((len(ids), len(tokens)))
    users: dict[int, list[tuple[float, int, Doubles]]] = defaultdict(list)
    for topic_id in past.lives:
        blocks = past.history.counts(topic_id)
        rows, kept = among.places(blocks.records["word_id"])
        if not len(kept):
            continue
        owners = blocks.offsets.searchsorted(kept, "right") - 1
        counts = csr_array(
            (blocks.records["count"][kept].astype(np.float64), (rows, owners)),
            (len(ids), len(blocks.firsts)),
        )
        uses = (counts @ past.spread(blocks) @ columns.gather.T).toarray()
        totals += uses
        sums = uses.sum(axis=1)
        for row in np.flatnonzero(sums).tolist():
            users[row].append((float(sums[row]), topic_id, uses[row].copy()))
            users[row] = sorted(users[row], key=lambda user: -user[0])[:_TOPICS]
    return {
        name: {
            "word": name,
            "uses": round(totals[row].sum()),
            "rates": rounded(_PER * totals[row] / tokens, 1),
            "topics": [
                {"id": topic_id, "uses": round(used, 1), "rates": rounded(_PER * uses / tokens, 1)}
                for used, topic_id, uses in users[row]
            ],
        }
        for row, name in enumerate(names)
    }
