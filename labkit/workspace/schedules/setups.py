"""The run setups of parallelized schedules: the parameters last given for each key."""

import json
from typing import Any

from labkit.workspace.core.catalog import Catalog


class Setups:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog

    def of(self, schedule: str) -> dict[str, dict[str, Any]]:
        rows = self.catalog.rows("SELECT key, parameters FROM run_setups WHERE schedule = ? ORDER BY key", schedule)
        return {key: json.loads(parameters) for key, parameters in rows}

    def find(self, schedule: str, key: str) -> dict[str, Any] | None:
        stored = self.catalog.value("SELECT parameters FROM run_setups WHERE schedule = ? AND key = ?", schedule, key)
        return dict(json.loads(stored)) if stored else None

    def count(self, schedule: str) -> int:
        return int(self.catalog.value("SELECT count(*) FROM run_setups WHERE schedule = ?", schedule))

    def schedules_with(self, key: str) -> list[str]:
        """Returns the RIDs of the schedules that have a setup with this key, deleted ones included."""
        return [rid for (rid,) in self.catalog.rows("SELECT schedule FROM run_setups WHERE key = ?", key)]

    def save(self, schedule: str, key: str, parameters: dict[str, Any]) -> None:
        query = "INSERT OR REPLACE INTO run_setups VALUES (?, ?, ?)"
        self.catalog.execute(query, schedule, key, json.dumps(parameters))

    def delete(self, schedule: str, key: str) -> None:
        self.catalog.execute("DELETE FROM run_setups WHERE schedule = ? AND key = ?", schedule, key)

    def delete_all(self, schedule: str) -> None:
        self.catalog.execute("DELETE FROM run_setups WHERE schedule = ?", schedule)
