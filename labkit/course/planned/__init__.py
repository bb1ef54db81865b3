"""Units that are written as a solution and a TOML file, and the handouts in which they travel as data."""
