"""The catalog and its formats, the clock, users, and the tree of folders and datasets."""
