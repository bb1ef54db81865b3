CREATE TABLE resources (
    rid TEXT PRIMARY KEY, path TEXT NOT NULL, kind TEXT NOT NULL, parent TEXT,
    creator TEXT NOT NULL, created REAL NOT NULL, trashed INTEGER NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX resources_by_path ON resources (path) WHERE NOT trashed;
CREATE INDEX resources_by_parent ON resources (parent);

-- Its one row names the project in which a path with no leading slash lies.
CREATE TABLE home (project TEXT NOT NULL);
