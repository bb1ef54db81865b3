"""Whether an action type makes sense beside the object types and the schedule that it names.

It is asked when the action type is saved, and again whenever it is applied, since those may have changed.
"""

import re
from contextlib import suppress
from typing import Any

from labkit.actions import Condition, Criterion, Parameter, Rule, Value
from labkit.errors import NotFound, Refused
from labkit.workspace.ontology.action_types import ActionType
from labkit.workspace.ontology.conditions import GROUPS, OPERATORS, Operator, matches
from labkit.workspace.ontology.objects import ObjectType
from labkit.workspace.ontology.values import coerce, dtype_of, fits, is_list, item_type, no_such
from labkit.workspace.schedules.records import Schedules

MAX_PARTS = 200  # of parameters, of rules and of criteria
MAX_NESTING = 20
SOURCE_TYPES = {"current_user": "string", "user_groups": "string[]", "current_time": "timestamp", "run_rid": "string"}
TRANSFORM_TYPES = {"string": "string", "integer": "long", "float": "double", "boolean": "boolean"}
CONSTANT_TYPES = {str: "string", int: "long", float: "double", bool: "boolean"}


def require_shape(name: object, *, parameters: Any, rules: Any, criteria: Any, description: object) -> None:
    """Refuses arguments of `create_action_type` that are of the wrong kind, or too many."""
    if not isinstance(name, str) or not re.fullmatch("[A-Za-z][A-Za-z0-9_-]{0,99}", name):
        raise Refused(f"An action type is named in letters, digits and hyphens, such as 'close-dock'; {name!r} is not.")
    coerce(description, "string", "description")
    if not isinstance(parameters, dict) or not all(isinstance(one, str) and one.isidentifier() for one in parameters):
        raise Refused('parameters is a dict of plain names, such as {"days": Parameter("integer")}.')
    for parts, kind, advice in (
        ([*parameters.values()], Parameter, 'Each parameter is a Parameter, as in {"days": Parameter("integer")}.'),
        (rules, Rule, "rules is a list, made with create, create_or_modify, modify, delete and run_schedule."),
        (criteria, Criterion, 'criteria is a list, as in [Criterion(user_groups.includes("leads"), "Leads only.")].'),
    ):
        if not isinstance(parts, list | tuple) or not all(isinstance(part, kind) for part in parts):
            raise Refused(advice)
        if len(parts) > MAX_PARTS:
            raise Refused(f"An action type has at most {MAX_PARTS} each of parameters, rules and criteria.")
    if not rules or sum(rule.kind == "run_schedule" for rule in rules) > 1:
        raise Refused("An action type needs at least one rule, and can have only one schedule rule.")


class ActionTypeAudit:
    def __init__(self, action: ActionType, object_types: dict[str, ObjectType], schedules: Schedules) -> None:
        self.action = action
        self.object_types = object_types
        self.schedules = schedules

    def run(self) -> None:
        """Raises Refused for the first part that makes no sense."""
        for name, parameter in self.action.parameters.items():
            self._parameter(name, parameter)
        if rule := self.action.schedule_rule:
            self._schedule_rule(rule)
        deleted: set[str] = set()
        for rule in self.action.edit_rules:
            if rule.target in deleted:
                raise Refused(f"{rule} comes after the rule that deletes {rule.target}. Remove one of them.")
            if rule.kind == "delete":
                deleted.add(rule.target)
            self._edit_rule(rule)
        for criterion in self.action.criteria:
            if not coerce(criterion.message, "string", "A criterion's message"):
                raise Refused("Each criterion needs a message, which tells someone who fails it what to do.")
            self._condition(criterion.condition, 0)

    def parameter(self, name: str | None) -> Parameter:
        if not isinstance(name, str) or name not in self.action.parameters:
            raise no_such("parameter", name, self.action.parameters, "ParameterNotFound")
        return self.action.parameters[name]

    def object_type(self, name: str) -> ObjectType:
        if not isinstance(name, str) or name not in self.object_types:
            raise no_such("object type", name, self.object_types, "ObjectTypeNotFound", objectType=name)
        return self.object_types[name]

    def refers_to(self, parameter: str | None) -> ObjectType | None:
        """Returns the object type of a parameter that is an object. Only such types' names start with a capital."""
        type = item_type(str(self.parameter(parameter).type))
        return self.object_type(type) if type[:1].isupper() else None

    def edited_by(self, rule: Rule) -> ObjectType:
        if rule.creates:
            return self.object_type(rule.target)
        if (object_type := self.refers_to(rule.target)) is None:
            raise Refused(f"{rule.kind} takes the name of a parameter that is an object, and {rule.target!r} is not.")
        return object_type

    def type_of(self, value: Value) -> str:
        """Returns the type of any value but a constant. An object stands for its primary key."""
        if value.source != "param":
            return SOURCE_TYPES[value.source]
        declared = str(self.parameter(value.parameter).type)
        if (object_type := self.refers_to(value.parameter)) is None:
            if value.property:
                raise Refused(f"{value} asks for a property, but {value.parameter!r} is no object.")
            dtype_of(declared)
            return declared
        type = object_type.type_of(value.property or object_type.primary_key)
        if is_list(declared) and is_list(type):
            raise Refused(f"{value} would be a list of lists. Take one object instead.")
        return f"{type}[]" if is_list(declared) else type

    def right_type(self, operator: Operator, left: Value) -> str:
        type = item_type(self.type_of(left))
        return f"{type}[]" if operator.right_is_list else type

    def schedule_types(self) -> dict[str, str | None]:
        """The type of each parameter of the schedule, where its transforms or its default give one."""
        request = self.schedules.current(str(self.action.schedule)).definition.request
        types = {name: CONSTANT_TYPES.get(type(default)) for name, default in request.parameters.items()}
        with suppress(Refused):  # the run will fail, and say why
            for spec in self.schedules.builds.resolve(request):
                types |= {name: TRANSFORM_TYPES[one["type"]] for name, one in spec.parameters.items() if name in types}
        return types

    def _parameter(self, name: str, parameter: Parameter) -> None:
        type = item_type(self.type_of(Value("param", name)))
        coerce(parameter.one_of, f"{type}[]", f"one_of of {name}")
        coerce([parameter.at_least, parameter.at_most], f"{type}[]", f"The range of {name}")
        coerce(parameter.description, "string", f"The description of {name}")

    def _assignable(self, value: Value, type: str, what: str) -> None:
        if value.source == "static":
            coerce(value.constant, type, what)
        elif not fits(self.type_of(value), type):
            raise Refused(f"{what} takes a value of type {type}, but {value} is of type {self.type_of(value)}.")

    def _schedule_rule(self, rule: Rule) -> None:
        try:
            definition = self.schedules.current(str(self.action.schedule)).definition
        except NotFound:
            message = f"The schedule {rule.target!r} was deleted. Create it, then {self.action.name}, again."
            raise Refused(message, "ApplyActionFailed") from None
        if definition.projects is None:
            raise Refused(
                f"An action can run only a project-scoped schedule, and {definition.name!r} runs as its last editor. "
                "Create the schedule again with projects=[...]."
            )
        types = self.schedule_types()
        for name, value in rule.values.items():
            if name not in types:
                raise Refused(
                    f"{definition.name!r} has no parameter {name!r}; it has: {', '.join(types) or 'none'}. "
                    "Declare it in the schedule's parameters={...}, or leave it out of the rule."
                )
            if value.source == "run_rid":
                raise Refused("run_rid exists only once the run has started, so the schedule cannot be given it.")
            if value.source == "static" and value.constant is not None and type(value.constant) not in CONSTANT_TYPES:
                raise Refused(f"A schedule's parameter is text, a number or true or false; {value} is not.")
            wanted = types[name]
            is_time = value.source != "static" and self.type_of(value) in ("date", "timestamp")
            if wanted and not (is_time and wanted == "string"):
                self._assignable(value, wanted, f"The schedule's parameter {name}")
        for name in types:
            if name not in rule.values or rule.values[name] == Value("static"):
                raise Refused(
                    f"The schedule rule gives no value for {name!r}, and each parameter of {definition.name!r} needs "
                    f"one, default or not. Add it: run_schedule({rule.target!r}, {name}=param(...))."
                )

    def _edit_rule(self, rule: Rule) -> None:
        object_type = self.edited_by(rule)
        key = rule.values.get(object_type.primary_key)
        if rule.kind == "modify" and (key or not rule.values):
            raise Refused(f"{rule} must set some property, and cannot change the key, {object_type.primary_key}.")
        if rule.creates and (key is None or key.source == "run_rid"):
            raise Refused(f"{rule} needs the primary key, known before any run: {object_type.primary_key}=param(...).")
        for name, value in rule.values.items():
            if value.source == "run_rid" and not self.action.schedule_rule:
                raise Refused("run_rid is the run that a schedule rule starts. Add run_schedule(...) to the rules.")
            self._assignable(value, object_type.type_of(name), f"{object_type.name}.{name}")

    def _condition(self, condition: object, depth: int) -> None:
        if not isinstance(condition, Condition):
            raise Refused(
                f'{condition!r:.80} is no condition. Write one like param("days").at_least(1); == makes none.'
            )
        if depth > MAX_NESTING:
            raise Refused(f"Conditions nest at most {MAX_NESTING} deep.")
        if condition.operator in GROUPS:
            for part in condition.operands:
                self._condition(part, depth + 1)
            return
        left, right = condition.operands
        name = condition.operator
        if "run_rid" in (left.source, right.source):
            raise Refused("Criteria are tested before the run starts, so they cannot use run_rid.")
        operator = OPERATORS[name]
        type = self.type_of(left)
        if is_list(type) != operator.left_is_list:
            suited = ", ".join(other for other, one in OPERATORS.items() if one.left_is_list == is_list(type))
            raise Refused(f"{name} does not suit {left}, which is of type {type}. Use one of: {suited}.")
        wanted = self.right_type(operator, left)
        if name == "matches":
            if type != "string" or not isinstance(right.constant, str):
                raise Refused(f"matches compares text with a fixed pattern, which {left} and {right} are not.")
            matches("", right.constant)
        if right.source == "static" or not fits(wanted, self.type_of(right)):
            self._assignable(right, wanted, f"{left}.{name}")
