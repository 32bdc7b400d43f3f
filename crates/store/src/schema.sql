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
