"""One use of an action type: its parameters, its criteria, and the edits that its rules come to. It writes nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from labkit.actions import Parameter, Rule, Value
from labkit.errors import Conflict, Refused
from labkit.workspace.core.users import User
from labkit.workspace.ontology.audit import ActionTypeAudit
from labkit.workspace.ontology.conditions import Operator, holds
from labkit.workspace.ontology.objects import Edit, EditKind, Object, Objects, ObjectType
from labkit.workspace.ontology.values import as_list, coerce, item_type, plain

MAX_EDITS = 10_000


@dataclass(frozen=True)
class Validation:
    parameters: dict[str, str]  # what is wrong with each that is invalid
    criteria: list[tuple[str, bool]]  # each message, and whether it was met; none while a parameter is invalid

    @property
    def problems(self) -> list[str]:
        return [*self.parameters.values(), *(message for message, met in self.criteria if not met)]

    def __bool__(self) -> bool:
        return not self.problems


class ActionRefused(Refused):
    def __init__(self, action: str, validation: Validation) -> None:
        message = f"{action} was refused, so nothing changed and nothing started. {' '.join(validation.problems)}"
        super().__init__(message, "ActionValidationFailed", actionType=action)
        self.validation = validation


class ActionRequest:
    def __init__(
        self, review: ActionTypeAudit, objects: Objects, *, user: User, now: datetime, given: Mapping[str, Any]
    ) -> None:
        self.review = review
        self.action = review.action
        self.objects = objects
        if unknown := [name for name in given if name not in self.action.parameters]:
            known = list(self.action.parameters)
            raise Refused(
                f"{self.action.name} has no parameter {unknown[0]!r:.80}. It has: {', '.join(known) or 'none'}.",
                "ParametersNotFound",
                actionType=self.action.name,
                unknownParameterIds=unknown,
                configuredParameterIds=known,
            )
        self.values = {
            name: coerce(given.get(name), review.type_of(Value("param", name)), name) for name in self.action.parameters
        }
        # Edits are checked before the run starts, so until then its RID is any text.
        self.context = {"current_user": user.name, "user_groups": [*user.groups], "current_time": now, "run_rid": ""}
        self._found: dict[tuple[str, Any], Object | None] = {}
        for name, value in self.values.items():
            if object_type := review.refers_to(name):
                for key, found in self._find(object_type, as_list(value)).items():
                    if found is None:
                        raise object_type.missing(key, "ActionParameterObjectNotFound", parameterId=name)

    def _find(self, type: ObjectType, keys: list[Any]) -> dict[Any, Object | None]:
        if new := [key for key in keys if (type.name, key) not in self._found]:
            found = self.objects.find(type, new)
            self._found |= {(type.name, key): found.get(key) for key in new}
        return {key: self._found[type.name, key] for key in keys}

    def resolve(self, value: Value) -> Any:
        if value.source != "param":
            return value.constant if value.source == "static" else self.context[value.source]
        given = self.values[str(value.parameter)]
        object_type = self.review.refers_to(value.parameter)
        if given is None or not (object_type and value.property):
            return given
        properties = [found and found[value.property] for found in self._find(object_type, as_list(given)).values()]
        return properties if isinstance(given, list) else properties[0]

    def validate(self) -> Validation:
        faults = {name: self._fault(name, parameter) for name, parameter in self.action.parameters.items()}
        if invalid := {name: f"{name} {fault}." for name, fault in faults.items() if fault}:
            return Validation(invalid, [])
        return Validation({}, [(one.message, holds(one.condition, self._sides)) for one in self.action.criteria])

    def _fault(self, name: str, parameter: Parameter) -> str | None:
        if self.values[name] in (None, "", []):
            return "needs a value" if parameter.required else None
        type = f"{item_type(self.review.type_of(Value('param', name)))}[]"
        low, high = coerce([parameter.at_least, parameter.at_most], type, name)
        options = coerce(parameter.one_of, type, name)
        for item in as_list(self.values[name]):
            if item is None:
                return "cannot hold a null"
            if options is not None and item not in options:
                return f"must be one of: {', '.join(map(str, options))}"
            if low is not None and item < low:
                return f"must be at least {parameter.at_least}"
            if high is not None and item > high:
                return f"must be at most {parameter.at_most}"
        return None

    def _sides(self, operator: Operator, left: Value, right: Value) -> tuple[Any, Any]:
        if right.source == "static":
            return self.resolve(left), coerce(right.constant, self.review.right_type(operator, left), str(left))
        return self.resolve(left), self.resolve(right)

    def schedule_parameters(self, rule: Rule) -> dict[str, Any]:
        parameters = {}
        for name, type in self.review.schedule_types().items():
            if (value := plain(self.resolve(rule.values[name]))) is None:
                raise Refused(
                    f"The schedule's parameter {name} needs a value, and {rule.values[name]} is empty. Fill that in.",
                    "MissingParameter",
                    parameters=[name],
                )
            parameters[name] = coerce(value, type, name) if type else value
        return parameters

    def edits(self) -> list[Edit]:
        """Returns one edit for each object. Where two rules set a property, the later wins."""
        merged: dict[tuple[str, Any], Edit] = {}
        for rule in self.action.edit_rules:
            type = self.review.edited_by(rule)
            properties = type.typed({name: self.resolve(value) for name, value in rule.values.items()})
            if rule.creates:
                keys = [properties[type.primary_key]]
                if keys[0] in (None, ""):
                    message = f"A new {type.name} needs its {type.primary_key}. Give it a value."
                    raise Refused(message, "ApplyActionFailed")
            else:
                keys = as_list(self.values[rule.target])
            for key, found in self._find(type, keys).items():
                earlier = merged.get((type.name, key))
                merged[type.name, key] = _merge(rule, type, key, properties=properties, found=found, earlier=earlier)
            if len(merged) > MAX_EDITS:
                raise Refused(f"An action edits at most {MAX_EDITS:,} objects. Apply it to fewer at a time.")
        return list(merged.values())


def _merge(
    rule: Rule, type: ObjectType, key: Any, *, properties: Object, found: Object | None, earlier: Edit | None
) -> Edit:
    named = f"{type.name} {plain(key)!r:.80}"
    if earlier and earlier.kind is EditKind.DELETE and rule.kind != "delete":
        raise Refused(
            f"{rule} would edit {named}, which an earlier rule deletes. Give it another.", "ApplyActionFailed"
        )
    if rule.kind == "create" and (found or earlier):
        raise Conflict(f"{named} exists already. Give another key, or modify it instead.", "ObjectAlreadyExists")
    if rule.kind == "delete":
        return Edit(type.name, key, EditKind.DELETE, properties={}, previous=found or {})
    properties = (earlier.properties if earlier else {}) | properties
    if found is None:
        return Edit(type.name, key, EditKind.CREATE, properties)
    properties.pop(type.primary_key, None)
    return Edit(type.name, key, EditKind.MODIFY, properties, previous=found)
