"""The catalog's tables, and the way from an earlier format's to today's."""

import sqlite3
import uuid
from pathlib import Path

from labkit.errors import LabkitError

FORMAT = 1


def bring_up_to_date(connection: sqlite3.Connection, stored: int, folder: Path, salt: uuid.UUID) -> None:
    """`stored` is the catalog's format, or 0 if it is empty."""
    if stored > FORMAT:
        raise LabkitError(f"{folder} was written by a newer labkit (format {stored}). Upgrade labkit to open it.")
    if not stored:
        tables = "".join(path.read_text(encoding="utf-8") for path in sorted(Path(__file__).parent.rglob("*.sql")))
        connection.executescript(
            f"PRAGMA journal_mode = WAL; BEGIN; {tables}"
            f"INSERT INTO identity VALUES ('{salt}', 0); PRAGMA user_version = {FORMAT}; COMMIT;"
        )
