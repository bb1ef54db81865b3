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

from labkit.course import units
from labkit.grading.sandbox.limits import Limits


@dataclass(frozen=True)
class Stage:
    """All that a stage's process is told. It passes through the template, so it holds nothing a learner wrote."""

    name: Literal["notebook", "drill", "judge"]
    root: Path  # the submission's private folder
    unit: int  # of the attempt; for the notebook, the one that it seems to be
    seed: int
    limits: Limits
    confined: bool
    needs_data: bool = False  # the notebook may read the workbook's data/
    attempt: Path | None = None  # that a drill or the judge looks at
    step: str = ""  # of a drill

    @property
    def folder(self) -> Path:
        """This stage's own: its home and its temporary files."""
        return self.root / (self.name + self.step)

    @property
    def work(self) -> Path:
        """Two levels down, to leave room for a learner's ../data."""
        return self.folder / "files" / "work"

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
        return [self.folder, self.attempts, *others[self.name]]

    @property
    def measured(self) -> Path:
        """What counts as its use of the disk. The judge is not stopped for what a learner left."""
        return self.folder if self.name == "judge" else self.root

    def prepare(self) -> None:
        for folder in (self.work, self.folder / "tmp", self.attempts, self.drills, self.notebook.folder):
            folder.mkdir(parents=True, exist_ok=True)

    def run(self) -> None:
        os.chdir(self.work)
        tempfile.tempdir = str(self.folder / "tmp")
        os.environ.update(dict.fromkeys(("HOME", "USERPROFILE"), str(self.folder)))
        os.environ.update(dict.fromkeys(("TMPDIR", "TEMP", "TMP"), tempfile.tempdir))
        with closing(sqlite3.connect(":memory:")) as database:  # SQLite read TMPDIR once, in the template
            quoted = tempfile.tempdir.replace("'", "''")
            database.execute(f"PRAGMA temp_store_directory = '{quoted}'")
        os.environ.update(LABKIT_SEED=str(self.seed), LABKIT_HOME=str(self.attempts), LABKIT_GRADING="1")
        if self.name == "notebook":
            from labkit.grading.run import data_folder as feeds
            from labkit.grading.run import kernel

            if self.needs_data:
                feeds.offer(self.work, units()[self.unit], self.seed)
            kernel.serve(self.folder, self.limits)
            return

        from labkit.course import judging

        unit = units()[self.unit]
        if self.name == "judge":
            verdicts = judging.judge_unit(unit, self.attempt, self.drills, self.seed)
            as_json = {step: verdict.to_json() for step, verdict in verdicts.items()}
            self.verdicts.write_text(json.dumps(as_json), encoding="utf-8")
        elif self.attempt is not None:
            with suppress(OSError):  # the folder may have been too large to keep
                os.chdir(self.notebook.work)  # as on a card, published code finds the files beside the notebook
            judging.run_drill(unit, unit.step(self.step), self.attempt, self.drills, self.seed)


if __name__ == "__main__":
    pickle.loads(bytes.fromhex(sys.argv[1])).run()
