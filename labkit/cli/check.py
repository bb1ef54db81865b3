"""`labkit check`."""

from pathlib import Path
from typing import Annotated

import typer

from labkit.cli.options import CELL_SECONDS, Timeout
from labkit.errors import LabkitError


def check(
    notebook: Annotated[Path, typer.Argument(help="Your notebook, or the zip that you will hand in.")],
    seed: Annotated[int | None, typer.Option(min=0, help="Use this seed's data, not a new one's.")] = None,
    timeout: Timeout = CELL_SECONDS,
    as_json: Annotated[bool, typer.Option("--json", help="Print progress and the result as lines of JSON.")] = False,
) -> None:
    """Run your notebook as the grader will, on data that it has not seen.

    Exits with 1 unless every step that is worth points is passed or attested.
    """
    from labkit.cli import json_lines, terminal
    from labkit.cli.preflight import Preflight
    from labkit.course import load_course, policy
    from labkit.grading import batch
    from labkit.grading.gradebook.scores import score
    from labkit.grading.run.tasks import Settings
    from labkit.grading.sandbox import guards
    from labkit.grading.sandbox.limits import Limits
    from labkit.grading.workers.pool import Pool

    if notebook.is_dir():
        raise LabkitError(f"{notebook} is a folder. Give one notebook, or the zip that you will hand in.")
    course = load_course(near=notebook.resolve().parent)
    choices = policy.load(notebook.parent, course, policy.of_course(course))
    if seed is None:
        seed = course.seeds[-1] if course.seeds else batch.new_seed()
    elif course.seeds and seed not in course.seeds:
        raise LabkitError(f"This course's handout has data only for these seeds: {', '.join(map(str, course.seeds))}.")
    settings = Settings(seed=seed, limits=Limits(cell_seconds=timeout), confined=not guards.obstacle())
    output = json_lines if as_json else terminal
    with output.waiting(notebook) as tell, Pool(course, size=1, tell=tell) as pool:
        pool.warm(1)
        results = batch.grade_one_learner(notebook, course, settings, pool.grade)
    preflight = Preflight(notebook, score(results, choices), settings.seed)
    output.show_check(preflight)
    if not preflight.is_ready:
        raise typer.Exit(1)
