"""Object types, their objects and the history of their edits. A workspace has one ontology."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from labkit.api.routing import Body, Call, Json, Routes, present
from labkit.errors import NotFound, Refused
from labkit.workspace.ontology import Ontology
from labkit.workspace.ontology.objects import EditKind, Object, ObjectType
from labkit.workspace.ontology.values import coerce, dtype_of, is_list, item_type, plain

routes = Routes("/api/v2/ontologies")

ONTOLOGY = {
    "apiName": "lab",
    "displayName": "Lab",
    "description": "The objects and actions of this workspace.",
    "rid": "ri.ontology.main.ontology.00000000-0000-0000-0000-000000000000",
}
MAX_PAGE = 10_000


@dataclass
class KeyValue(Body):
    value: str | int


@dataclass
class HistoryRequest(Body):
    object_primary_key: dict[str, KeyValue] | None = None
    filters: Any = None
    sort_order: Literal["newest_first", "oldest_first"] | None = None
    include_all_previous_properties: bool | None = None
    page_size: int | None = None
    page_token: str | None = None


def ontology_of(call: Call, name: str) -> Ontology:
    if name not in (ONTOLOGY["apiName"], ONTOLOGY["rid"]):
        raise NotFound(f"The only ontology here is {ONTOLOGY['apiName']!r}.", "OntologyNotFound", apiName=name)
    return call.workspace.ontology


def data_type(type: str, **of_array: object) -> Json:
    if is_list(type):
        return {"type": "array", "subType": data_type(item_type(type)), **of_array}
    if type[0].isupper():
        return {"type": "object", "objectApiName": type, "objectTypeApiName": type}
    if isinstance(dtype := dtype_of(type), pl.Decimal):
        return {"type": "decimal", "precision": dtype.precision, "scale": dtype.scale}
    return {"type": type}


def wire(value: Any, type: str) -> Any:
    """Returns a value as JSON carries it. A long is text, since JavaScript would round it."""
    if value is None or item_type(type) != "long":
        return plain(value)
    return [wire(item, "long") for item in value] if isinstance(value, list) else str(value)


def _properties_json(type: ObjectType, properties: Object) -> Json:
    return present(**{name: wire(value, type.properties.get(name, "")) for name, value in properties.items()})


def _object_presenter(call: Call, type: ObjectType) -> Callable[[Object], Json]:
    """Returns a function that shows an object of the type as the query asks."""
    selected = call.request.get_param_as_list("select") or list(type.properties)
    types = {name: type.type_of(name) for name in selected}
    with_rid = not call.request.get_param_as_bool("excludeRid")
    prefix = f"ri.phonograph2-objects.main.object.{type.rid.rpartition('.')[2]}"

    def show(found: Object) -> Json:
        key = wire(found[type.primary_key], type.key_type)
        shown = {name: wire(found[name], kind) for name, kind in types.items() if found[name] is not None}
        rid = {"__rid": f"{prefix}.{str(key).encode().hex()}"} if with_rid else {}
        return shown | rid | {"__primaryKey": key, "__apiName": type.name}

    return show


def _object_type_json(call: Call, type: ObjectType) -> Json:
    locator = type.rid.rpartition(".")[2]
    dataset = call.request.get_param_as_bool("includeDatasources") and call.workspace.resources.find(type.backed_by)
    mapping = {
        name: {"type": "editOnly"} if name in type.edit_only else {"type": "column", "column": name}
        for name in type.properties
    }
    source = dataset and {"type": "dataset", "datasetRid": dataset.rid, "propertyMapping": mapping}
    return present(
        apiName=type.name,
        displayName=type.name,
        pluralDisplayName=f"{type.name}s",
        status="ACTIVE",
        icon={"type": "blueprint", "name": "cube", "color": "#0A62C9"},
        primaryKey=type.primary_key,
        titleProperty=type.title,
        rid=type.rid,
        properties={
            name: {"dataType": data_type(kind, reducers=[]), "rid": f"ri.ontology.main.property.{locator}.{number}"}
            for number, (name, kind) in enumerate(type.properties.items())
        },
        datasources=[{"rid": f"ri.ontology.main.datasource.{locator}", "definition": source}] if source else None,
    )


def _ordered(objects: pl.LazyFrame, type: ObjectType, order_by: str) -> pl.LazyFrame:
    descending: dict[str, bool] = {}
    for term in order_by.split(","):
        found = re.fullmatch(r"(?:p|properties)\.([^:]+)(?::(asc|desc))?", term.strip())
        if not found:
            raise Refused("Write orderBy like p.region:desc,p.po_id.", "InvalidSortOrder", invalidSortOrder=term)
        type.type_of(found[1])
        descending.setdefault(found[1], found[2] == "desc")
    descending.setdefault(type.primary_key, False)  # so that pages agree about ties
    return objects.sort([*descending], descending=[*descending.values()], nulls_last=True)


@routes("GET", "")
def list_ontologies(call: Call) -> Json:
    return {"data": [ONTOLOGY]}


@routes("GET", "/{ontology}")
def get_ontology(call: Call, ontology: str) -> Json:
    ontology_of(call, ontology)
    return ONTOLOGY


@routes("GET", "/{ontology}/objectTypes")
def list_object_types(call: Call, ontology: str) -> Json:
    return call.page(ontology_of(call, ontology).object_types(), lambda type: _object_type_json(call, type), 500)


@routes("GET", "/{ontology}/objectTypes/{name}")
def get_object_type(call: Call, ontology: str, name: str) -> Json:
    return _object_type_json(call, ontology_of(call, ontology).object_type(name))


@routes("GET", "/{ontology}/objects/{name}")
def list_objects(call: Call, ontology: str, name: str) -> Json:
    type = ontology_of(call, ontology).object_type(name)
    show = _object_presenter(call, type)
    objects = call.workspace.ontology.scan(name)
    start = call.page_token() or 0
    size = call.page_size(1000, MAX_PAGE)
    total = objects.select(pl.len()).collect().item()
    if order_by := call.query("orderBy"):
        objects = _ordered(objects, type, order_by)
    data = [show(found) for found in objects.slice(min(start, total), size).collect().to_dicts()]
    return present(data=data, totalCount=str(total), nextPageToken=str(start + size) if start + size < total else None)


@routes("GET", "/{ontology}/objects/{name}/{key}")
def get_object(call: Call, ontology: str, name: str, key: str) -> Json:
    type = ontology_of(call, ontology).object_type(name)
    show = _object_presenter(call, type)
    return show(call.workspace.ontology.get(name, key))


@routes("POST", "/{ontology}/objectTypes/{name}/editsHistory")
def edits_history(call: Call, ontology: str, name: str) -> Json:
    door = ontology_of(call, ontology)
    request = call.body(HistoryRequest)
    type = door.object_type(name)
    given = request.object_primary_key
    if request.filters is not None or (given and list(given) != [type.primary_key]):
        raise Refused(f"Edits are filtered here only by objectPrimaryKey, which gives just {type.primary_key}.")
    key = given[type.primary_key].value if given else None
    ids = door.log.edit_ids(name, coerce(key, type.key_type, type.primary_key))

    def show(id: int) -> Json:
        logged = door.log.edit(id)
        edit = logged.edit
        whole = bool(request.include_all_previous_properties) or edit.kind is EditKind.DELETE
        previous = {name: value for name, value in edit.previous.items() if whole or name in edit.properties}
        return present(
            objectPrimaryKey={
                type.primary_key: {"type": f"{type.key_type}Value", "value": wire(edit.key, type.key_type)}
            },
            operationId=logged.action,
            actionTypeRid=logged.action_type,
            userId=call.workspace.users.get(logged.user).uuid,
            timestamp=logged.time,
            edit=present(
                type=f"{edit.kind}Edit",
                properties=None if edit.kind is EditKind.DELETE else _properties_json(type, edit.properties),
                previousProperties=None if edit.kind is EditKind.CREATE else _properties_json(type, previous),
            ),
        )

    call.take_paging(request.page_size, request.page_token)
    return call.page(ids if request.sort_order == "oldest_first" else ids[::-1], show) | {"totalCount": len(ids)}
