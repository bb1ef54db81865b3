"""The shape of a workload's configuration."""

import json
import math
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from labkit.errors import Refused
from labkit.workspace.core.clock import in_utc

MAX_TASKS = 100
RUN_VALUES = ("run_id", "run_date", "run_time")
WINDOW_VALUES = ("window_start", "window_end")
WINDOW_SIZES = {"hour": timedelta(hours=1), "day": timedelta(days=1), "week": timedelta(weeks=1)}
A_MONDAY = datetime.fromisoformat("1970-01-05")


def plain(value: object) -> object:
    """A parameter as it is stored. DuckDB reads ISO text as a date wherever it meets one."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float) and not math.isfinite(value):
        raise Refused(f"A parameter cannot be {value}. Give a finite number.")
    if value is None or isinstance(value, str | int | float):
        return value
    raise Refused(f"A parameter holds text, a number, a date, True or False, not a {type(value).__name__}.")


def instant(value: date | str) -> datetime:
    """Reads a business time, which is in UTC and has no zone."""
    try:
        return in_utc(datetime.fromisoformat(str(value))).replace(tzinfo=None)
    except ValueError:
        raise Refused(f"{value!r} is not a time. Give a date, a datetime or text such as '2027-05-03'.") from None


AnyCase = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)


class ConfigSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class SourceTable(ConfigSection):
    catalog_id: str  # a project's name or RID
    namespace: list[str] = []
    name: str


class Source(ConfigSection):
    table: SourceTable
    branch: str = "main"


class Window(ConfigSection):
    column: str  # of the result: the business time of each row
    size: Annotated[Literal["hour", "day", "week"], AnyCase] = "day"

    def before(self, time: datetime) -> tuple[datetime, datetime]:
        """The last whole window that ends by then."""
        size = WINDOW_SIZES[self.size]
        end = instant(time) - (instant(time) - A_MONDAY) % size
        return end - size, end


class SqlTask(ConfigSection):
    sql: str
    destination: str
    tables: list[str] = []
    publish: Annotated[Literal["append", "replace", "merge"] | None, AnyCase] = None
    key: list[str] = []
    name: str | None = None
    depends_on: list[str] = []


class Config(ConfigSection):
    tasks: list[SqlTask] = Field(min_length=1, max_length=MAX_TASKS)
    parameters: dict[str, Annotated[Any, BeforeValidator(plain)]] = {}  # None: each run must give a value
    incremental_source: Source | None = None
    window: Window | None = None
    overlap: Annotated[Literal["wait", "skip", "allow"], AnyCase] = "wait"

    @classmethod
    def parse(cls, given: object) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            # A misspelt key is also reported as a missing one, which says less.
            fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        where = "config" + "".join(f"[{part!r}]" for part in fault["loc"])
        problem = {
            "missing": "is missing. Add it",
            "extra_forbidden": "is no setting of a workload. Check its spelling and its place",
            "model_type": "should be a dict of settings",
        }.get(fault["type"], fault["msg"].removeprefix("Input "))
        raise Refused(f"{where} {problem}.", "InvalidWorkload")

    @property
    def model(self) -> str:
        if self.incremental_source:
            return "incremental"
        return "windowed" if self.window else "batch"

    def rule(self, task: SqlTask) -> str:
        return task.publish or ("append" if self.incremental_source else "replace")


@lru_cache(128)
def stored_config(text: str) -> Config:
    """Callers must not change it."""
    return Config.parse(json.loads(text))
