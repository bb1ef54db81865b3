"""`python -m labkit`."""

from labkit.cli import app

app()
