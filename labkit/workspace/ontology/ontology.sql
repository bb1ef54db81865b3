CREATE TABLE object_types (name TEXT PRIMARY KEY, rid TEXT NOT NULL, definition TEXT NOT NULL);
CREATE TABLE action_types (name TEXT PRIMARY KEY, rid TEXT NOT NULL, definition TEXT NOT NULL);

-- All that actions have made of each object. It is laid over the backing dataset, and never written into it.
CREATE TABLE object_edits (
    object_type TEXT, key TEXT, kind TEXT NOT NULL, properties TEXT NOT NULL, PRIMARY KEY (object_type, key)
) WITHOUT ROWID;

CREATE TABLE applied_actions (
    id INTEGER PRIMARY KEY, rid TEXT NOT NULL UNIQUE, action_type TEXT NOT NULL, user TEXT NOT NULL,
    time REAL NOT NULL, parameters TEXT NOT NULL, run TEXT
);
CREATE INDEX applied_actions_by_type ON applied_actions (action_type, id);
CREATE TABLE edit_history (
    id INTEGER PRIMARY KEY, action TEXT NOT NULL, object_type TEXT NOT NULL, key TEXT NOT NULL, kind TEXT NOT NULL,
    properties TEXT NOT NULL, previous TEXT NOT NULL
);
CREATE INDEX edit_history_by_action ON edit_history (action);
CREATE INDEX edit_history_by_object ON edit_history (object_type, key);
