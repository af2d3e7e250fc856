"""Answering Infer: mixtures cut down to their heaviest topics, and what may come with them."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

import numpy as np

from topictide import limits
from topictide.analysis.nearness import chances_of, largest
from topictide.analysis.topic_set import Mixtures, TopicSet
from topictide.arrays import Doubles, Floats, Longs
from topictide.compiled import kernel
from topictide.cores import in_order, usable_cores
from topictide.document import Document
from topictide.engine.messages import document_from
from topictide.engine.requests import check_count
from topictide.engine.snapshot import Snapshot
from topictide.engine.token_topics import token_topics
from topictide.errors import InvalidInputError
from topictide.text.modalities import TEXT
from topictide.text.tokenizer import Draft, Tokenizer, utf8_texts
from topictide_client.v1 import topic_service_pb2 as pb

DEFAULT_MIN_WEIGHT = 0.01
_DOCUMENTS_AT_ONCE, _CHANCES_AT_ONCE = 1024, 1 << 20  # these bound the scratch space of one call
_FEWEST_AT_ONCE = 64  # fewer are not worth handing to another thread
_CORES = min(4, usable_cores())  # for one call
_HELPERS = ThreadPoolExecutor(usable_cores(), "infer")
_PREDICTIONS, _MOST_PREDICTIONS = 5, 1000
_WEIGHT_BYTES, _RESULT_BYTES = 7, 25  # at most: a weight with its id, and the rest of a result
_Prepared = tuple[list[Document], Draft]
_Done = tuple[list[Document], Mixtures]


def infer(snapshot: Snapshot, topics: TopicSet, request: pb.InferRequest) -> pb.InferResponse:
    check_count(len(request.documents), "documents")
    min_weight = 0.0 if request.top_n else DEFAULT_MIN_WEIGHT
    if request.HasField("min_weight"):
        min_weight = request.min_weight
    if math.isnan(min_weight) or not 0 <= min_weight <= 1:
        raise InvalidInputError("`min_weight` must be from 0 to 1.")
    predicted = {name or TEXT: topics.only(name) for name in request.predict}
    has_extras = predicted or request.token_topics or request.intervals
    response, size = pb.InferResponse(model_version=snapshot.version), 0
    for some, mixtures in _mixtures(snapshot.tokenizer, topics, request):
        results = heaviest_topics(mixtures, request.top_n, min_weight)
        if has_extras:
            extras = _extras(snapshot, topics, request, predicted, some, mixtures.weights)
            for fields, extra in zip(results, extras, strict=True):
                size += response.results.add(**fields, **extra).ByteSize() + 4
                _check_size(size)
        else:
            for fields in results:
                response.results.add(**fields)
                size += _RESULT_BYTES + _WEIGHT_BYTES * len(fields["weights"])
            _check_size(size)
    return response


def _mixtures(tokenizer: Tokenizer, topics: TopicSet, request: pb.InferRequest) -> Iterator[_Done]:
    """In parts. This thread does what needs the GIL, while helpers run the kernels.

    It finishes the last part itself: a thread more than there are cores would keep it waiting.
    """
    messages, intervals = request.documents, request.intervals
    step = min(max(len(messages) // _CORES + 1, _FEWEST_AT_ONCE), _DOCUMENTS_AT_ONCE)

    def prepare(first: int) -> _Prepared:
        documents = list(map(document_from, messages[first : first + step]))
        tokenizer.prepare(draft := Draft(), documents, utf8_texts(documents))
        return documents, draft

    def finish(part: _Prepared) -> _Done:
        return part[0], topics.mixtures(tokenizer.finish(part[1]), intervals)

    firsts = range(0, len(messages), step)
    if len(firsts) < 2:
        return map(finish, map(prepare, firsts))
    last: list[_Done] = []

    def for_helpers() -> Iterator[_Prepared]:
        yield from map(prepare, firsts[:-1])
        last.append(finish(prepare(firsts[-1])))

    return chain(in_order(finish, for_helpers(), _HELPERS, 2 * _CORES), last)


def _check_size(size: int) -> None:
    if size > limits.MESSAGE_BYTES - 16:
        raise InvalidInputError(
            "The answer would be too large. Send fewer documents, or ask for less, as with `top_n`."
        )


def _extras(
    snapshot: Snapshot,
    topics: TopicSet,
    request: pb.InferRequest,
    predicted: dict[str, TopicSet],
    documents: Sequence[Document],
    weights: Floats,
) -> Iterator[dict[str, Any]]:
    most = min(request.predictions or _PREDICTIONS, _MOST_PREDICTIONS)
    guesses = [_likeliest(name, values, weights, most) for name, values in predicted.items()]
    for document, row in zip(documents, weights, strict=True):
        extra: dict[str, Any] = {"predictions": [p for each in guesses for p in next(each)]}
        if request.token_topics:
            extra["tokens"] = token_topics(document, snapshot.tokenizer, topics, row)
        yield extra


def _likeliest(
    modality: str, values: TopicSet, weights: Floats, most: int
) -> Iterator[list[pb.Prediction]]:
    """For each document, the values with the largest Σ P(topic | document) P(value | topic)."""
    step = max(1, _CHANCES_AT_ONCE // max(1, len(values.table)))
    for first in range(0, len(weights), step):
        chances = chances_of(values, weights[first : first + step])
        rows = largest(chances, most)
        names = iter(values.table.words.take(rows.ravel()).strings())
        for best in np.take_along_axis(chances, rows, axis=1).tolist():
            yield [
                pb.Prediction(modality=modality, value=name, probability=chance)
                for chance, name in zip(best, names, strict=False)
                if chance > 0
            ]


def heaviest_topics(mixtures: Mixtures, top_n: int, min_weight: float) -> Iterator[dict[str, Any]]:
    """For each document, the fields of a Mixture message."""
    weights = mixtures.weights
    places, ids, kept, ends, rest = _heaviest(
        weights, mixtures.topic_ids, top_n or weights.shape[1], float(min_weight)
    )
    topic_ids, kept_weights, others = ids.tolist(), kept.tolist(), rest.tolist()
    known, unknown = mixtures.known_tokens.tolist(), mixtures.unknown_tokens.tolist()
    bounds = {}
    if mixtures.lows is not None and mixtures.highs is not None:
        bounds["lows"] = mixtures.lows.take(places).tolist()
        bounds["highs"] = mixtures.highs.take(places).tolist()
    start = 0
    for d, end in enumerate(ends.tolist()):
        fields = {
            "topic_ids": topic_ids[start:end],
            "weights": kept_weights[start:end],
            "other_weight": others[d],
            "known_tokens": known[d],
            "unknown_tokens": unknown[d],
        }
        for name, values in bounds.items():
            fields[name] = values[start:end]
        start = end
        yield fields


@kernel
def _heaviest(
    weights: Floats, topic_ids: Longs, most: int, least: float
) -> tuple[Longs, Longs, Floats, Longs, Doubles]:
    """The kept weights' flat places, ids and values; each document's end, and its other weight."""
    documents, topics = weights.shape
    most = min(most, topics)
    places, ids = np.empty(documents * most + 1, np.int64), np.empty(documents * most, np.int64)
    kept = np.empty(len(places), np.float32)
    ends, others, end = np.empty(documents, np.int64), np.empty(documents), 0
    for d in range(documents):
        start = end
        for k in range(topics):
            weight = weights[d, k]
            if weight >= np.float32(least) and weight > 0:
                at = end  # an insertion sort, as few are kept, and most of those in short lists
                while at > start and kept[at - 1] < weight:
                    kept[at], places[at] = kept[at - 1], places[at - 1]
                    at -= 1
                kept[at], places[at] = weight, d * topics + k
                end = min(end + 1, start + most)
        other = 1.0
        for at in range(start, end):
            ids[at] = topic_ids[places[at] - d * topics]
            other -= kept[at]
        ends[d], others[d] = end, max(0.0, other)
    return places[:end], ids[:end], kept[:end], ends, others
