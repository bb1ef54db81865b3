"""`labkit check` and `labkit grade`. What is slow to import is imported inside them."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from labkit.errors import LabkitError

Timeout = Annotated[int, typer.Option(min=1, metavar="SECONDS", help="How long one cell may run.")]
CELL_SECONDS = 30


def check(
    notebook: Annotated[Path, typer.Argument(help="Your notebook, or the zip that you will hand in.")],
    seed: Annotated[int | None, typer.Option(min=0, help="Use this seed's data, not a new one's.")] = None,
    timeout: Timeout = CELL_SECONDS,
) -> None:
    """Run your notebook as the grader will, on data that it has not seen.

    Exits with 1 unless every step that is worth points is passed or attested.
    """
    from labkit.cli import terminal
    from labkit.course import policy
    from labkit.grading import batch
    from labkit.grading.gradebook import scores
    from labkit.grading.gradebook.results import Outcome
    from labkit.grading.intake import submissions as intake
    from labkit.grading.run.tasks import Settings
    from labkit.grading.sandbox import guards as sandbox
    from labkit.grading.sandbox.limits import Limits
    from labkit.grading.workers.pool import Pool

    if notebook.is_dir():
        raise LabkitError(f"{notebook} is a folder. Give one notebook, or the zip that you will hand in.")
    course = policy.load(notebook.parent)
    settings = Settings(batch.new_seed() if seed is None else seed, Limits(timeout), confined=not sandbox.obstacle())
    with Pool(1) as pool, tempfile.TemporaryDirectory(prefix="labkit-") as scratch, terminal.waiting(notebook):
        pool.warm(1)
        submissions = intake.collect([notebook], Path(scratch), one_learner=True)
        runnable = [each for each in submissions if each.row.outcome == Outcome.GRADED]
        runnable = [intake.with_neighbours(each) if each.path == notebook.resolve() else each for each in runnable]
        jobs = (batch.job_for(each, settings) for each in runnable if each.row.outcome == Outcome.GRADED)
        results = [result for graded in pool.grade(jobs) for result in graded.results]
    results += [each.row for each in runnable or submissions if each.row.outcome != Outcome.GRADED]
    if not terminal.show_check(scores.score(results, course), settings.seed):
        raise typer.Exit(1)


def grade(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the grades and feedback go.")],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Notebooks, folders, zips, or Canvas or Moodle downloads, to add to those that DIR keeps."),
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
    from labkit.cli import terminal
    from labkit.course import policy
    from labkit.grading import batch
    from labkit.grading.intake import submissions as intake
    from labkit.grading.sandbox import confinement
    from labkit.grading.sandbox import guards as sandbox
    from labkit.grading.sandbox.limits import MB, Limits
    from labkit.grading.workers.cluster import Cluster
    from labkit.grading.workers.pool import Pool

    started = time.monotonic()
    paths = paths or []
    if not unconfined and not (cluster and sandbox.obstacle()):  # a cluster's workers answer for themselves
        confinement.require([*paths, out])
    batch.require_usable(out, paths)
    with (
        Cluster(cluster) if cluster else Pool(jobs) as workers,
        tempfile.TemporaryDirectory(prefix="labkit-") as scratch,
    ):
        if isinstance(workers, Pool):
            workers.warm(2)
        from labkit.grading.gradebook.reports import write_reports  # while the workers warm up
        from labkit.grading.gradebook.scores import score_folder

        deliveries = intake.deliveries(paths, Path(scratch))
        if paths and not any(deliveries):
            raise LabkitError(f"There is nothing to grade in {', '.join(map(str, paths))}.")
        with batch.exclusive(out):
            policy.load(out)  # to find a mistake in it before the long part
            before = []
            with suppress(LabkitError):  # a new folder, or one that this run mends
                before = score_folder(out)
            run = batch.Batch(out, deliveries, seed, Limits(timeout, memory * MB), confined=not unconfined)
            terminal.follow(run.run(workers.grade), len(run.todo))
            scores = write_reports(out)
    terminal.show_summary(run, before, scores, time.monotonic() - started)
    if any(each.result.awaits_grading for each in scores):
        raise typer.Exit(1)
