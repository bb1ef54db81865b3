"""Leave out the notebooks of units that were not set, which come along when a whole workbook is handed in."""

from collections import Counter
from collections.abc import Collection

from labkit.course import Course
from labkit.course import notebooks as workbook
from labkit.errors import LabkitError
from labkit.grading.intake import notebooks
from labkit.grading.intake.files import FoundFile, Parts


def that_were_set(deliveries: list[list[FoundFile]], course: Course, units: Collection[int]) -> list[list[FoundFile]]:
    """The files without the notebooks of other units than these, or with no `units`, a workbook's untouched ones."""
    for number in units:
        course.unit(number)
    if units and not deliveries:
        raise LabkitError(
            "--unit chooses among the paths that you give. To grade the folder's own files, leave it out."
        )
    given = [file for found in deliveries for file in found]
    unset = {file for file in given if _is_of_another(file, course, units)} if units else _untouched(given, course)
    if not unset:
        return deliveries
    # The rest of a folder that is left with no work goes too, or its data would be taken for what was handed in.
    work = [file for file in given if file not in unset and file.shows_work and not _is_first_page(file, course)]
    emptied = {_folders(file)[-1] for file in unset} - {folder for file in work for folder in _folders(file)}
    chosen = [
        [file for file in found if file not in unset and emptied.isdisjoint(_folders(file))] for found in deliveries
    ]
    if not any(chosen):
        kind = f"of another unit than {' or '.join(map(str, units))}" if units else "as it was handed out"
        raise LabkitError(f"There is nothing to grade: each notebook is {kind}.")
    return chosen


def _folders(file: FoundFile) -> list[Parts]:
    """Those around a file, from the given path inwards. A file that is given by itself has one of its own."""
    return [file.folder + file.parts[:end] for end in range(1, max(len(file.parts), 2))]


def _is_first_page(file: FoundFile, course: Course) -> bool:
    return file.name.name == course.manifest.first_page


def _is_of_another(file: FoundFile, course: Course, units: Collection[int]) -> bool:
    notebook = notebooks.notebook_in(file)
    own = notebooks.units_named(notebook, course.numbers) if notebook else set()
    return bool(own) and own.isdisjoint(units)


def _untouched(found: list[FoundFile], course: Course) -> set[FoundFile]:
    """The notebooks that are as they were handed out, in a folder with those of several units."""
    solutions = {path.name: path for path in course.solutions.glob("*.ipynb")}
    named = [file for file in found if file.name.name in solutions]
    paths = {file.folder + file.parts for file in named if not _is_first_page(file, course)}
    in_folder = Counter(path[:-1] for path in paths)
    in_workbooks = [file for file in named if in_folder[file.folder + file.parts[:-1]] > 1]
    handed_out = {
        name: _sources(workbook.learners_copy(workbook.read(solutions[name]), unit=None))
        for name in {file.name.name for file in in_workbooks}
    }
    return {file for file in in_workbooks if _sources(notebooks.notebook_in(file)) == handed_out[file.name.name]}


def _sources(notebook: workbook.Notebook | None) -> list[list[str]]:
    cells = notebook["cells"] if notebook else []
    return [words for cell in cells if (words := "".join(cell["source"]).split())]
