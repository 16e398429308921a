CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest TEXT NOT NULL UNIQUE,
    -- Rises whenever a run is added or added again: the newest run has the highest.
    sequence INTEGER NOT NULL,
    time INTEGER NOT NULL,
    -- Read while its folder may still have been filling. The next reading of the same files replaces it.
    provisional INTEGER NOT NULL,
    files_without_source INTEGER NOT NULL
);

-- Apart from `runs`, so that listing and reordering runs touches no large row.
CREATE TABLE run_bodies (
    run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    body BLOB NOT NULL
);

-- Which files gave which run, so that old results are never joined to sources that were edited since.
CREATE TABLE readings (
    verdict_stamp TEXT NOT NULL,
    coverage_stamp TEXT NOT NULL,
    folder TEXT NOT NULL,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    PRIMARY KEY (folder, verdict_stamp, coverage_stamp)
);
CREATE INDEX readings_by_run ON readings (run);

CREATE TABLE sources (
    hash TEXT PRIMARY KEY,
    text BLOB NOT NULL
);

CREATE TABLE run_sources (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    file INTEGER NOT NULL,
    hash TEXT NOT NULL REFERENCES sources,
    PRIMARY KEY (run, file)
);

CREATE TABLE failures (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    key TEXT NOT NULL,
    tests TEXT NOT NULL,
    names TEXT NOT NULL,
    flaky INTEGER NOT NULL
);
CREATE INDEX failures_by_run ON failures (run);
CREATE INDEX failures_by_key ON failures (key);

-- `failure` is a key, not a row: an imported label may arrive before its run.
CREATE TABLE labels (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    failure TEXT NOT NULL,
    file TEXT NOT NULL,
    method TEXT NOT NULL,
    signature TEXT NOT NULL,
    verdict TEXT NOT NULL,
    author TEXT NOT NULL,
    origin TEXT NOT NULL,
    time INTEGER NOT NULL,
    undoes INTEGER UNIQUE REFERENCES labels
);
CREATE INDEX labels_by_failure ON labels (failure);
CREATE TRIGGER labels_are_never_changed BEFORE UPDATE ON labels BEGIN SELECT RAISE(ABORT, 'labels are append-only'); END;
CREATE TRIGGER labels_are_never_deleted BEFORE DELETE ON labels BEGIN SELECT RAISE(ABORT, 'labels are append-only'); END;

CREATE VIEW standing_labels AS
SELECT * FROM labels AS label
WHERE undoes IS NULL AND NOT EXISTS (SELECT 1 FROM labels WHERE undoes = label.id);

CREATE TABLE models (
    kind TEXT NOT NULL,
    version INTEGER NOT NULL,
    level TEXT NOT NULL,
    active INTEGER NOT NULL,
    -- Fine-tuning on the store's labels starts from the latest base.
    base INTEGER NOT NULL,
    time INTEGER NOT NULL,
    note TEXT NOT NULL,
    statistics TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (kind, version)
);
