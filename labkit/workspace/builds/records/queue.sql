-- The jobs to tell when one finishes.
CREATE TABLE job_waits (awaited TEXT, job TEXT, PRIMARY KEY (awaited, job)) WITHOUT ROWID;
-- Jobs whose inputs are built stand in line for each output, and the first holds it.
CREATE TABLE output_lines (place INTEGER PRIMARY KEY, job TEXT NOT NULL, dataset TEXT NOT NULL, UNIQUE (job, dataset));
CREATE INDEX output_lines_by_dataset ON output_lines (dataset);
