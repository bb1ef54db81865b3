"""The built-in course: its units, its feeds and its answers. course.toml lists them, and the engine goes by that."""
