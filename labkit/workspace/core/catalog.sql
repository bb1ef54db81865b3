-- Times are seconds since the epoch. A row's `rid` is its public name; `id` gives the order.
CREATE TABLE identity (salt TEXT NOT NULL, counter INTEGER NOT NULL);

CREATE TABLE users (name TEXT PRIMARY KEY, uuid TEXT NOT NULL, groups TEXT NOT NULL, active INTEGER NOT NULL);
CREATE TABLE grants (user TEXT, project TEXT, PRIMARY KEY (user, project)) WITHOUT ROWID;

CREATE TABLE resources (
    rid TEXT PRIMARY KEY, path TEXT NOT NULL, kind TEXT NOT NULL, parent TEXT,
    creator TEXT NOT NULL, created REAL NOT NULL, trashed INTEGER NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX resources_by_path ON resources (path) WHERE NOT trashed;
CREATE INDEX resources_by_parent ON resources (parent);

CREATE TABLE transactions (
    id INTEGER PRIMARY KEY, rid TEXT NOT NULL UNIQUE, dataset TEXT NOT NULL,
    type TEXT NOT NULL, status TEXT NOT NULL, created REAL NOT NULL, closed REAL,
    owner TEXT,                           -- whose lock keeps it open; NULL if it outlives processes
    job TEXT,
    retention INTEGER NOT NULL DEFAULT 0, -- a DELETE made by a retention policy
    rewrites INTEGER NOT NULL DEFAULT 0,  -- it overwrote or dropped files of the view
    view_start INTEGER,                   -- the first transaction of the view that it ends
    schema BLOB,                          -- that view's schema, as an empty Arrow stream
    progress TEXT                         -- what its job had read, committed with what it wrote
);
CREATE INDEX transactions_by_dataset ON transactions (dataset, id);
CREATE INDEX transactions_by_job ON transactions (job) WHERE job NOT NULL;
CREATE INDEX rewriting_transactions ON transactions (dataset, id) WHERE type != 'APPEND';
CREATE UNIQUE INDEX one_open_transaction ON transactions (dataset) WHERE status = 'OPEN';

-- Files of open transactions. A NULL blob marks a file to drop.
CREATE TABLE staged (
    txn INTEGER, path TEXT, blob TEXT, size INTEGER, rows INTEGER, schema BLOB, PRIMARY KEY (txn, path)
);
CREATE TABLE files (
    dataset TEXT, added INTEGER, path TEXT, removed INTEGER, blob TEXT NOT NULL, size INTEGER NOT NULL,
    rows INTEGER,                         -- NULL unless it is Parquet
    PRIMARY KEY (dataset, added, path)
) WITHOUT ROWID;
CREATE INDEX files_by_path ON files (dataset, path, added);

CREATE TABLE specs (rid TEXT PRIMARY KEY, declaration TEXT NOT NULL, code BLOB NOT NULL);
CREATE TABLE producers (dataset TEXT PRIMARY KEY, spec TEXT NOT NULL);
CREATE INDEX producers_by_spec ON producers (spec);

CREATE TABLE builds (
    id INTEGER PRIMARY KEY, rid TEXT NOT NULL UNIQUE, request TEXT NOT NULL, user TEXT NOT NULL, schedule TEXT,
    covers TEXT NOT NULL, status TEXT NOT NULL, created REAL NOT NULL, finished REAL,
    collected INTEGER NOT NULL DEFAULT 0  -- the scheduler has learned that it ended
);
CREATE INDEX uncollected_builds ON builds (id) WHERE schedule NOT NULL AND finished NOT NULL AND NOT collected;
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY, rid TEXT NOT NULL UNIQUE, build TEXT NOT NULL, spec TEXT, name TEXT NOT NULL,
    outputs TEXT NOT NULL, waits_for TEXT NOT NULL, status TEXT NOT NULL, owner TEXT,
    started REAL, due REAL, finished REAL, attempts INTEGER NOT NULL DEFAULT 0, plan TEXT, report TEXT,
    blockers INTEGER NOT NULL DEFAULT 0   -- how many unfinished jobs it waits for
);
CREATE INDEX jobs_by_build ON jobs (build);
CREATE INDEX unfinished_jobs ON jobs (id) WHERE finished IS NULL;
CREATE INDEX unfinished_jobs_by_build ON jobs (build) WHERE finished IS NULL;
CREATE INDEX ready_jobs ON jobs (id) WHERE status = 'WAITING' AND blockers = 0;
CREATE INDEX running_jobs ON jobs (due) WHERE status = 'RUNNING';
CREATE TABLE job_outputs (dataset TEXT, job INTEGER, PRIMARY KEY (dataset, job)) WITHOUT ROWID;
-- The jobs to tell when one finishes.
CREATE TABLE job_waits (awaited TEXT, job TEXT, PRIMARY KEY (awaited, job)) WITHOUT ROWID;
-- Jobs whose inputs are built stand in line for each output, and the first holds it.
CREATE TABLE output_lines (place INTEGER PRIMARY KEY, job TEXT NOT NULL, dataset TEXT NOT NULL, UNIQUE (job, dataset));
CREATE INDEX output_lines_by_dataset ON output_lines (dataset);

CREATE TABLE schedules (
    rid TEXT PRIMARY KEY, name TEXT NOT NULL, version TEXT NOT NULL, creator TEXT NOT NULL, created REAL NOT NULL,
    paused INTEGER NOT NULL DEFAULT 0,
    seen INTEGER NOT NULL                 -- events up to this sequence number are used up
);
CREATE INDEX schedules_by_name ON schedules (name);
CREATE TABLE schedule_versions (
    id INTEGER PRIMARY KEY, rid TEXT NOT NULL UNIQUE, schedule TEXT NOT NULL, definition TEXT NOT NULL,
    editor TEXT NOT NULL, created REAL NOT NULL
);
CREATE INDEX versions_by_schedule ON schedule_versions (schedule);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, rid TEXT NOT NULL UNIQUE, schedule TEXT NOT NULL, version TEXT NOT NULL,
    time REAL NOT NULL, cause TEXT NOT NULL, user TEXT, parameters TEXT NOT NULL, setup TEXT,
    result TEXT,                          -- NULL while it waits for the run before it
    build TEXT, error_name TEXT, error TEXT,
    settled INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX runs_by_schedule ON runs (schedule, id);
CREATE INDEX pending_runs ON runs (schedule, setup) WHERE result IS NULL;
CREATE INDEX pending_runs_by_parameters ON runs (schedule, setup, parameters) WHERE result IS NULL;
CREATE INDEX building_runs ON runs (schedule, setup) WHERE NOT settled AND build NOT NULL;
CREATE INDEX runs_by_build ON runs (build) WHERE build NOT NULL;
CREATE TABLE run_setups (schedule TEXT, key TEXT, parameters TEXT NOT NULL, PRIMARY KEY (schedule, key));
CREATE INDEX run_setups_by_key ON run_setups (key);

-- What the triggers of the schedules that are not paused wait for.
CREATE TABLE watched_events (type TEXT, subject TEXT, schedule TEXT, PRIMARY KEY (type, subject, schedule)) WITHOUT ROWID;
CREATE INDEX watched_events_by_schedule ON watched_events (schedule);
CREATE TABLE watched_times (
    schedule TEXT, simulated INTEGER,     -- each kind of clock keeps its own place
    next_time REAL,
    since REAL,                           -- a clock that stands before this must work next_time out again
    PRIMARY KEY (schedule, simulated)
) WITHOUT ROWID;
CREATE INDEX watched_times_by_next_time ON watched_times (simulated, next_time);
CREATE INDEX watched_times_by_since ON watched_times (simulated, since);

-- The latest time that each thing a trigger can watch happened.
CREATE TABLE events (type TEXT, subject TEXT, sequence INTEGER NOT NULL, PRIMARY KEY (type, subject)) WITHOUT ROWID;
CREATE INDEX events_by_sequence ON events (sequence);
