
-- A workload's cursor is not here: it is the progress record of its destination's last commit.
CREATE TABLE workloads (
    rid TEXT PRIMARY KEY,                 -- that of the schedule whose runs are the workload's
    name TEXT NOT NULL UNIQUE, config TEXT NOT NULL, seconds REAL NOT NULL,
    terms TEXT NOT NULL,                  -- what decides its rows, as saved
    accepted TEXT NOT NULL,               -- the same, as its progress was made; a difference is a migration
    generation INTEGER NOT NULL,          -- its transform's semantic_version
    may_replace TEXT                      -- the destination's last commit when progress was reset
);
CREATE TABLE workload_tasks (spec TEXT PRIMARY KEY, workload TEXT NOT NULL, sql TEXT NOT NULL, source TEXT);
CREATE TABLE workload_migrations (
    id INTEGER PRIMARY KEY, workload TEXT NOT NULL, time REAL NOT NULL, choice TEXT NOT NULL, changes TEXT NOT NULL
);
CREATE TABLE sql_views (name TEXT PRIMARY KEY, query TEXT NOT NULL);
