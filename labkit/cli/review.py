"""`labkit review`."""

import typer

from labkit.cli.options import Grades
from labkit.errors import LabkitError

NOTEBOOK = "review.ipynb"


def review(context: typer.Context, folder: Grades) -> None:
    """Mark written answers, override scores and see how the class did. Other options go to JupyterLab."""
    from labkit.cli.jupyterlab import open_in_jupyterlab
    from labkit.course.course import DEFAULT_LOCATION, load_course
    from labkit.grading.gradebook.reports import write_reports
    from labkit.grading.gradebook.results import load_results

    folder = folder.resolve()
    load_results(folder)  # which refuses a folder that holds no grades
    if not (folder / NOTEBOOK).exists():
        shipped = load_course(DEFAULT_LOCATION).notebooks / "instructor" / NOTEBOOK  # it serves every course
        try:
            (folder / NOTEBOOK).write_bytes(shipped.read_bytes())
        except OSError as error:
            raise LabkitError(f"Cannot put the review notebook in {folder}: {error.strerror}.") from None
    open_in_jupyterlab(folder, NOTEBOOK, context.args)
    write_reports(folder)  # stopping JupyterLab may have cut short the last rewrite
