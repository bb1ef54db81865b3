CREATE TABLE home (project TEXT NOT NULL);
INSERT INTO home VALUES ('Supply Chain');
CREATE TABLE done_once (name TEXT PRIMARY KEY);

CREATE INDEX resources_by_parent ON resources (parent);
CREATE INDEX rewriting_transactions ON transactions (dataset, id) WHERE type != 'APPEND';
CREATE INDEX producers_by_spec ON producers (spec);
UPDATE specs SET code = with_todays_names(code) WHERE typeof(code) = 'blob';

ALTER TABLE builds ADD COLUMN collected INTEGER NOT NULL DEFAULT 0;
UPDATE builds SET collected = 1 WHERE rid IN (SELECT build FROM runs WHERE settled);
CREATE INDEX uncollected_builds ON builds (id) WHERE schedule NOT NULL AND finished NOT NULL AND NOT collected;

ALTER TABLE jobs ADD COLUMN blockers INTEGER NOT NULL DEFAULT 0;
CREATE INDEX unfinished_jobs_by_build ON jobs (build) WHERE finished IS NULL;
CREATE INDEX ready_jobs ON jobs (id) WHERE status = 'WAITING' AND blockers = 0;
CREATE INDEX running_jobs ON jobs (due) WHERE status = 'RUNNING';
CREATE TABLE job_outputs (dataset TEXT, job INTEGER, PRIMARY KEY (dataset, job)) WITHOUT ROWID;
CREATE TABLE job_waits (awaited TEXT, job TEXT, PRIMARY KEY (awaited, job)) WITHOUT ROWID;
CREATE TABLE output_lines (place INTEGER PRIMARY KEY, job TEXT NOT NULL, dataset TEXT NOT NULL, UNIQUE (job, dataset));
CREATE INDEX output_lines_by_dataset ON output_lines (dataset);
INSERT OR IGNORE INTO job_outputs SELECT value, jobs.id FROM jobs, json_each(outputs);
INSERT INTO output_lines (job, dataset) SELECT rid, value FROM jobs, json_each(outputs) WHERE status = 'RUNNING';
INSERT OR IGNORE INTO job_waits
    SELECT value, rid FROM jobs, json_each(waits_for)
    WHERE status = 'WAITING' AND value IN (SELECT rid FROM jobs WHERE finished IS NULL);
UPDATE jobs SET blockers = waits.count
    FROM (SELECT job, count(*) AS count FROM job_waits GROUP BY job) AS waits WHERE waits.job = rid;
UPDATE jobs SET report = json_set(report, '$.error_type', 'LostRequest')
    WHERE json_extract(report, '$.error') = 'The commit never reached the destination (a simulated fault).';

CREATE INDEX schedules_by_name ON schedules (name);
CREATE INDEX versions_by_schedule ON schedule_versions (schedule);
DROP INDEX unsettled_runs;
CREATE INDEX pending_runs ON runs (schedule, setup) WHERE result IS NULL;
CREATE INDEX pending_runs_by_parameters ON runs (schedule, setup, parameters) WHERE result IS NULL;
CREATE INDEX building_runs ON runs (schedule, setup) WHERE NOT settled AND build NOT NULL;
CREATE INDEX runs_by_build ON runs (build) WHERE build NOT NULL;
CREATE INDEX run_setups_by_key ON run_setups (key);
CREATE INDEX events_by_sequence ON events (sequence);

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
INSERT OR IGNORE INTO watched_events
    SELECT json_extract(node.value, '$.type'), json_extract(node.value, '$.subject'), schedules.rid
    FROM schedules JOIN schedule_versions ON schedule_versions.rid = version,
        json_tree(json_field(definition, 'trigger')) AS node
    WHERE NOT paused AND node.type = 'object' AND json_extract(node.value, '$.subject') NOT NULL;
INSERT INTO watched_times
    SELECT rid, simulated, next_time, next_time FROM schedules, (SELECT 0 AS simulated UNION SELECT 1) WHERE NOT paused;
ALTER TABLE schedules DROP COLUMN next_time;
