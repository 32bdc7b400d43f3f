CREATE TABLE sessions (
    id         TEXT PRIMARY KEY,
    project    TEXT NOT NULL,
    created_ms INTEGER NOT NULL,
    head       INTEGER REFERENCES events (id)
) STRICT;

CREATE INDEX sessions_by_project ON sessions (project, head);

-- Rows are only ever added. A session's history is the path from its head back through `parent`.
CREATE TABLE events (
    id      INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions (id),
    parent  INTEGER REFERENCES events (id) CHECK (parent < id),
    at_ms   INTEGER NOT NULL,
    body    TEXT NOT NULL
) STRICT;

-- In US dollars, by day in UTC.
CREATE TABLE spending (
    project TEXT NOT NULL,
    day     INTEGER NOT NULL,
    cost    REAL NOT NULL,
    PRIMARY KEY (project, day)
) STRICT, WITHOUT ROWID;

-- One row. `salt` keeps the placeholders of secrets stable. The rest says where audit.jsonl ends, so that cutting it shows.
CREATE TABLE anchor (
    salt          BLOB NOT NULL,
    audit_records INTEGER NOT NULL,
    audit_bytes   INTEGER NOT NULL,
    audit_hash    TEXT NOT NULL
) STRICT;

INSERT INTO anchor VALUES (randomblob(32), 0, 0, '');
