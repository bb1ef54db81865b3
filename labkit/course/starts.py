"""A unit's starting state, made once for a class that shares a seed. It holds only what each learner is given."""

import json
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

import polars as pl

from labkit.course.scenario import Scenario
from labkit.course.unit import Unit
from labkit.disk import read_files
from labkit.workspace import Workspace

VARIABLE = "LABKIT_START"  # the folder in which the grader has put one


@dataclass(frozen=True)
class SavedStart:
    folder: Path

    @classmethod
    def below(cls, home: Path, unit: Unit, scenario: Scenario) -> Self:
        return cls(home / f"{unit.course}-{unit.number}-{scenario.seed}-{scenario.scale}")

    @classmethod
    def find(cls, unit: Unit, scenario: Scenario) -> Self | None:
        """The one that the grader has given this process, if it is of this unit and scenario."""
        if home := os.environ.get(VARIABLE):
            saved = cls.below(Path(home), unit, scenario)
            return saved if saved.folder.is_dir() else None
        return None

    @property
    def workspace(self) -> Path:
        return self.folder / "workspace"

    @property
    def data(self) -> Path:
        """The files of `lab.data`, if the unit has its own."""
        return self.folder / "data"

    def describe(self, handout: Mapping[str, pl.DataFrame], now: datetime | None) -> None:
        """`now` is the time on the workspace's clock, or None if the workspace is of no use to another process."""
        for place, rows in enumerate(handout.values()):
            rows.write_ipc_stream(self.folder / f"{place}.arrow")
        record = {"datasets": list(handout), "now": now and now.isoformat()}
        (self.folder / "start.json").write_text(json.dumps(record), encoding="utf-8")

    def handout(self) -> dict[str, pl.DataFrame]:
        names = json.loads((self.folder / "start.json").read_bytes())["datasets"]
        files = ((self.folder / f"{place}.arrow").read_bytes() for place in range(len(names)))
        return dict(zip(names, map(pl.read_ipc_stream, files), strict=True))

    def files(self) -> dict[str, bytes]:
        return read_files(self.data, self.data.rglob("*"))

    def copy_workspace(self, folder: Path) -> Workspace | None:
        """A copy in a new folder, or None if there is none to copy."""
        if not (now := json.loads((self.folder / "start.json").read_bytes())["now"]):
            return None
        shutil.copytree(self.workspace, folder, copy_function=shutil.copyfile)
        return Workspace(folder, datetime.fromisoformat(now), scratch="copy")
