"""Following jobs as they finish, without loading their whole history."""

from collections.abc import Iterator

from labkit.workspace.builds.records import Builds, Job


def follow_jobs(builds: Builds) -> Iterator[list[Job]]:
    """Each item has the jobs that finished since the item before it."""
    newest = builds.newest_job_id()
    unfinished = builds.unfinished_job_ids()
    while True:
        latest = builds.newest_job_id()
        watched = unfinished | set(range(newest + 1, latest + 1))
        newest = latest
        unfinished = watched & builds.unfinished_job_ids()
        yield builds.jobs_with_ids(watched - unfinished)
