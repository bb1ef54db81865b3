"""Which jobs wait for which: for an input that another builds, or in line for an output."""

from collections.abc import Iterable

from labkit.workspace.core.catalog import Catalog


class JobQueue:
    """Jobs are given by RID."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog

    def wait(self, job: str, awaited: Iterable[str]) -> int:
        """Has the job wait for others, and returns how many of them it did not wait for yet."""
        insert = "INSERT OR IGNORE INTO job_waits VALUES (?, ?) RETURNING 1"
        return sum(len(self.catalog.rows(insert, other, job)) for other in awaited)

    def line_up(self, job: str, outputs: list[str]) -> set[str]:
        """Puts the job in line for each output, and returns the jobs just ahead of it."""
        for dataset in outputs:
            self.catalog.execute("INSERT OR IGNORE INTO output_lines (job, dataset) VALUES (?, ?)", job, dataset)
        rows = self.catalog.rows(
            "SELECT (SELECT job FROM output_lines WHERE dataset = own.dataset AND place < own.place"
            " ORDER BY place DESC LIMIT 1) FROM output_lines AS own WHERE job = ?",
            job,
        )
        return {other for (other,) in rows if other}

    def leave(self, job: str) -> list[str]:
        """Takes the job out of every line, and returns the jobs that waited for it."""
        self.catalog.execute("DELETE FROM output_lines WHERE job = ?", job)
        return [other for (other,) in self.catalog.rows("DELETE FROM job_waits WHERE awaited = ? RETURNING job", job)]
