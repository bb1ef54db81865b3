"""The three stages of grading a submission, each of which runs in a process of its own."""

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

    name: Literal["notebook", "drill", "judge"]
    root: Path  # the submission's private folder
    settings: Settings
    open_course: Course | None  # None if the course is sealed, and the stage finds its part of it in `course_copy`
    unit_number: int  # of the attempt; for the notebook, the one that it seems to be
    needs_data: bool = False  # the notebook may read the workbook's data/
    attempt: Path | None = None  # that a drill or the judge looks at
    step: str = ""  # of a drill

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
        return self.root / (self.name + self.step)

    @property
    def work(self) -> Path:
        """The working directory. It lies two levels down, to leave room for a learner's ../data."""
        return self.folder / "files" / "work"

    @property
    def tmp(self) -> Path:
        return self.folder / "tmp"

    @property
    def notebook(self) -> "Stage":
        """The same submission's first stage."""
        return replace(self, name="notebook", step="")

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
        others = {"notebook": [], "drill": [self.drills, self.notebook.folder], "judge": [self.drills]}
        copy = [] if self.open_course else [self.course_copy]
        return [self.folder, self.attempts, *copy, *others[self.name]]

    @property
    def measured(self) -> Path:
        """What counts as its use of the disk. The judge is not stopped for what a learner left."""
        return self.folder if self.name == "judge" else self.root

    def prepare(self) -> None:
        for folder in (self.work, self.tmp, self.attempts, self.drills, self.notebook.folder):
            folder.mkdir(parents=True, exist_ok=True)

    def run(self) -> None:
        """Does the stage's work. Call it only in the stage's own process, whose folder and environment it changes."""
        self._move_in()
        if self.name == "notebook":
            self._serve_kernel()
        elif self.name == "drill":
            self._drill()
        else:
            self._judge()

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

    def _serve_kernel(self) -> None:
        from labkit.grading.run import data_folder, kernel

        if self.needs_data:
            data_folder.offer(self.work, self.course, self.unit, self.settings.seed)
        kernel.serve(self.folder, self.settings.limits)

    def _drill(self) -> None:
        from labkit.course import judging

        assert self.attempt is not None
        with suppress(OSError):  # the folder may have been too large to keep
            os.chdir(self.notebook.work)  # as on a card, published code finds the files beside the notebook
        judging.run_drill(self.unit, self.unit.step(self.step), self.attempt, self.drills, self.settings.seed)

    def _judge(self) -> None:
        from labkit.course import judging

        verdicts = judging.judge_unit(self.unit, self.attempt, self.drills, self.settings.seed)
        as_json = {step: verdict.to_json() for step, verdict in verdicts.items()}
        self.verdicts.write_text(json.dumps(as_json), encoding="utf-8")


if __name__ == "__main__":
    pickle.loads(bytes.fromhex(sys.argv[1])).run()
