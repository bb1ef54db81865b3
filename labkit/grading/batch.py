"""Grade a class into an output folder, doing again only what has changed."""

import hashlib
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import filelock

from labkit.errors import LabkitError
from labkit.grading.gradebook import results
from labkit.grading.gradebook.results import WRITTEN, Damaged, Index, Outcome
from labkit.grading.intake import earlier, kept
from labkit.grading.intake import submissions as intake
from labkit.grading.intake.files import FoundFile
from labkit.grading.intake.submissions import Submission
from labkit.grading.run.tasks import Graded, Settings, Task, course_digest
from labkit.grading.sandbox.limits import Limits

LOST_SEED = -1


def new_seed() -> int:
    return secrets.randbits(53)  # the most that JSON carries exactly everywhere


def require_usable(out: Path, paths: list[Path]) -> None:
    """Raise unless grading can write here and harm nothing."""
    for path in paths:
        if results.is_own(out, path):
            raise LabkitError(f"The results would be written among the submissions in {path}. Give another --out.")
    try:
        if results.load_index(out):
            return
    except Damaged:
        return  # grading writes it again
    if not paths:
        raise LabkitError(f"{out} holds nothing to grade again. Give notebooks, folders or zips.")
    if taken := [name for name in WRITTEN if (out / name).exists()]:
        raise LabkitError(f"{out} already holds {taken[0]}, which labkit did not write. Give another --out.")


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


def job_for(submission: Submission, settings: Settings) -> Task:
    beside = {name: path.read_bytes() for name, path in submission.beside.items()}
    return Task(submission.row, submission.path.read_bytes(), beside, settings)


class Batch:
    """Takes new files into a folder, and grades whichever of all its files lack a current result."""

    def __init__(
        self, out: Path, deliveries: list[list[FoundFile]], seed: int | None, limits: Limits, *, confined: bool = True
    ) -> None:
        """With no `seed`, the folder keeps its own, or gets a new one."""
        self.out = out
        old_seed = results.load_seed(out)
        seed = next(choice for choice in (seed, old_seed, new_seed()) if choice is not None)
        self.settings = Settings(seed, limits, confined=confined)
        with self._writing():
            self._take_in(deliveries, old_seed)
        self.todo = [each for each in self.submissions if not self._is_current(each)]

    def run(self, grade: Callable[[Iterable[Task]], Iterator[Graded]]) -> Iterator[Graded]:
        """Each submission's results once they are saved, so that an interrupted run loses only those under way."""
        for each in self.todo:
            if each.row.outcome != Outcome.GRADED:
                yield self._save(Graded([each.row]))
        jobs = (job_for(each, self.settings) for each in self.todo if each.row.outcome == Outcome.GRADED)
        yield from map(self._save, grade(jobs))

    def _take_in(self, deliveries: list[list[FoundFile]], old_seed: int | None) -> None:
        out = self.out
        if not any((out / name).exists() for name in ("grading.json", *WRITTEN)):
            results.save_index(
                out, Index(self.settings.seed, rows=[], replaces={})
            )  # which marks the folder as labkit's
        for delivery in deliveries:
            kept.keep(out, delivery)
        submissions = intake.submissions(kept.deliveries(out))
        self._stored = results.load_stored(out)
        without_files = results.without_files(self._stored)
        again = earlier.given_again(out, without_files, submissions)
        self.submissions = kept.with_keys(out, submissions, earlier.inherited_keys(again))
        for each in without_files:
            if each.seed is None and old_seed != self.settings.seed:
                results.rewrite_result(out, replace(each, seed=LOST_SEED if old_seed is None else old_seed))
        ids = {(each.owned.place, each.content): each.row.id for each in self.submissions}
        replaces = {result.id: ids[each.owned.place, each.content] for result, each in again}
        results.save_index(out, Index(self.settings.seed, [each.row for each in self.submissions], replaces))
        # Such as that of a notebook without its data, now that the data has come.
        for stale in self._stored.keys() - ids.values() - {each.id for each in without_files}:
            results.remove_result(out, self._stored[stale][0])

    def _is_current(self, submission: Submission) -> bool:
        stored = self._stored.get(submission.row.id, [])
        fingerprints = self._fingerprints(submission.row.id)
        return bool(stored) and all(r.seed == self.settings.seed and r.fingerprint in fingerprints for r in stored)

    def _save(self, graded: Graded) -> Graded:
        saved = []
        for each in graded.results:
            fingerprint = "" if each.awaits_grading else self._fingerprints(each.submission)[graded.hit_a_limit]
            unique = f"{each.id}-unit{each.unit}" if len(graded.results) > 1 else each.id
            saved.append(replace(each, id=unique, fingerprint=fingerprint, seed=self.settings.seed))
        with self._writing():
            results.save_result(self.out, *saved, executed=graded.executed, log=graded.log)
        return graded

    def _fingerprints(self, submission: str) -> tuple[str, str]:
        """Without and with the limits, which matter only to a notebook that hit one. The id covers the files."""
        plain = f"{course_digest()} {submission}"
        limited = f"{plain} {self.settings.limits!r}"
        return hashlib.sha256(plain.encode()).hexdigest(), hashlib.sha256(limited.encode()).hexdigest()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise LabkitError(
                f"Cannot write to {self.out}: {error.strerror}. What is graded is kept; run again to go on."
            ) from None
