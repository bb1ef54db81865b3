"""Grade a class into an output folder, doing again only what has changed."""

import hashlib
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import filelock

from labkit.errors import LabkitError
from labkit.grading import results
from labkit.grading.intake import Submission
from labkit.grading.jobs import Graded, Job, Settings, course_digest
from labkit.grading.results import WRITTEN, Outcome, Result


def new_seed() -> int:
    return secrets.randbits(53)  # the most that JSON carries exactly everywhere


def open_folder(out: Path, paths: Iterable[Path], seed: int | None) -> int:
    """Make sure that grading can write here and harm nothing. Gives the seed: the one asked for, kept, or new."""
    kept = results.load_seed(out)
    for path in paths:
        if results.is_own(out, path):
            raise LabkitError(f"The results would be written among the submissions in {path}. Give another --out.")
    if kept is None and (taken := [name for name in WRITTEN if (out / name).exists()]):
        raise LabkitError(f"{out} already holds {taken[0]}, which labkit did not write. Give another --out.")
    return next(choice for choice in (seed, kept, new_seed()) if choice is not None)


@contextmanager
def exclusive(out: Path) -> Iterator[None]:
    """Two runs into one folder could mix the results of two seeds."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(out / ".grading.lock").acquire(blocking=False)
    except filelock.Timeout:
        raise LabkitError(f"Another `labkit grade` is writing to {out}. Wait for it, or give another --out.") from None
    except OSError as error:
        raise LabkitError(f"Cannot write to {out}: {error.strerror}. Give another --out.") from None
    with lock:
        yield


def job_for(submission: Submission, settings: Settings) -> Job:
    beside = {name: path.read_bytes() for name, path in submission.beside.items()}
    return Job(submission.row, submission.path.read_bytes(), beside, settings)


@dataclass
class Batch:
    out: Path
    submissions: list[Submission]
    settings: Settings

    def __post_init__(self) -> None:
        results.save_seed(self.out, self.settings.seed)
        self.before = results.load_results(self.out)
        kept = {result.id: result.fingerprint for result in self.before}
        self._fingerprints = {each.row.id: self._fingerprint(each) for each in self.submissions}
        self.todo = [each for each in self.submissions if kept.get(each.row.id) not in self._fingerprints[each.row.id]]

    def run(self, grade: Callable[[Iterable[Job]], Iterator[Graded]]) -> Iterator[Result]:
        """Each result once it is saved, so that an interrupted run loses only those under way."""
        for each in self.todo:
            if each.row.outcome != Outcome.GRADED:
                yield self._save(Graded([each.row]))
        jobs = (job_for(each, self.settings) for each in self.todo if each.row.outcome == Outcome.GRADED)
        yield from map(self._save, grade(jobs))

    def remove_replaced(self) -> None:
        """A new file takes the place of what its learner handed in for that unit before. Other results stay."""
        now = [result for result in results.load_results(self.out) if result.id in self._fingerprints]
        graded = {(result.learner.key, result.unit) for result in now if result.outcome == Outcome.GRADED}
        learners = {learner for learner, _ in graded}
        for old in self.before:
            replaced = (old.learner.key, old.unit) in graded or (old.unit is None and old.learner.key in learners)
            if replaced and old.id not in self._fingerprints:
                results.remove_result(self.out, old)

    def _save(self, graded: Graded) -> Result:
        result, *further = graded.results
        for each in further:
            results.save_result(self.out, replace(each, id=f"{each.id}-unit{each.unit}"), graded.executed)
        if result.outcome != Outcome.GRADER_ERROR:
            result = replace(result, fingerprint=self._fingerprints[result.id][graded.hit_a_limit])
        results.save_result(self.out, result, graded.executed, graded.log)
        return result

    def _fingerprint(self, submission: Submission) -> tuple[str, str]:
        """Without and with the limits, which matter only to a notebook that hit one."""
        digest = hashlib.sha256(f"{course_digest()} {self.settings.seed} {submission.row}".encode())
        if submission.row.outcome == Outcome.GRADED:
            for name, path in [("", submission.path), *sorted(submission.beside.items())]:
                with path.open("rb") as file:
                    digest.update(name.encode() + hashlib.file_digest(file, "sha256").digest())
        plain = digest.hexdigest()
        digest.update(repr(self.settings.limits).encode())
        return plain, digest.hexdigest()
