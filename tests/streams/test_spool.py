import random

import numpy as np

from topictide.document import Document, Reject
from topictide.engine.batch import make_batch
from topictide.settings import Settings
from topictide.streams import spool as spooling
from topictide.streams.spool import Spool, fingerprint
from topictide.text.tokenizer import Tokenizer


def records(number):
    rng = random.Random(0)
    for n in range(number):
        words = rng.choices(["tide", "Moon", "the", "der", "é", "a b", "www.a.b", "<b>"], k=n % 9)
        text, place = " ".join(words), {"origin": f"é:{n}", "id": str(n) * (n % 2)}
        yield rng.choice(
            [Document(text, time=float(n), **place)] * 8
            + [
                Document(text, language="de", **place),
                Document(tokens=words, **place),
                Document(translations={"fr": text, "en": "wave"}, **place),
                Reject(reason="bad_id", detail="", payload=text.encode(), **place),
            ]
        )


def described(batch):
    counts, words = batch.counts, np.array(batch.counts.words.strings())
    for d in range(len(batch)):
        own = slice(*counts.indptr[d : d + 2])
        bag = words[counts.indices[own]].tolist(), counts.values[own].tolist()
        texts = batch.ids[d], batch.origins[d], batch.excerpts[d], batch.prose[d]
        yield bag, texts, str(batch.times[d]), batch.digests[d].tolist()


def test_a_record_comes_back_the_same_however_the_records_were_grouped(tmp_path, monkeypatch):
    monkeypatch.setattr(spooling, "_GROUP_BYTES", 100)
    monkeypatch.setattr(spooling, "_CHUNK_RECORDS", 20)
    monkeypatch.setattr(spooling, "_HELD_BYTES", 600)
    given, tokenizer = list(records(700)), Tokenizer(Settings())
    spool = Spool(tmp_path, tokenizer)
    entries = spool.add(given)
    assert [spool.record(entry) for entry in entries] == given
    assert entries["digest"].tolist() == [fingerprint(record)[1] for record in given]
    documents = [record for record in given if isinstance(record, Document)]
    alone = [next(described(make_batch([document], tokenizer))) for document in documents]
    assert list(described(make_batch(documents, tokenizer))) == alone
    assert list(described(spool.batch(entries[~entries["rejected"]][::-1]))) == alone[::-1]
