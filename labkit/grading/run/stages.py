"""The stages of grading a submission. No stage shares a process with one that runs learners' code."""

import json
import os
import pickle
import sqlite3
import sys
import tempfile
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from labkit.course import COURSE_VARIABLE, Course, load_course
from labkit.course.unit import Unit
from labkit.grading.run.tasks import Settings


@dataclass(frozen=True)
class Stage:
    """All that a stage's process is told. It passes through the template, so it holds no work and no private course."""

    name: Literal["start", "notebook", "drill", "judge"]  # the first makes the unit's starting state for the class
    root: Path  # the submission's private folder
    settings: Settings
    open_course: Course | None  # None if the course is sealed, and the stage finds its part of it in `course_copy`
    unit_number: int  # of the attempt; for the notebook, the one that it seems to be
    libraries: tuple[str, ...] = ()  # modules that it is likely to import
    attempt: Path | None = None  # that a drill or the judge looks at
    steps: tuple[str, ...] = ()  # whose drills it runs, in turn

    @property
    def runs_learners_code(self) -> bool:
        return self.name in ("notebook", "drill")

    @property
    def course(self) -> Course:
        """The course as this stage may know it. Ask only in the stage's own process, since a course stays loaded."""
        return self.open_course or load_course(self.course_copy)

    @property
    def unit(self) -> Unit:
        return self.course.unit(self.unit_number)

    @property
    def course_copy(self) -> Path:
        """The same for each stage in turn, since published code knows a course's modules by their folder."""
        return self.root / "course"

    @property
    def folder(self) -> Path:
        """The folder that is this stage's own, and its home."""
        return self.root / "".join([self.name, *self.steps[:1]])

    @property
    def work(self) -> Path:
        """The working directory. It lies two levels down, to leave room for a learner's ../data."""
        return self.folder / "files" / "work"

    @property
    def tmp(self) -> Path:
        return self.folder / "tmp"

    @property
    def start(self) -> Path:
        """Where it finds the unit's starting state, or leaves it."""
        return self.folder / "start"

    @property
    def notebook(self) -> "Stage":
        """The same submission's first stage."""
        return replace(self, name="notebook", steps=())

    @property
    def attempts(self) -> Path:
        return self.root / "attempts"

    @property
    def drills(self) -> Path:
        return self.root / "drills"

    @property
    def log(self) -> Path:
        return self.root / f"{self.folder.name}.log"

    @property
    def verdicts(self) -> Path:
        return self.folder / "verdicts.json"

    @property
    def writable(self) -> list[Path]:
        # A notebook that could write the drills' folder could forge their evidence.
        others = {"drill": [self.drills, self.notebook.folder], "judge": [self.drills]}
        copy = [] if self.open_course else [self.course_copy]
        return [self.folder, self.attempts, *copy, *others.get(self.name, [])]

    @property
    def measured(self) -> Path:
        """What counts as its use of the disk. The judge is not stopped for what a learner left."""
        return self.root if self.runs_learners_code else self.folder

    def prepare(self) -> None:
        for folder in (self.work, self.tmp, self.attempts, self.drills, self.notebook.folder):
            folder.mkdir(parents=True, exist_ok=True)

    def run(self) -> None:
        """Does the stage's work. Call it only in the stage's own process, whose folder and environment it changes."""
        self._move_in()
        work = {"start": self._save_start, "notebook": self._serve_kernel, "drill": self._drill, "judge": self._judge}
        work[self.name]()

    def _move_in(self) -> None:
        os.chdir(self.work)
        tempfile.tempdir = str(self.tmp)
        os.environ.update(dict.fromkeys(("HOME", "USERPROFILE"), str(self.folder)))
        os.environ.update(dict.fromkeys(("TMPDIR", "TEMP", "TMP"), tempfile.tempdir))
        with closing(sqlite3.connect(":memory:")) as database:  # SQLite read TMPDIR once, in the template
            quoted = tempfile.tempdir.replace("'", "''")
            database.execute(f"PRAGMA temp_store_directory = '{quoted}'")
        os.environ[COURSE_VARIABLE] = self.course.location
        os.environ.update(LABKIT_SEED=str(self.settings.seed), LABKIT_HOME=str(self.attempts), LABKIT_GRADING="1")
        os.environ["LABKIT_START"] = str(self.start) if self.runs_learners_code else ""

    def _save_start(self) -> None:
        from labkit.course import attempts, scenario

        attempts.save_start(self.start, self.unit, scenario.Scenario(self.settings.seed))

    def _serve_kernel(self) -> None:
        from labkit.grading.run import kernel

        kernel.serve(self.folder, self.settings.limits)

    def _drill(self) -> None:
        from labkit.course import judging

        assert self.attempt is not None
        for step in self.steps:
            with suppress(OSError):  # the folder may have been too large to keep
                os.chdir(self.notebook.work)  # as on a card, published code finds the files beside the notebook
            judging.run_drill(self.unit, self.unit.step(step), self.attempt, self.drills, self.settings.seed)

    def _judge(self) -> None:
        from labkit.course import judging

        verdicts = judging.judge_unit(self.unit, self.attempt, self.drills, self.settings.seed)
        as_json = {step: verdict.to_json() for step, verdict in verdicts.items()}
        self.verdicts.write_text(json.dumps(as_json), encoding="utf-8")


if __name__ == "__main__":
    pickle.loads(bytes.fromhex(sys.argv[1])).run()
