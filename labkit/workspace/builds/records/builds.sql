CREATE TABLE builds (
    id INTEGER PRIMARY KEY, rid TEXT NOT NULL UNIQUE, request TEXT NOT NULL, user TEXT NOT NULL, schedule TEXT,
    covers TEXT NOT NULL, status TEXT NOT NULL, created REAL NOT NULL, finished REAL,
    collected INTEGER NOT NULL DEFAULT 0  -- the scheduler has learned that it ended
);
CREATE INDEX uncollected_builds ON builds (id) WHERE schedule NOT NULL AND finished NOT NULL AND NOT collected;
