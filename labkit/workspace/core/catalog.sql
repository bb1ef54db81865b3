-- Times are seconds since the epoch. A row's `rid` is its public name; `id` gives the order.
CREATE TABLE identity (salt TEXT NOT NULL, counter INTEGER NOT NULL);

-- The latest time that each thing a trigger can watch happened.
CREATE TABLE events (type TEXT, subject TEXT, sequence INTEGER NOT NULL, PRIMARY KEY (type, subject)) WITHOUT ROWID;
CREATE INDEX events_by_sequence ON events (sequence);
