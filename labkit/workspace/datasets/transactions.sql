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

-- The columns that a schema given over the API calls not nullable. It is a statement, which nothing enforces.
CREATE TABLE required_columns (view_start INTEGER PRIMARY KEY, names TEXT NOT NULL);
