"""The decorators that turn a function into a transform, and what they declare."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NoReturn, Self

from labkit.errors import LabkitError
from labkit.transforms.rules import Expectation

Compute = Callable[..., Any]
NO_SPARK = "means Spark on Foundry, and there is no Spark here. For polars, write @transform.using(...)."


class TransformTypeError(LabkitError):
    """A decorator or one of its arguments is of the wrong kind."""


class TransformKeyError(LabkitError):
    """The names in a decorator do not match the function's arguments."""


@dataclass(frozen=True)
class Check:
    """An expectation with a name. If it is broken, on_error='FAIL' commits nothing, and 'WARN' only reports it."""

    expectation: Expectation
    name: str
    on_error: str = "FAIL"
    description: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.expectation, Expectation) and self.expectation is not ...:
            raise TransformTypeError(
                "A Check starts with an expectation, as in Check(E.primary_key('id'), 'its name')."
            )
        if self.on_error not in ("FAIL", "WARN", ...):
            raise TransformTypeError(f"on_error is 'FAIL' or 'WARN', not {self.on_error!r}.")


class LightweightInput:
    """The type of an input while its job runs. Read it with `.polars()`, `.pandas()` or `.arrow()`."""


class LightweightOutput:
    """The type of an output while its job runs. It has `.set_mode()`, `.write_table()` and an input's reads."""


class LightweightContext:
    """The type of `ctx`. It has `.is_incremental`, `.abort_job()` and `.duckdb()`."""


class Port:
    alias: str
    checks: Check | Sequence[Check] | None

    def __post_init__(self) -> None:
        if not all(isinstance(check, Check) or check is ... for check in self.all_checks()):
            raise TransformTypeError("Each of checks= is a Check, as in Check(E.primary_key('id'), 'its name').")

    def all_checks(self) -> list[Check]:
        if isinstance(self.checks, Sequence):
            return list(self.checks)
        return [self.checks] if self.checks else []


@dataclass(frozen=True)
class Input(Port):
    """A dataset that a transform reads, by path or RID. `transaction_limit` caps the commits that one job reads."""

    alias: str
    branch: str | None = None
    description: str | None = None
    checks: Check | Sequence[Check] | None = field(default=None, kw_only=True)
    transaction_limit: int | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Output(Port):
    """A dataset that a transform writes, by path or RID. Its `checks` are tested before anything is committed."""

    alias: str
    sever_permissions: bool = False
    description: str | None = None
    checks: Check | Sequence[Check] | None = None


@dataclass(frozen=True)
class Param:
    """A value that a build or schedule may set in place of the default. The function reads it with `.value`."""

    default: Any
    description: str | None = field(default=None, kw_only=True)
    type: ClassVar[str]


class StringParam(Param):
    """A parameter whose `.value` is a str."""

    type = "string"


class IntegerParam(Param):
    """A parameter whose `.value` is an int."""

    type = "integer"


class FloatParam(Param):
    """A parameter whose `.value` is a number."""

    type = "float"


class BooleanParam(Param):
    """A parameter whose `.value` is True or False."""

    type = "boolean"


@dataclass(frozen=True)
class Incremental:
    require_incremental: bool = False
    semantic_version: int = 1
    snapshot_inputs: Sequence[str] = ()
    allow_retention: bool = False
    strict_append: bool = False
    v2_semantics: bool = False


@dataclass(frozen=True, repr=False)
class Transform:
    """A function with the datasets that it reads and writes. Publish it, then build its outputs."""

    compute: Compute
    inputs: dict[str, Input]
    outputs: dict[str, Output]
    parameters: dict[str, Param]
    frames: Literal["polars", "pandas"] | None = None  # set when `compute` takes and returns plain frames
    incremental: Incremental | None = None
    is_spark: bool = False  # a bare @transform, until @lightweight above it says otherwise

    @property
    def name(self) -> str:
        return self.compute.__name__

    @property
    def takes_context(self) -> bool:
        return "ctx" in inspect.signature(self.compute).parameters

    def __repr__(self) -> str:
        return f"<transform {self.name}>"

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Calls the function with what it is given, as a unit test does. No dataset is read or written."""
        try:
            inspect.signature(self.compute).bind(*arguments, **keywords)
        except TypeError as error:
            raise TransformTypeError(
                f"{self.name} was called wrongly: {error}. To run it on its datasets, publish it and build its output."
            ) from None
        return self.compute(*arguments, **keywords)


@dataclass(frozen=True)
class Using:
    arguments: dict[str, object]
    frames: Literal["polars", "pandas"] | None = None
    is_spark: bool = False

    def with_resources(self, **_: object) -> Self:
        """Accepted so that code moves to Foundry unchanged; a local job uses the whole machine."""
        return self

    def __call__(self, compute: Compute) -> Transform:
        if isinstance(compute, Transform):
            raise TransformTypeError("A function takes one transform decorator.")
        for name, argument in self.arguments.items():
            if not isinstance(argument, Input | Output | Param) and argument is not ...:
                raise TransformTypeError(f"{name}={argument!r} should be an Input(...), an Output(...) or a parameter.")
        made = Transform(
            compute=compute,
            inputs=self._of(Input),
            outputs=self._of(Output),
            parameters=self._of(Param),
            frames=self.frames,
            is_spark=self.is_spark,
        )
        passed = [name for name in self.arguments if not (self.frames and name in made.outputs)]
        keywords = [*passed, "ctx"] if made.takes_context else passed
        try:
            inspect.signature(compute).bind(**dict.fromkeys(keywords))
        except TypeError:
            taken = ", ".join(inspect.signature(compute).parameters)
            raise TransformKeyError(
                f"The decorator passes ({', '.join(passed)}), but {made.name} takes ({taken}). "
                "Give each keyword an argument of the same name, and each argument a keyword."
            ) from None
        return made

    def _of(self, kind: type) -> dict[str, Any]:
        return {name: argument for name, argument in self.arguments.items() if isinstance(argument, kind)}


class TransformDecorator:
    """Write `@transform.using(output=Output(...), rows=Input(...))` above a function to make it a transform."""

    def __call__(self, *function: object, **arguments: Input | Output | Param) -> Using:
        """Means Spark on Foundry, so it can be published here only below `@lightweight`."""
        if function:
            raise TransformTypeError("@transform needs its datasets: @transform.using(output=Output(...), ...).")
        return Using(dict(arguments), is_spark=True)

    @property
    def spark(self) -> NoReturn:
        raise TransformTypeError(f"@transform.spark {NO_SPARK}")

    def using(self, **arguments: Input | Output | Param) -> Using:
        """Makes a transform of a function. Each keyword names one of its arguments, and it may also take `ctx`."""
        return Using(dict(arguments))

    lightweight = using


transform = TransformDecorator()


def lightweight(declared: Transform | None = None, **resources: object) -> Any:
    """Above a bare `@transform`, makes it the same as `@transform.using`. Its brackets and resources are optional."""
    if declared is None:
        return lightweight
    if not isinstance(declared, Transform):
        raise TransformTypeError("@lightweight goes above the transform decorator, not below it.")
    return replace(declared, is_spark=False)


def transform_df(*_: object, **__: object) -> NoReturn:
    """Refuses, since it is one of Spark's forms."""
    raise TransformTypeError(f"@transform_df {NO_SPARK}")


def configure(*_: object, **__: object) -> NoReturn:
    """Refuses, since it is one of Spark's forms."""
    raise TransformTypeError(f"@configure {NO_SPARK}")


def transform_polars(output: Output, **inputs: Input | Param) -> Using:
    """Makes a transform of a function that takes polars DataFrames and returns one."""
    return Using({"output": output, **inputs}, frames="polars")


def transform_pandas(output: Output, **inputs: Input | Param) -> Using:
    """Makes a transform of a function that takes pandas DataFrames and returns one."""
    return Using({"output": output, **inputs}, frames="pandas")


def incremental(
    require_incremental: bool = False,
    semantic_version: int = 1,
    snapshot_inputs: Sequence[str] | None = None,
    allow_retention: bool = False,
    strict_append: bool = False,
    v2_semantics: bool = False,
) -> Callable[[Transform], Transform]:
    """Lets a job read only what its inputs have gained since the last build, and add to its outputs.

    The arguments named in `snapshot_inputs` are always read whole. A job runs as a snapshot when `semantic_version`
    changes or another input is rewritten; `require_incremental` makes the second an error, and `allow_retention`
    overlooks a retention policy's deletes. `strict_append` commits APPENDs, and `v2_semantics` allows an input's
    `transaction_limit`.
    """
    if callable(require_incremental):
        raise TransformTypeError("@incremental needs its brackets: @incremental().")
    if isinstance(snapshot_inputs, str):
        raise TransformTypeError(f"snapshot_inputs is a list: snapshot_inputs=[{snapshot_inputs!r}].")
    if isinstance(snapshot_inputs, Iterable) and not isinstance(snapshot_inputs, Sequence):  # such as a set
        snapshot_inputs = sorted(snapshot_inputs, key=str)
    settings = Incremental(
        require_incremental=require_incremental,
        semantic_version=semantic_version,
        snapshot_inputs=snapshot_inputs or (),
        allow_retention=allow_retention,
        strict_append=strict_append,
        v2_semantics=v2_semantics,
    )

    def decorate(declared: Transform) -> Transform:
        if not isinstance(declared, Transform):
            raise TransformTypeError("@incremental goes above the transform decorator, not below it.")
        for name in settings.snapshot_inputs if isinstance(settings.snapshot_inputs, Sequence) else ():
            if name not in (*declared.inputs, ...):
                raise TransformKeyError(
                    f"snapshot_inputs takes argument names, and {name!r} is none of: {', '.join(declared.inputs)}."
                )
        return replace(declared, incremental=settings)

    return decorate
