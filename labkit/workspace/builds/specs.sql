CREATE TABLE specs (rid TEXT PRIMARY KEY, declaration TEXT NOT NULL, code BLOB NOT NULL);
CREATE TABLE producers (dataset TEXT PRIMARY KEY, spec TEXT NOT NULL);
CREATE INDEX producers_by_spec ON producers (spec);
