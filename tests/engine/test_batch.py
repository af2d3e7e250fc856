import pickle

from topictide.document import Document, Reject
from topictide.engine.batch import AT_ONCE, make_batch
from topictide.settings import Settings
from topictide.text.tokenizer import Tokenizer


def test_each_document_keeps_its_own_strings_when_other_kinds_of_record_come_late():
    texts = [f"café {n} 🌊" for n in range(AT_ONCE + 1)]
    documents = [Document(text, f"é{n}", origin=f"t@{n}") for n, text in enumerate(texts)]
    reject = Reject("t@900", "invalid_json", "")
    records = [*documents, Document(tokens=["high", "tide"]), reject, "gone", None]
    records += [Document("ebb")] * AT_ONCE
    batch = pickle.loads(pickle.dumps(make_batch(records, Tokenizer(Settings()))))
    assert list(batch.ids) == [each.id for each in documents] + [""] * (1 + AT_ONCE)
    assert batch.origins[AT_ONCE] == f"t@{AT_ONCE}"
    assert list(batch.prose) == [*texts, "", *["ebb"] * AT_ONCE]
    assert list(batch.excerpts) == [*texts, "high tide", *["ebb"] * AT_ONCE]
    assert (batch.rejects, batch.tombstones) == ([reject], ["gone"])
