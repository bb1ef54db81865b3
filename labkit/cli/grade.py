"""`labkit grade`."""

import functools
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labkit.cli.options import CELL_SECONDS, Timeout
from labkit.errors import LabkitError

if TYPE_CHECKING:
    from labkit.course import Course
    from labkit.grading.container.container import Container


def grade(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the grades and feedback go.")],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Notebooks, folders, zips, or downloads from an LMS, to add to those that DIR keeps."),
    ] = None,
    course_folder: Annotated[
        Path | None,
        typer.Option("--course", metavar="DIR", help="Your own course's folder.", show_default="the one in --out"),
    ] = None,
    units: Annotated[
        list[int] | None,
        typer.Option("--unit", metavar="N", help="Take only this unit's notebooks from the paths. It can be repeated."),
    ] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Notebooks at once.", show_default="one a core")] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="The data's seed.", show_default="unguessable, and kept in DIR")
    ] = None,
    timeout: Timeout = CELL_SECONDS,
    memory: Annotated[int, typer.Option(min=256, metavar="MB", help="How much memory one notebook may use.")] = 2048,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Grade on this Dask scheduler.")] = None,
    container: Annotated[
        bool, typer.Option("--container", help="Grade in Docker or Podman, even where labkit needs neither.")
    ] = False,
    unconfined: Annotated[
        bool, typer.Option("--unconfined", help="Run notebooks with all your own rights. Only for work that you trust.")
    ] = False,
) -> None:
    """Grade what a class handed in. Run it again to resume, or to grade what has changed.

    Exits with 1 if a fault of the grader's left a notebook without a score.
    """
    from labkit.course import Form, policy
    from labkit.grading.intake import choosing
    from labkit.grading.sandbox import confinement, guards
    from labkit.grading.sandbox.limits import MB, Limits
    from labkit.grading.workers.cluster import Cluster
    from labkit.grading.workers.pool import Pool

    started = time.monotonic()
    paths = paths or []
    if container and (cluster or unconfined):
        raise LabkitError(f"Give either --container or {'--cluster' if cluster else '--unconfined'}, not both.")
    course = choosing.course_for(out, course_folder)
    choosing.require_private(course, paths, seed)
    obstacle = "" if unconfined else guards.obstacle()
    if not (unconfined or container or obstacle):  # the workers of a container or a cluster answer for themselves
        secrets = [course.folder, *course.sources] if course.form is Form.PRIVATE else []
        confinement.require([*paths, out, *secrets])
    with ExitStack() as stack:
        pool = None if cluster or container or obstacle else stack.enter_context(Pool(course, size=jobs))
        if pool:
            pool.warm(1)

        @functools.cache
        def workers() -> "Pool | Cluster | Container":
            """An image can take minutes to build, so this waits for the checks below."""
            if cluster:
                return stack.enter_context(Cluster(cluster))
            return pool or stack.enter_context(_container(course, jobs, obstacle))

        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="labkit-"))
        from labkit.cli import summary  # these load while a worker warms up
        from labkit.grading import batch
        from labkit.grading.copies.reports import summary_of, write_similar
        from labkit.grading.gradebook.reports import write_reports
        from labkit.grading.gradebook.scores import score_folder
        from labkit.grading.intake import submissions as intake

        batch.require_usable(out, paths)
        deliveries = intake.deliveries(paths, Path(scratch))
        if paths and not any(deliveries):
            raise LabkitError(f"There is nothing to grade in {', '.join(map(str, paths))}.")
        if course_folder is None:
            choosing.require_likely(course, deliveries, out)
        if paths or seed is not None:
            workers()  # before the folder changes, since they may refuse
        with batch.exclusive(out):
            policy.load(out, course, policy.of_course(course))  # to find a mistake in either before the long part
            before = []
            with suppress(LabkitError):  # a new folder, or one that this run mends
                before = score_folder(out)
            limits = Limits(cell_seconds=timeout, memory=memory * MB)
            run = batch.Batch(
                out, deliveries, course=course, seed=seed, limits=limits, confined=not unconfined, units=units or ()
            )
            if run.todo:
                if pool:
                    pool.warm(len(run.todo))  # while a private course's solutions run
                summary.follow(run.run(workers().grade), len(run.todo))
            scores = write_reports(out)
            pairs = write_similar(out, course, scores)
    summary.show_summary(run, before=before, after=scores, seconds=time.monotonic() - started)
    if pairs:
        typer.echo(summary_of(out, pairs))
    if any(each.result.awaits_grading for each in scores):
        raise typer.Exit(1)


def _container(course: "Course", jobs: int | None, obstacle: str) -> "Container":
    from labkit.cli.image import build_once
    from labkit.grading.container import engines
    from labkit.grading.container.container import Container

    try:
        engine = engines.find()
    except LabkitError as error:
        if not obstacle:
            raise
        raise LabkitError(
            f"This machine can confine learners' code only in a container: {obstacle}.\n{error}\n"
            "Or, only if you trust every notebook as you would your own, add --unconfined."
        ) from None
    return Container(engine, build_once(engine), course, size=jobs)
