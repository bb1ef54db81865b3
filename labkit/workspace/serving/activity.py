"""Following jobs as they finish, without loading their whole history."""

from collections.abc import Iterator

from labkit.workspace.builds.records import Job, Jobs


def follow_jobs(jobs: Jobs) -> Iterator[list[Job]]:
    """Each item has the jobs that finished since the item before it."""
    newest = jobs.newest_id()
    unfinished = jobs.unfinished_ids()
    while True:
        latest = jobs.newest_id()
        watched = unfinished | set(range(newest + 1, latest + 1))
        newest = latest
        unfinished = watched & jobs.unfinished_ids()
        yield jobs.with_ids(watched - unfinished)
