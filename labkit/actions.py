"""What an action type is made of: parameters, rules and submission criteria.

All of it is plain data, stored as JSON. Nothing is checked until `create_action_type` sees it beside the ontology.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NoReturn

from labkit.errors import LabkitError

__all__ = [
    "Criterion",
    "Parameter",
    "create",
    "create_or_modify",
    "current_time",
    "current_user",
    "delete",
    "modify",
    "param",
    "run_rid",
    "run_schedule",
    "user_groups",
]


@dataclass(frozen=True)
class Parameter:
    """What the form asks for. `type` is a property type such as "integer", or an object type; "…[]" is a list."""

    type: str
    _: KW_ONLY
    required: bool = True
    one_of: Sequence[Any] | None = None
    at_least: Any = None
    at_most: Any = None
    description: str = ""


@dataclass(frozen=True)
class Condition:
    """A test of values, for a Criterion. Combine conditions with & (all), | (any) and ~ (none)."""

    operator: str
    operands: "tuple[Any, ...]"  # two values, or the conditions under all, any or none

    def _joined(self, operator: str, other: object) -> "Condition":
        sides = (
            side.operands if isinstance(side, Condition) and side.operator == operator else (side,)
            for side in (self, other)
        )
        return Condition(operator, tuple(part for side in sides for part in side))

    def __and__(self, other: "Condition") -> "Condition":
        return self._joined("all", other)

    def __or__(self, other: "Condition") -> "Condition":
        return self._joined("any", other)

    def __invert__(self) -> "Condition":
        return Condition("none", self.operands if self.operator == "any" else (self,))

    def __bool__(self) -> NoReturn:
        raise LabkitError("Combine conditions with &, | and ~. Python's and, or and not would drop one silently.")


@dataclass(frozen=True, repr=False)
class Value:
    """Something that is known only when the action is applied; or, with the source "static", a constant."""

    source: str
    parameter: str | None = None
    property: str | None = None
    constant: Any = None

    def __repr__(self) -> str:
        if self.source == "param":
            return f"param({', '.join(map(repr, filter(None, (self.parameter, self.property))))})"
        return repr(self.constant) if self.source == "static" else self.source

    def _test(self, operator: str, other: object) -> Condition:
        return Condition(operator, (self, _value(other)))

    def is_(self, other: object) -> Condition:
        """Met if the two are equal, or both missing."""
        return self._test("is_", other)

    def is_not(self, other: object) -> Condition:
        """Met if the two differ. A missing value differs from any other."""
        return self._test("is_not", other)

    def matches(self, pattern: str) -> Condition:
        """Met if the whole text matches a regular expression."""
        return self._test("matches", pattern)

    def less_than(self, other: object) -> Condition:
        """Met if this is less than the other, and neither is missing."""
        return self._test("less_than", other)

    def at_least(self, other: object) -> Condition:
        """Met if this is not less than the other, and neither is missing."""
        return self._test("at_least", other)

    def is_included_in(self, items: object) -> Condition:
        """Met if this is one of the items."""
        return self._test("is_included_in", items)

    def includes(self, item: object) -> Condition:
        """Met if this list holds the item."""
        return self._test("includes", item)

    def includes_any(self, items: object) -> Condition:
        """Met if this list holds at least one of the items."""
        return self._test("includes_any", items)

    def each_is(self, item: object) -> Condition:
        """Met if this list holds nothing but the item."""
        return self._test("each_is", item)

    def each_is_not(self, item: object) -> Condition:
        """Met if this list does not hold the item."""
        return self._test("each_is_not", item)


def _value(given: object) -> Value:
    return given if isinstance(given, Value) else Value("static", constant=given)


def param(name: str, property: str | None = None) -> Value:
    """Stands for what was given for a parameter or, if that is an object, one of its properties."""
    return Value("param", name, property)


current_user = Value("current_user")
user_groups = Value("user_groups")
current_time = Value("current_time")
run_rid = Value("run_rid")  # of the run that the action's schedule rule starts


@dataclass(frozen=True)
class Criterion:
    """A submission criterion, and what to tell someone who does not meet it."""

    condition: Condition
    message: str


@dataclass(frozen=True, repr=False)
class Rule:
    """One thing that an action does: an edit, or a schedule's run."""

    kind: str  # the function below that made it
    target: str
    values: dict[str, Value]

    @property
    def creates(self) -> bool:
        """Whether it can make an object, so that its target is an object type and not a parameter."""
        return self.kind in ("create", "create_or_modify")

    def __repr__(self) -> str:
        arguments = [repr(self.target), *(f"{name}={value!r}" for name, value in self.values.items())]
        return f"{self.kind}({', '.join(arguments)})"


def _rule(kind: str, target: str, values: dict[str, object]) -> Rule:
    return Rule(kind, target, {name: _value(given) for name, given in values.items()})


def create(object_type: str, /, **properties: object) -> Rule:
    """Makes an object. Its primary key is one of the properties."""
    return _rule("create", object_type, properties)


def create_or_modify(object_type: str, /, **properties: object) -> Rule:
    """Modifies the object with this primary key, or makes it if there is none."""
    return _rule("create_or_modify", object_type, properties)


def modify(parameter: str, /, **properties: object) -> Rule:
    """Sets properties of the object, or objects, given for a parameter."""
    return _rule("modify", parameter, properties)


def delete(parameter: str, /) -> Rule:
    """Deletes the object, or objects, given for a parameter."""
    return _rule("delete", parameter, {})


def run_schedule(schedule: str, /, **parameters: object) -> Rule:
    """Starts a run of a project-scoped schedule, with a value for each of its parameters."""
    if not isinstance(schedule, str) and schedule is not ...:
        raise LabkitError('run_schedule takes the schedule\'s name, in quotes: run_schedule("its name").')
    return _rule("run_schedule", schedule, parameters)
