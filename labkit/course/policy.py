"""An instructor's choices in course.toml, which is read from the one folder that it governs and never searched for."""

import difflib
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from labkit.course import manifest
from labkit.course.course import Course
from labkit.course.unit import Unit
from labkit.errors import LabkitError

FILE_NAME = manifest.FILE_NAME
MAX_POINTS = 10_000
KEYS = (*manifest.POLICY_KEYS, "late.penalty_percent", "late.waivers")


@dataclass(frozen=True)
class Policy:
    points: Mapping[str, float] = field(default_factory=dict)  # by step, where they differ from the units'
    penalty_percent: float = 0  # of the points that late work earned
    waivers: tuple[str, ...] = ()  # learners' names or ids
    show_solutions: bool = True
    path: Path | None = None

    def applied_to(self, unit: Unit) -> Unit:
        steps = (replace(step, points=self.points.get(step.number, step.points)) for step in unit.steps)
        return replace(unit, steps=tuple(steps))


DEFAULTS = Policy()


def load(folder: Path, course: Course | None, base: Policy = DEFAULTS) -> Policy:
    """The choices in a folder's course.toml on top of `base`, or `base` alone if it has none."""
    path = folder / FILE_NAME
    return read(path, course, base) if path.exists() else base


def of_course(course: Course) -> Policy:
    """The choices in a course's own course.toml, which those of a grading folder can override."""
    return load(course.folder, course)


def read(path: Path, course: Course | None, base: Policy = DEFAULTS) -> Policy:
    """The file's choices, and those of `base` where it makes none. Waivers add up.

    Raises `LabkitError` for any mistake in the file, such as points for a step that the course, if given, lacks.
    """
    settings = manifest.read_toml(path)
    if "name" in settings:  # the file is a course's manifest too
        settings = {key: value for key, value in settings.items() if key not in manifest.KEYS}
    try:
        return replace(_parse(settings, course, base), path=path)
    except LabkitError as error:
        raise LabkitError(f"{path}: {error}") from None


def spellings(name: str) -> set[str]:
    """What is left of a name without case and punctuation, whichever part comes first: Jane Doe is Canvas's doejane."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    # Letters, digits and marks, which many scripts write their vowels with.
    words = "".join(each if unicodedata.category(each)[0] in "LNM" else " " for each in plain).split()
    return {"".join(words[start:] + words[:start]) for start in range(len(words))}


def _parse(top: dict[str, Any], course: Course | None, base: Policy) -> Policy:
    late = _table(top, "late")
    for key in (*top, *(f"late.{key}" for key in late)):
        if key not in KEYS:
            raise LabkitError(f"`{key}` is not a setting. {_instead_of(key)}")
    show_solutions = top.get("show_solutions", base.show_solutions)
    waivers = late.get("waivers", [])
    if not isinstance(show_solutions, bool):
        raise LabkitError("`show_solutions` must be true or false, without quotes.")
    if not isinstance(waivers, list) or any(type(waiver) not in (str, int) for waiver in waivers):
        raise LabkitError('`late.waivers` must be a list of names or ids, such as ["Jane Doe", 4821].')
    percent = _number("late.penalty_percent", late.get("penalty_percent", base.penalty_percent), 100)
    if 0 < percent < 1:
        raise LabkitError(f"`late.penalty_percent` is a percentage: for {percent:.0%}, write {percent * 100:g}.")
    return Policy(
        points={**base.points, **_points(_table(top, "points"), course)},
        penalty_percent=percent,
        waivers=tuple(dict.fromkeys([*base.waivers, *map(str, waivers)])),
        show_solutions=show_solutions,
    )


def _points(table: dict[str, Any], course: Course | None) -> dict[str, float]:
    points = {}
    for step, value in _by_step(table):
        key = f'points."{step}"'
        if not re.fullmatch(r"[0-9]{1,2}\.\w+", step):
            raise LabkitError(f'`{key}` is not a step, such as "2.5". {_instead_of(step)}')
        if step in points:
            raise LabkitError(f"`{key}` is given twice.")
        try:
            if course:
                course.unit(int(step.partition(".")[0])).step(step)
        except LabkitError as error:
            raise LabkitError(f"`{key}`: {error}") from None
        points[step] = _number(key, value, MAX_POINTS)
    return points


def _by_step(table: dict[str, Any]) -> Iterator[tuple[str, object]]:
    """Without quotes, TOML reads 2.5 as the key 5 of a table 2."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", points) for inner, points in value.items())
        else:
            yield key, value


def _table(top: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(table := top.get(key, {}), dict):
        raise LabkitError(f"`{key}` must be a table: a line [{key}], with its settings below.")
    return table


def _number(key: str, value: object, most: int) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= most:
        raise LabkitError(f"`{key}` must be a number from 0 to {most:,}, without quotes. It is {value!r}.")
    return value


def _instead_of(key: str) -> str:
    by_ending = {known.rpartition(".")[2]: known for known in KEYS}
    for close in difflib.get_close_matches(key.rpartition(".")[2].lower(), by_ending, 1):
        place = {"show_solutions": ", above the first [table]", "points": "", "late": ""}.get(close, ", under [late]")
        return f"Did you mean `{close}`{place}?"
    return (
        "The settings are show_solutions, a step's points under [points], and penalty_percent and waivers under [late]."
    )
