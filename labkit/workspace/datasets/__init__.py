"""What a dataset holds: its files, transactions, views and schema, and the landing of users' files."""
