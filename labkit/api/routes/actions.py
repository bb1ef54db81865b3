"""Action types, and applying an action."""

from dataclasses import dataclass, field
from typing import Any, Literal

from labkit.actions import Parameter
from labkit.api.routes.ontologies import data_type, ontology_of, wire
from labkit.api.routing import Body, Call, Json, Routes, present
from labkit.errors import Refused
from labkit.workspace.ontology import Ontology
from labkit.workspace.ontology.action_types import ActionType
from labkit.workspace.ontology.objects import Edit, EditKind
from labkit.workspace.ontology.request import ActionRefused, Validation

routes = Routes("/api/v2/ontologies")

OPERATIONS = {
    "create": ["createObject"],
    "create_or_modify": ["createObject", "modifyObject"],
    "modify": ["modifyObject"],
    "delete": ["deleteObject"],
}
EDIT_TYPES = {EditKind.CREATE: "addObject", EditKind.MODIFY: "modifyObject", EditKind.DELETE: "deleteObject"}


@dataclass
class ApplyOptions(Body):
    mode: Literal["VALIDATE_AND_EXECUTE", "VALIDATE_ONLY"] | None = None
    return_edits: Literal["NONE", "ALL", "ALL_V2_WITH_DELETIONS"] | None = None


@dataclass
class ApplyRequest(Body):
    parameters: dict[str, Any] = field(default_factory=dict)
    options: ApplyOptions | None = None


def _action_type_json(call: Call, action: ActionType) -> Json:
    review = call.workspace.ontology.review(action)
    return present(
        apiName=action.name,
        displayName=action.name,
        description=action.description or None,
        rid=action.rid,
        status="ACTIVE",
        parameters={
            name: present(
                displayName=name,
                dataType=data_type(parameter.type),
                required=bool(parameter.required),
                description=parameter.description or None,
            )
            for name, parameter in action.parameters.items()
        },
        operations=[
            {"type": operation, "objectTypeApiName": review.edited_by(rule).name}
            for rule in action.edit_rules
            for operation in OPERATIONS[rule.kind]
        ],
    )


def _constraints(parameter: Parameter) -> list[Json]:
    options = [{"displayName": str(option), "value": option} for option in parameter.one_of or ()]
    bounds = present(gte=parameter.at_least, lte=parameter.at_most)
    constraints: list[Json] = []
    if parameter.type[0].isupper():
        constraints.append({"type": "objectQueryResult"})
    if options:
        constraints.append({"type": "oneOf", "options": options, "otherValuesAllowed": False})
    if bounds:
        constraints.append({"type": "range", **bounds})
    return constraints


def _validation_json(action: ActionType, validation: Validation) -> Json:
    def result(valid: object) -> str:
        return "VALID" if valid else "INVALID"

    return {
        "result": result(validation),
        "submissionCriteria": [
            present(result=result(met), configuredFailureMessage=None if met else message)
            for message, met in validation.criteria
        ],
        "parameters": {
            name: {
                "result": result(name not in validation.parameters),
                "required": bool(parameter.required),
                "evaluatedConstraints": _constraints(parameter),
            }
            for name, parameter in action.parameters.items()
        },
    }


def _edits_json(ontology: Ontology, edits: list[Edit], *, with_deletions: bool) -> Json:
    kinds = [edit.kind for edit in edits]
    key_types = {type.name: type.key_type for type in ontology.object_types()}
    return {
        "type": "edits",
        "edits": [
            {
                "type": EDIT_TYPES[edit.kind],
                "objectType": edit.object_type,
                "primaryKey": wire(edit.key, key_types[edit.object_type]),
            }
            for edit in edits
            if with_deletions or edit.kind is not EditKind.DELETE
        ],
        "addedObjectCount": kinds.count(EditKind.CREATE),
        "modifiedObjectsCount": kinds.count(EditKind.MODIFY),
        "deletedObjectsCount": kinds.count(EditKind.DELETE),
        "addedLinksCount": 0,
        "deletedLinksCount": 0,
    }


@routes("GET", "/{ontology}/actionTypes")
def list_action_types(call: Call, ontology: str) -> Json:
    return call.page(ontology_of(call, ontology).action_types(), lambda action: _action_type_json(call, action), 500)


@routes("GET", "/{ontology}/actionTypes/{name}")
def get_action_type(call: Call, ontology: str, name: str) -> Json:
    return _action_type_json(call, ontology_of(call, ontology).action_type(name))


@routes("POST", "/{ontology}/actions/{name}/apply")
def apply_action(call: Call, ontology: str, name: str) -> Json:
    """Applies or validates an action. As on Foundry, a refusal by the criteria is a 200 whose validation is INVALID."""
    door = ontology_of(call, ontology)
    request = call.body(ApplyRequest)
    action = door.action_type(name)
    options = request.options or ApplyOptions()
    returns_edits = options.return_edits not in (None, "NONE")
    if options.mode == "VALIDATE_ONLY":
        if returns_edits:
            raise Refused("VALIDATE_ONLY makes no edits to return.", "InvalidApplyActionOptionCombination")
        return {"validation": _validation_json(action, door.validate(name, **request.parameters))}
    try:
        applied = door.apply(name, **request.parameters)
    except ActionRefused as refusal:
        return {"validation": _validation_json(action, refusal.validation)}
    return present(
        operationId=applied.rid,
        validation=_validation_json(action, Validation({}, [(one.message, True) for one in action.criteria])),
        edits=_edits_json(door, applied.edits, with_deletions=options.return_edits != "ALL") if returns_edits else None,
    )
