"""From the paths that were given to submissions: whose each file is, and which files go beside a notebook."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from labkit.errors import LabkitError
from labkit.grading import files, learners, lms
from labkit.grading.files import MAX_LEARNER_BYTES, MAX_LEARNER_FILES, MAX_NOTEBOOK, File, Parts
from labkit.grading.limits import MB
from labkit.grading.results import Learner, Outcome, Result


@dataclass(frozen=True)
class Submission:
    row: Result  # who sent what; unless its outcome is GRADED, it is final and there is nothing to run
    path: Path
    beside: dict[str, Path] = field(default_factory=dict)  # by their paths from the notebook's folder


@dataclass(frozen=True)
class _Owned:
    file: File
    learner: Learner
    local: Parts  # its path as the learner knew it
    late: bool = False
    lms_prefix: str = ""
    bundled: bool = False  # it came in a zip that the learner made


def collect(paths: Iterable[Path], scratch: Path, *, one_learner: bool = False) -> list[Submission]:
    """One submission for every file, but for litter and for the data that came with a notebook."""
    roots = {}
    for path in paths:
        if not path.exists():
            raise LabkitError(f"{path} does not exist. Give notebooks, folders or zips.")
        roots[path.resolve()] = files.find(path, scratch)
    found = [file for below in roots.values() for file in below]
    owned = _from_lms(found)
    others = {root: [file for file in below if file not in owned] for root, below in roots.items()}
    names = {file: "you" for file in found if file not in owned} if one_learner else learners.names(others)
    for below in others.values():
        owners = Counter(archive for archive, _ in {(file.archive, names[file]) for file in below})
        for file in below:
            bundled = bool(file.archive) and owners[file.archive] == 1
            owned[file] = _Owned(file, Learner(names[file]), file.parts, bundled=bundled)
    by_learner = defaultdict(list)
    for file in found:
        by_learner[owned[file].learner.key].append(owned[file])
    return list(_unique(submission for theirs in by_learner.values() for submission in _submissions(theirs)))


def with_neighbours(submission: Submission) -> Submission:
    """For a notebook where its learner works: add the files and folders that it names, and small data files."""
    text = submission.path.read_bytes().decode("utf-8", "replace")
    named: list[File] = []
    small: list[File] = []
    for entry in sorted(submission.path.parent.iterdir()):
        if files.is_litter(entry.name) or entry.suffix == ".ipynb":
            continue
        if files.mentions(text, entry.name):
            named += files.walk(entry, (entry.name,)) if entry.is_dir() else [File((entry.name,), entry)]
        elif entry.suffix.lower() in files.DATA and entry.is_file() and entry.stat().st_size < 10 * MB:
            small.append(File((entry.name,), entry))
    usable = (file for file in [*named, *small[:20]] if not file.problem and not file.is_notebook)
    return _within_limits(replace(submission, beside={"/".join(file.parts): file.path for file in usable}))


def _from_lms(found: list[File]) -> dict[File, _Owned]:
    owned = {}
    notebooks = Counter(file.parts[0] for file in found if file.is_notebook)
    for file in found:
        for depth, part in enumerate(file.parts):
            name = lms.parse(part)
            if name and name.learner.lms == "canvas" and depth < len(file.parts) - 1:
                # Canvas makes no folders, and a whole class's zip may have such a name by chance.
                is_a_class = depth == 0 and notebooks[part] > learners.MOST_RENAMED
                name = name if part.lower().endswith(".zip") and not is_a_class else None
            if name:
                local = (name.original, *file.parts[depth + 1 :]) if name.original else file.parts[depth + 1 :]
                bundled = len(file.archive) > depth
                owned[file] = _Owned(file, name.learner, local or (part,), name.late, name.prefix, bundled)
                break
    # One id under several names is no id: ann_101_2_final.ipynb and bo_101_2_final.ipynb only share a course.
    names = Counter(learner.key for learner in {each.learner for each in owned.values()})
    return {file: each for file, each in owned.items() if each.learner.lms == "moodle" or names[each.learner.key] == 1}


def _submissions(owned: list[_Owned]) -> Iterator[Submission]:
    """Of one learner."""
    notebooks = [each for each in owned if each.file.is_notebook]
    others = [each for each in owned if not each.file.is_notebook and not each.file.problem]
    taken = set()
    for notebook in notebooks:
        beside = {}
        for other in others:
            if (path := _relative(other.local, notebook.local[:-1])) is not None:
                beside[path] = other.file.path
                if other.file.is_data or other.bundled:
                    taken.add(other.file)
        yield _within_limits(Submission(_row(notebook), notebook.file.path, beside))
    for each in owned:
        if not each.file.is_notebook and each.file not in taken:
            yield Submission(_row(each), each.file.path)


def _relative(parts: Parts, folder: Parts) -> str | None:
    if parts[: len(folder)] == folder:
        return "/".join(parts[len(folder) :])
    if parts[: len(folder) - 1] == folder[:-1]:
        return "/".join(("..", *parts[len(folder) - 1 :]))
    return None


def _row(owned: _Owned) -> Result:
    file = owned.file
    outcome, notes = Outcome.GRADED, []
    if file.problem:
        outcome, notes = Outcome.REFUSED, [file.problem]
    elif not file.is_notebook:
        outcome, notes = Outcome.NOT_A_NOTEBOOK, [files.not_a_notebook(file.parts[-1], file.start())]
    # Without the name of a class's download, which differs from one download to the next.
    own_root = len(file.parts) == 1 or (owned.bundled and len(file.archive) == 1)
    name = "/".join(file.parts if own_root else file.parts[1:])
    return Result("", owned.learner, name, outcome, owned.late, owned.lms_prefix, notes=notes)


def _within_limits(submission: Submission) -> Submission:
    if submission.row.outcome != Outcome.GRADED:
        return submission
    sizes = [path.stat().st_size for path in submission.beside.values()]
    if submission.path.stat().st_size > MAX_NOTEBOOK:
        problem = f"This notebook is larger than {MAX_NOTEBOOK // MB} MB. Clear its outputs, save it and hand it in."
    elif len(sizes) > MAX_LEARNER_FILES or sum(sizes) > MAX_LEARNER_BYTES:
        problem = (
            f"The files with this notebook number more than {MAX_LEARNER_FILES:,} or hold more than "
            f"{MAX_LEARNER_BYTES // MB} MB. Use a smaller sample of the data."
        )
    else:
        return submission
    return replace(submission, row=replace(submission.row, outcome=Outcome.REFUSED, notes=[problem]))


def _unique(submissions: Iterable[Submission]) -> Iterator[Submission]:
    """Give each its id. A zip may hold one name twice, and two downloads the same file."""
    seen: Counter[tuple[str, str]] = Counter()
    for submission in submissions:
        row = submission.row
        seen[row.learner.key, row.file] += 1
        count = seen[row.learner.key, row.file]
        name = row.file if count == 1 else f"{row.file} ({count})"
        slug = re.sub(r"\W+", "-", row.learner.name).strip("-")[:40] or "learner"
        digest = hashlib.sha256(f"{row.learner.key}\0{name}".encode()).hexdigest()[:10]
        yield replace(submission, row=replace(row, id=f"{slug}-{digest}", file=name))
