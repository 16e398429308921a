-- Set for a run that `seed` or `mine` made. Such runs are learned from, and not triaged.
ALTER TABLE runs ADD COLUMN origin TEXT;
-- Differs between runs if any of the project's tests was edited.
ALTER TABLE runs ADD COLUMN tests_stamp TEXT;
CREATE INDEX runs_by_sequence ON runs (sequence);
CREATE INDEX run_sources_by_hash ON run_sources (hash);

-- A body with a keyframe holds only how it differs from that. One without is whole, as in format 1.
CREATE TABLE keyframes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    body BLOB NOT NULL
);
ALTER TABLE run_bodies ADD COLUMN keyframe INTEGER REFERENCES keyframes;
CREATE INDEX run_bodies_by_keyframe ON run_bodies (keyframe);

-- Equal for failures of a test that did not pass in between.
ALTER TABLE failures ADD COLUMN streak INTEGER;

-- The methods edited 'since' a failure's tests last passed, and in the 'fix' after which they passed again.
CREATE TABLE edits (
    failure INTEGER NOT NULL REFERENCES failures ON DELETE CASCADE,
    kind TEXT NOT NULL,
    edits TEXT NOT NULL,
    PRIMARY KEY (failure, kind)
);

-- Each test's last pass and, if it has failed since, its latest failure.
CREATE TABLE verdicts (
    test TEXT PRIMARY KEY,
    passed_in INTEGER,
    failure INTEGER
) WITHOUT ROWID;

-- What the models read of a failure. It is made again whenever `stamp` is not the program's.
CREATE TABLE cases (
    failure INTEGER PRIMARY KEY REFERENCES failures ON DELETE CASCADE,
    stamp TEXT NOT NULL,
    body BLOB NOT NULL
);

-- A remark is an entry with no method, its kind as the verdict, and this text.
ALTER TABLE labels ADD COLUMN text TEXT NOT NULL DEFAULT '';

-- The keys of the failures that a version learned from. NULL where that is not known.
ALTER TABLE models ADD COLUMN taught TEXT;

-- While a kind is pinned at a level, no new version takes over.
CREATE TABLE pins (
    kind TEXT NOT NULL,
    level TEXT NOT NULL,
    PRIMARY KEY (kind, level)
);
