"""A transform's code: freezing it, and telling when it has changed."""
