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
