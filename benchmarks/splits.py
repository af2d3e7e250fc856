"""The corpora, and their division into documents to learn and documents to predict."""

import gzip
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import CountVectorizer

Record = dict[str, Any]


@dataclass(frozen=True)
class Split:
    """Counts are documents x words. Each test document is cut into `shown` and `hidden` tokens."""

    words: np.ndarray
    records: list[Record]  # to learn from, in the order of `train`
    train: csr_matrix
    shown: csr_matrix
    hidden: csr_matrix
    test_times: np.ndarray  # empty unless the split is dated

    def tokens(self) -> list[list[str]]:
        return [np.repeat(self.words[row.indices], row.data).tolist() for row in self.train]

    def tokenised(self) -> list[Record]:
        """The training records with tokens for text, so that every system sees the same words."""
        return [
            {name: value for name, value in record.items() if name != "text"} | {"tokens": tokens}
            for record, tokens in zip(self.records, self.tokens(), strict=True)
        ]


def seconds_of(record: Record) -> float:
    return datetime.fromisoformat(record["timestamp"]).timestamp()


def make_split(records: list[Record], dated: bool = False) -> Split:
    """Hold out a tenth of the documents, up to 2,000. Undated, the rest are shuffled.

    Words have three letters or more, are no English stop words, and occur in at least five
    documents and at most half. Documents with fewer than four tokens are dropped.
    """
    counter = CountVectorizer(
        token_pattern=r"\b[^\W\d_]{3,}\b", stop_words="english", min_df=5, max_df=0.5
    )
    counts = counter.fit_transform(record["text"] for record in records)
    random = np.random.default_rng(0)
    order = random.permutation(np.flatnonzero(counts @ np.ones(counts.shape[1]) >= 4))
    held, kept = np.split(order, [min(2000, len(order) // 10)])
    held.sort()
    if dated:
        kept.sort()
    whole = counts[held]
    halves = random.binomial(whole.data, 0.5)
    shown, hidden = (
        csr_matrix((part, whole.indices, whole.indptr), whole.shape, copy=True)
        for part in (halves, whole.data - halves)
    )
    fields = ("id", "timestamp", "text") if dated else ("id", "text")
    return Split(
        words=counter.get_feature_names_out().astype(str),
        records=[{name: records[number][name] for name in fields} for number in kept],
        train=counts[kept],
        shown=shown,
        hidden=hidden,
        test_times=np.array([seconds_of(records[number]) for number in held] if dated else []),
    )


@cache
def corpus(name: str) -> list[Record]:
    path = Path(os.environ["TOPICTIDE_CORPORA"], f"{name}.jsonl.gz")
    with gzip.open(path) as lines:
        return [json.loads(line) for line in lines]


@cache
def abstracts() -> Split:
    return make_split(corpus("acl-abstracts"))


@cache
def headlines() -> Split:
    """July 2019 to June 2021."""
    chosen = [each for each in corpus("headlines") if "2019-07" <= each["timestamp"] < "2021-07"]
    return make_split(chosen, dated=True)


def write_records(path: Path, records: Iterable[Record]) -> Path:
    with path.open("w") as file:
        file.writelines(f"{json.dumps(record)}\n" for record in records)
    return path
