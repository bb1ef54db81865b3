-- The columns that a schema given over the API calls not nullable. It is a statement, which nothing enforces.
CREATE TABLE required_columns (view_start INTEGER PRIMARY KEY, names TEXT NOT NULL);
