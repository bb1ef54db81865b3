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
