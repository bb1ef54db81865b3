"""Looking through a long history of builds and jobs without loading all of it."""

from collections.abc import Iterator
from sqlite3 import Row

from labkit.workspace.builds import Builds, Job
from labkit.workspace.catalog import Catalog


def build_outlines(catalog: Catalog) -> list[Row]:
    """Newest first, with the UUID of the user who asked for each."""
    return catalog.rows(
        "SELECT rid, uuid, status, created, finished FROM builds JOIN users ON name = user ORDER BY id DESC"
    )


def follow_jobs(builds: Builds) -> Iterator[list[Job]]:
    """Each item has the jobs that finished since the item before it."""
    newest = builds.catalog.value("SELECT coalesce(max(id), 0) FROM jobs")
    watched = {job.id: job.rid for job in builds.unfinished_jobs()}
    while True:
        watched |= dict(map(tuple, builds.catalog.rows("SELECT id, rid FROM jobs WHERE id > ?", newest)))
        newest = max([newest, *watched])
        finished = [job for job in map(builds.job, watched.values()) if job.finished]
        for job in finished:
            del watched[job.id]
        yield finished
