"""What an author runs: starting a course, trying its solutions, keeping its answer key, and releasing it."""
