import gzip
import io
import json
import sys
from pathlib import Path

import duckdb
import pytest

from topictide import limits
from topictide.errors import InvalidInputError
from topictide.settings import Settings
from topictide.streams.files import is_json_lines, read_lines_from, read_records, total_bytes

RECORDS = [
    {"id": "1", "timestamp": "2021-03-05", "text": 'Café, "oil"; gas'},
    {"id": "2", "timestamp": "2021-03-14", "text": "two\nlines"},
]
EXPECTED = [("1", 1614902400, RECORDS[0]["text"]), ("2", 1615680000, RECORDS[1]["text"])]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
CSV = 'id,timestamp,text\n1,2021-03-05,"Café, ""oil""; gas"\n2,2021-03-14,"two\nlines"\n'
ROWS = CSV.partition("\n")[2]
FORMS = {
    "plain.jsonl": LINES,
    "blank-lines.jsonl": "\n" + LINES.replace("\n", "\n \n").rstrip(),
    "lines.json": LINES,
    "array.json": json.dumps(RECORDS),
    "indented.json": json.dumps(RECORDS, indent=2),
    "plain.csv": CSV,
    "title.csv": "Export of text, by day\n,,\n ID ,TimeStamp,TEXT\n\n" + ROWS + ",,\n",
    "semicolons.csv": "sep=;\n" + CSV.replace(",", ";").replace("é;", "é,"),
    "tabs.tsv": CSV.replace(",", "\t").replace("é\t", "é,"),
    "day-first.csv": CSV.replace("2021-03-05", "05/03/2021").replace("2021-03-14", "14/03/2021"),
    "month-first.csv": CSV.replace("2021-03-05", "3/5/2021").replace("2021-03-14", "3/14/2021"),
}
SAVINGS = {
    "utf-8": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, content, **settings):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_records(tmp_path / name, Settings(**settings)))

    return write_and_read


def essence(documents):
    return [(document.id, document.time, document.text) for document in documents]


def outcomes(results):
    return [(result.origin, getattr(result, "reason", None)) for result in results]


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_documents(tmp_path, monkeypatch, name, saving):
    path, content, progress = tmp_path / name, SAVINGS[saving](FORMS[name]), []
    path.write_bytes(content)
    assert essence(read_records(path, Settings(), progress.append)) == EXPECTED
    assert sum(progress) == total_bytes(path)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert essence(read_records(Path("-"), Settings())) == EXPECTED


def test_parquet(tmp_path, read):
    rows = (
        "(1, TIMESTAMPTZ '2021-03-05 01:00+01', ?, 'nan'::DOUBLE), (2, '2021-03-14 00:00Z', ?, 1)"
    )
    query = f"SELECT * FROM (VALUES {rows}) v(ID, Timestamp, text, t)"
    duckdb.sql(query, params=[r["text"] for r in RECORDS]).write_parquet(str(tmp_path / "made"))
    content = (tmp_path / "made").read_bytes()
    assert essence(read("it's [a]*.parquet", content)) == EXPECTED
    with pytest.raises(InvalidInputError, match="cut short"):
        read("cut.parquet", content[:-20])


def test_a_folder_holds_texts_and_data_files(tmp_path):
    (tmp_path / "b").mkdir()
    files = {
        "a.txt": b"one\r\ntwo",
        "b/c.csv": CSV.encode(),
        "d.md": b"\xe9",
        ".x": b"",
        "e.png": b"",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    progress = []
    *documents, reject = read_records(tmp_path, Settings(), progress.append)
    assert essence(documents) == [("a.txt", None, "one\ntwo"), *EXPECTED]
    assert outcomes([documents[1], reject]) == [("b/c.csv:2", None), ("d.md", "invalid_utf8")]
    assert sum(progress) == total_bytes(tmp_path)


def test_bad_lines_are_rejected_by_number(read):
    huge = json.dumps({"text": "x" * 3 * limits.DOCUMENT_BYTES})
    results = read("a.jsonl", f'{{"cut\n\n{huge}\n{{"text": "ok"}}\n')
    assert outcomes(results) == [
        *(("a.jsonl:1", "invalid_json"), ("a.jsonl:3", "too_large"), ("a.jsonl:4", None))
    ]


def test_bad_rows_are_rejected_by_line(read):
    results = read("a.csv", CSV + '3,soon,late\n4,2021,one,two\n5,2021,"open\n')
    assert outcomes(results[2:]) == [
        *(("a.csv:5", "bad_date"), ("a.csv:6", "invalid_row"), ("a.csv:7", "invalid_row"))
    ]
    assert json.loads(results[2].payload) == {"id": "3", "timestamp": "soon", "text": "late"}


def test_tables_that_quote_nothing(read):
    texts = ['"Oil" falls, again', '"open', "plain"]
    for name, header, row in (("a.tsv", "id\ttext\n", "1\t{}\n"), ("a.csv", "text\n", "{}\n")):
        assert [d.text for d in read(name, header + "".join(map(row.format, texts)))] == texts


def test_a_tokens_column_counts_only_as_a_json_list(read):
    documents = read("a.csv", 'text,tokens\noil,512\n,"[""New York""]"\n')
    assert [document.tokens for document in documents] == [None, ["New York"]]


@pytest.mark.parametrize("name", ["plain.jsonl", "array.json", "plain.csv"])
@pytest.mark.parametrize("field", ["text", "time", "id"])
def test_a_wrong_field_is_one_error(read, name, field):
    with pytest.raises(InvalidInputError, match=f"'id', 'timestamp', 'text'.*--{field}-field"):
        read(name, FORMS[name], **{f"{field}_field": "body"})


@pytest.mark.parametrize("row", ["secret", "1,secret plan", "Ann,secret", "title,A secret, it is."])
def test_the_error_for_a_table_with_no_header_shows_no_text(read, row):
    with pytest.raises(InvalidInputError, match="needs a header") as caught:
        read("a.csv", f"{row}\n" * 3)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("more", ["", "13/02/2024,c\n02/13/2024,d\n"])
def test_dates_that_settle_no_order_are_one_error(read, more):
    with pytest.raises(InvalidInputError, match=r"a\.csv:2.*01/02/2024.*--date-order"):
        read("a.csv", "timestamp,text\n01/02/2024,a\n03/04/2024,b\n" + more)


def test_one_stray_ambiguous_date_is_a_reject(read):
    assert read("a.csv", CSV + "3,01/02/2024,x\n")[2].reason == "ambiguous_date"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl.gz", gzip.compress(LINES.encode(), mtime=0)[:-9], "cut short"),
        ("a.json", json.dumps(RECORDS)[:-9], "JSON array"),
        ("a.jsonl", "plain\nwords\n", "not valid JSON"),
        ("a.xlsx", b"PK\x03\x04", "Save it as"),
        ("a.csv", "Text,TEXT\na,b\n", "two columns"),
    ],
)
def test_unreadable_files(read, name, content, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read(name, content)


def test_a_missing_file(tmp_path):
    for use in (total_bytes, is_json_lines, lambda path: list(read_records(path, Settings()))):
        with pytest.raises(InvalidInputError, match=r"gone\.jsonl: No such file"):
            use(tmp_path / "gone.jsonl")


def test_following_reads_whole_lines_only(tmp_path):
    path, content = tmp_path / "a.jsonl", LINES.encode("utf-8-sig")
    found, offset, line = [], 0, 1
    for size in range(len(content) + 1):
        path.write_bytes(content[:size])
        documents, offset, line = read_lines_from(path, Settings(), offset, line)
        found += documents
    assert found == list(read_records(path, Settings()))
    assert (len(found), offset, line) == (2, len(content), 3)


def test_only_plain_json_lines_can_be_followed(tmp_path):
    files = {"new.log": "", "a.log": LINES, "a.csv": CSV, "a.json": FORMS["array.json"]}
    for name, content in files.items():
        (tmp_path / name).write_text(content, "utf-8")
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(LINES.encode()))
    assert sorted(p.name for p in tmp_path.iterdir() if is_json_lines(p)) == ["a.log", "new.log"]
