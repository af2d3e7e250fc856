"""The database's format.

Rows of the `VERSIONED` tables belong to the model versions from `since` up to, but not including,
`until`. So a reader sees the history of exactly its snapshot's version, and versions that were
published after the last commit are undone by `since` and `until` alone.
"""

FORMAT_VERSION = 3

VERSIONED = {
    "words": "word_id INTEGER PRIMARY KEY, modality TEXT NOT NULL, word TEXT NOT NULL",
    # A slice is the sum of its parts. Provisional rows are replaced by the next version.
    "parts": """slice INTEGER NOT NULL, provisional INTEGER NOT NULL, documents INTEGER NOT NULL,
        modelled INTEGER NOT NULL, tokens REAL NOT NULL, shares BLOB NOT NULL""",
    # One topic's word counts in the slices from `first` to `last`.
    "counts": """topic_id INTEGER NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL,
        provisional INTEGER NOT NULL, entries BLOB NOT NULL""",
    "typical": """topic_id INTEGER NOT NULL, slice INTEGER NOT NULL, provisional INTEGER NOT NULL,
        score REAL NOT NULL, weight REAL NOT NULL, id TEXT NOT NULL, stored_at REAL,
        excerpt TEXT""",
    # Documents that may yet turn out to be typical.
    "candidates": "key INTEGER NOT NULL, id TEXT NOT NULL, stored_at REAL, excerpt TEXT",
    # The index of similar documents, numbered as they came.
    "documents": """number INTEGER NOT NULL, id TEXT NOT NULL, stored_at REAL NOT NULL,
        mixture BLOB NOT NULL, excerpt TEXT""",
    "events": """event_id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL,
        topic_id INTEGER NOT NULL, slice INTEGER NOT NULL, words TEXT NOT NULL,
        documents INTEGER NOT NULL, related_topic_id INTEGER""",
    "rejects": """reject_id INTEGER PRIMARY KEY AUTOINCREMENT, origin TEXT NOT NULL,
        reason TEXT NOT NULL, detail TEXT NOT NULL, encoding TEXT NOT NULL, id TEXT NOT NULL,
        time REAL, stored_at REAL NOT NULL, payload BLOB""",
    "outbox": """number INTEGER PRIMARY KEY AUTOINCREMENT, channel TEXT NOT NULL,
        stored_at REAL NOT NULL DEFAULT (strftime('%s', 'now')), messages BLOB NOT NULL""",
}

_OTHER = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO facts VALUES ('rewritten_at', strftime('%s', 'now'));
CREATE TABLE commits (version INTEGER PRIMARY KEY, time REAL NOT NULL, progress TEXT NOT NULL);
CREATE TABLE labels (topic_id INTEGER PRIMARY KEY, label TEXT NOT NULL, pinned INTEGER NOT NULL);
CREATE TABLE inbox (number INTEGER PRIMARY KEY AUTOINCREMENT, encoding TEXT NOT NULL,
    time REAL NOT NULL, origin TEXT, replayed_reason TEXT, payload BLOB NOT NULL);
CREATE TABLE requests (request_id TEXT PRIMARY KEY, digest TEXT NOT NULL, stored_at REAL NOT NULL);
CREATE INDEX requests_by_age ON requests (stored_at);
CREATE INDEX words_by_word ON words (modality, word);
CREATE INDEX parts_by_slice ON parts (slice);
CREATE INDEX counts_by_topic ON counts (topic_id, last);
CREATE INDEX counts_by_slice ON counts (first);
CREATE INDEX typical_by_slice ON typical (slice, topic_id);
CREATE INDEX typical_by_id ON typical (id);
CREATE INDEX typical_by_age ON typical (stored_at) WHERE excerpt IS NOT NULL;
CREATE INDEX candidates_by_key ON candidates (key);
CREATE INDEX rejects_by_id ON rejects (id) WHERE id != '';
CREATE INDEX rejects_by_age ON rejects (stored_at);
CREATE INDEX rejects_with_text ON rejects (stored_at) WHERE payload IS NOT NULL;
CREATE INDEX outbox_by_channel ON outbox (channel);
CREATE INDEX dead_letters_by_age ON outbox (stored_at) WHERE channel = 'rejects';
"""

WITH_PROVISIONAL_ROWS = ("parts", "counts", "typical")


def _versioned(table: str) -> str:
    return (
        f"CREATE TABLE {table} (since INTEGER NOT NULL, until INTEGER, {VERSIONED[table]});"
        f"CREATE INDEX {table}_since ON {table} (since);"
        f"CREATE INDEX {table}_until ON {table} (until) WHERE until IS NOT NULL;"
    )


DOCUMENTS = f"""{_versioned("documents")}
CREATE INDEX documents_by_number ON documents (number);
CREATE INDEX documents_by_id ON documents (id);
CREATE INDEX documents_by_age ON documents (stored_at) WHERE excerpt IS NOT NULL;
"""

SCRIPT = "".join(
    [
        "BEGIN;",
        *(DOCUMENTS if table == "documents" else _versioned(table) for table in VERSIONED),
        *(
            f"CREATE INDEX {table}_provisional ON {table} (provisional)"
            " WHERE provisional AND until IS NULL;"
            for table in WITH_PROVISIONAL_ROWS
        ),
        _OTHER,
        f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT;",
    ]
)

# The rows of the version bound to :version.
VISIBLE = "+since <= :version AND (+until IS NULL OR +until > :version)"
