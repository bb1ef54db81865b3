"""A unit as its author writes it: solutions/NN-name.toml, beside the solution notebook."""

import difflib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from labkit.course import manifest
from labkit.course.planned.places import in_toml
from labkit.errors import LabkitError

MAX_STEPS = 50
MAX_FEEDS = 20
FUNCTION = re.compile(r"(labkit(\.\w+)+|[^\W\d]\w*):\w+")
Mistakes = Iterator[tuple[tuple[str | int, ...], str]]  # each setting at fault, and what is wrong with it


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class StepPlan(_Table):
    """One [[step]]. It is judged by a `dataset`, a `rubric` or a `check`."""

    number: str
    title: Annotated[str, Field(min_length=1)]
    points: Annotated[int | float, Field(ge=0, le=10_000)]
    hints: list[str] = []
    hidden: bool = False
    dataset: str = ""
    key: list[str] = []
    columns: list[str] | None = None  # those that count besides the key; by default, all of the solution's
    money: list[str] = []
    proves: Literal["exists", "columns", "build", "values"] = "values"
    published: bool = False
    rubric: list[str] = []
    check: str = ""
    drill: str = ""


class UnitPlan(_Table):
    """The whole file. A function is named as "module:function"."""

    title: Annotated[str, Field(min_length=1)]
    summary: str = ""
    minutes: Annotated[int, Field(ge=0)] = 0
    version: int = 1
    data: Annotated[dict[str, Any], Field(max_length=MAX_FEEDS)] = {}  # a file, or a table of `file` and options
    sample: Any = None  # a dataset or a list of them; by default, the longest
    row_order_matters: bool = False  # the lesson says that a feed's order is part of its meaning
    generate: str = ""
    prepare: str = ""
    stories: dict[str, str] = {}
    hand_out: list[str] = []
    show_hints: bool | None = None  # by default, the course's
    show_solutions: bool | None = None
    step: Annotated[list[StepPlan], Field(min_length=1, max_length=MAX_STEPS)]

    @property
    def sampled(self) -> list[str] | None:
        """The datasets that `sample` names, or None if it is not given."""
        return self.sample if self.sample is None or isinstance(self.sample, list) else [self.sample]

    @property
    def functions(self) -> dict[tuple[str | int, ...], str]:
        """Every function that it names, by the setting that does."""
        named: dict[tuple[str | int, ...], str] = {("generate",): self.generate, ("prepare",): self.prepare}
        named |= {("stories", story): function for story, function in self.stories.items()}
        for index, step in enumerate(self.step):
            named |= {("step", index, "check"): step.check, ("step", index, "drill"): step.drill}
        return {setting: function for setting, function in named.items() if function}

    def file_of(self, dataset: str) -> tuple[Any, dict[str, Any]]:
        """A feed's file, and the options with which it is landed."""
        entry = self.data[dataset]
        options = dict(entry) if isinstance(entry, dict) else {"file": entry}
        return options.pop("file", None), options


def read(path: Path, number: int, folder: Path) -> UnitPlan:
    """The plan of a unit of the course in `folder`. Raises `LabkitError`, with the file and line of each mistake."""
    try:
        plan = UnitPlan.model_validate(manifest.read_toml(path))
        mistakes = [*_in_the_unit(plan, folder), *_in_the_steps(plan, number)]
    except ValidationError as error:
        # A number is tried as two types, and fails twice.
        mistakes = list(dict(_explained(one) for one in error.errors()).items())
    if mistakes:
        raise LabkitError("\n".join(f"{in_toml(path, *setting)}: {problem}" for setting, problem in mistakes))
    return plan


def _explained(error: Any) -> tuple[tuple[str | int, ...], str]:
    is_in_step = error["loc"][0] == "step" and len(error["loc"]) > 2
    setting = error["loc"][:3] if is_in_step else error["loc"][:2]
    name = setting[2] if is_in_step else setting[0]
    if error["type"] == "missing":
        return setting, "A unit needs at least one [[step]]." if name == "step" else f"`{name}` is missing."
    if error["type"] == "extra_forbidden":
        known = list((StepPlan if is_in_step else UnitPlan).model_fields)
        if is_in_step and name in UnitPlan.model_fields:
            return setting, f"`{name}` is a setting of the unit. Move it above the first [table]."
        near = "".join(f" Did you mean `{one}`?" for one in difflib.get_close_matches(name, known, 1))
        return setting, f"`{name}` is not a setting.{near} The settings here are: {', '.join(known)}."
    advice = {
        "string_type": "It must be text, in quotes",
        "list_type": "Begin each with [[step]]" if name == "step" else 'It must be a list, such as ["a", "b"]',
        "bool_type": "It must be true or false, without quotes",
        "float_type": "It must be a number, without quotes",
    }
    return setting, f"`{name}` is {repr(error['input'])[:60]}. {advice.get(error['type'], error['msg'])}."


def _in_the_unit(plan: UnitPlan, folder: Path) -> Mistakes:
    for dataset in plan.data:
        file, _ = plan.file_of(dataset)
        if dataset in UnitPlan.model_fields:
            yield ("data", dataset), f"`{dataset}` is a setting of the unit. Move it above the first [table]."
        elif not isinstance(file, str):
            yield ("data", dataset), f'{dataset} needs a file, such as "data/trips.csv".'
        elif Path(file).is_absolute() or ".." in Path(file).parts:
            yield ("data", dataset), f'Keep {file} in the course\'s folder, and name it from there: "data/trips.csv".'
        elif not (folder / file).is_file():
            yield ("data", dataset), f"There is no file {file} in {folder}."
    if not plan.data and not plan.generate:
        yield ("data",), 'A unit needs data. Below a line [data], give each feed: "raw/trips" = "data/trips.csv".'
    for dataset in plan.sampled or ():
        if not isinstance(dataset, str) or dataset not in plan.data:
            yield ("sample",), f"`sample` names {dataset!r}, which is not under [data]: {', '.join(plan.data)}."
    for setting, function in plan.functions.items():
        module = function.partition(":")[0]
        if not FUNCTION.fullmatch(function):
            yield setting, f'{function!r} must be a module and its function, such as "checks:counts_are_right".'
        elif "." not in module and not (folder / f"{module}.py").is_file():
            yield setting, f"There is no module {module}.py in {folder}."
    for module in plan.hand_out:
        if not module.isidentifier() or not (folder / f"{module}.py").is_file():
            yield ("hand_out",), f"There is no module {module!r} in {folder}. Name it without .py."


def _in_the_steps(plan: UnitPlan, number: int) -> Mistakes:
    for index, step in enumerate(plan.step):
        place = ("step", index)
        if not re.fullmatch(rf"{number}\.[0-9a-z]{{1,8}}", step.number):
            problem = f'This is unit {number}, by the file\'s name, so its steps have numbers such as "{number}.1".'
            yield (*place, "number"), problem
        if step.number in (earlier.number for earlier in plan.step[:index]):
            yield (*place, "number"), f"There are two steps {step.number}."
        if not (step.dataset or step.rubric or step.check):
            yield place, f"Step {step.number} needs a `dataset` with its `key`, a `rubric` or a `check`."
        if step.dataset and (step.rubric or step.check):
            yield (*place, "dataset"), "A step with a `dataset` has no `rubric` or `check`. Make two steps."
        if step.drill and step.rubric:
            yield (*place, "drill"), "A written answer has no `drill`. Make two steps."
        if step.dataset and not step.key:
            yield (*place, "dataset"), f'Give the columns that tell the rows of {step.dataset} apart: key = ["id"].'
        if step.dataset in plan.data:
            yield (*place, "dataset"), f"{step.dataset} is a feed. Name a dataset that the solution builds."
        for name in sorted(step.model_fields_set & {"key", "columns", "money", "proves", "published"}):
            if not step.dataset:
                yield (*place, name), f"`{name}` does nothing in a step without a `dataset`."
