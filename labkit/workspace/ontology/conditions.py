"""The operators of submission criteria: what each takes, and when it holds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from labkit.actions import Condition, Value
from labkit.errors import Refused

GROUPS: dict[str, Callable[[list[bool]], bool]] = {"all": all, "any": any, "none": lambda results: not any(results)}


@dataclass(frozen=True)
class Operator:
    test: Callable[[Any, Any], bool]
    left_is_list: bool = False
    right_is_list: bool = False
    sees_null: bool = False  # the others are never met by a missing value


def matches(text: str, pattern: str) -> bool:
    """Whether the whole text matches. polars takes linear time, so no text can stall the workspace."""
    try:
        pl.Series([""]).str.contains(pattern)  # alone, where a stray bracket cannot close the group below
        return bool(pl.Series([text]).str.contains(f"^(?:{pattern})$").item())
    except pl.exceptions.PolarsError:
        raise Refused(f"{pattern!r:.80} is not a regular expression that polars accepts.") from None


OPERATORS = {
    "is_": Operator(lambda left, right: left == right, sees_null=True),
    "is_not": Operator(lambda left, right: left != right, sees_null=True),
    "matches": Operator(matches),
    "less_than": Operator(lambda left, right: left < right),
    "at_least": Operator(lambda left, right: left >= right),
    "is_included_in": Operator(lambda left, right: left in right, right_is_list=True),
    "includes": Operator(lambda left, right: right in left, left_is_list=True),
    "includes_any": Operator(
        lambda left, right: not set(left).isdisjoint(right), left_is_list=True, right_is_list=True
    ),
    "each_is": Operator(lambda left, right: all(item == right for item in left), left_is_list=True),
    "each_is_not": Operator(lambda left, right: right not in left, left_is_list=True),
}


def holds(condition: Condition, sides: Callable[[Operator, Value, Value], tuple[Any, Any]]) -> bool:
    """Whether the condition is met. `sides` gives what the two values of a comparison stand for."""
    if condition.operator in GROUPS:
        return GROUPS[condition.operator]([holds(part, sides) for part in condition.operands])
    operator = OPERATORS[condition.operator]
    left, right = sides(operator, *condition.operands)
    return (operator.sees_null or (left is not None and right is not None)) and operator.test(left, right)
