"""`labkit grade`."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from labkit.cli.options import CELL_SECONDS, Timeout
from labkit.errors import LabkitError


def grade(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the grades and feedback go.")],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Notebooks, folders, zips, or Canvas or Moodle downloads, to add to those that DIR keeps."),
    ] = None,
    course_folder: Annotated[
        Path | None,
        typer.Option("--course", metavar="DIR", help="Your own course's folder.", show_default="the one in --out"),
    ] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Notebooks at once.", show_default="one a core")] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="The data's seed.", show_default="unguessable, and kept in DIR")
    ] = None,
    timeout: Timeout = CELL_SECONDS,
    memory: Annotated[int, typer.Option(min=256, metavar="MB", help="How much memory one notebook may use.")] = 2048,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Grade on this Dask scheduler.")] = None,
    unconfined: Annotated[
        bool, typer.Option("--unconfined", help="Run notebooks with all your own rights. Only for work that you trust.")
    ] = False,
) -> None:
    """Grade what a class handed in. Run it again to resume, or to grade what has changed.

    Exits with 1 if a fault of the grader's left a notebook without a score.
    """
    from labkit.cli import summary
    from labkit.course import Form, policy
    from labkit.grading import batch
    from labkit.grading.intake import choosing
    from labkit.grading.intake import submissions as intake
    from labkit.grading.sandbox import confinement, guards
    from labkit.grading.sandbox.limits import MB, Limits
    from labkit.grading.workers.cluster import Cluster
    from labkit.grading.workers.pool import Pool

    started = time.monotonic()
    paths = paths or []
    course = choosing.course_for(out, course_folder)
    choosing.require_private(course, paths, seed)
    left_to_cluster = cluster and guards.obstacle()  # whose workers answer for themselves
    if not unconfined and not left_to_cluster:
        secrets = [course.folder, *course.sources] if course.form is Form.PRIVATE else []
        confinement.require([*paths, out, *secrets])
    batch.require_usable(out, paths)
    with (
        Cluster(cluster) if cluster else Pool(course, size=jobs) as workers,
        tempfile.TemporaryDirectory(prefix="labkit-") as scratch,
    ):
        if isinstance(workers, Pool):
            workers.warm(2)
        from labkit.grading.gradebook.reports import write_reports  # while the workers warm up
        from labkit.grading.gradebook.scores import score_folder

        deliveries = intake.deliveries(paths, Path(scratch))
        if paths and not any(deliveries):
            raise LabkitError(f"There is nothing to grade in {', '.join(map(str, paths))}.")
        if course_folder is None:
            choosing.require_likely(course, deliveries, out)
        with batch.exclusive(out):
            policy.load(out, course, policy.of_course(course))  # to find a mistake in either before the long part
            before = []
            with suppress(LabkitError):  # a new folder, or one that this run mends
                before = score_folder(out)
            limits = Limits(cell_seconds=timeout, memory=memory * MB)
            run = batch.Batch(out, deliveries, course=course, seed=seed, limits=limits, confined=not unconfined)
            summary.follow(run.run(workers.grade), len(run.todo))
            scores = write_reports(out)
    summary.show_summary(run, before=before, after=scores, seconds=time.monotonic() - started)
    if any(each.result.awaits_grading for each in scores):
        raise typer.Exit(1)
