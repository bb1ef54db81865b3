CREATE INDEX resources_by_parent ON resources (parent);
CREATE INDEX rewriting_transactions ON transactions (dataset, id) WHERE type != 'APPEND';
CREATE INDEX producers_by_spec ON producers (spec);
