"""The ontology routes, through Palantir's own SDK and a real `labkit serve`."""

import time
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest
from foundry_sdk import PalantirRPCException

from labkit import Workspace
from labkit.actions import Criterion, Parameter, create, delete, modify, param
from tests.api.serving import serving
from tests.workspace.ontology.docks import furnish

THING = {
    "id": "a/b ü%20?",
    "count": 2**62 + 1,
    "price": Decimal("1.50"),
    "share": float("nan"),
    "day": date(2027, 5, 4),
    "time": datetime(2027, 5, 4, 1, tzinfo=UTC),
    "sizes": [1, 2],
    "nothing": None,
}
APPLY = "/api/v2/ontologies/lab/actions/survey/apply"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Workspace(folder := tmp_path_factory.mktemp("ontology")) as ws:
        ontology = furnish(ws, [Criterion(param("dock", "cranes").at_least(3), "Choose a bigger dock.")]).ontology
        ws.write("things", pl.DataFrame([THING]))
        ontology.create_object_type("Thing", "things", "id")
        ws.write("crates", pl.DataFrame({"number": [1, 2], "size": "small"}))
        ontology.create_object_type("Crate", "crates", "number")
        form = {
            "old": Parameter("Crate[]"),
            "kept": Parameter("Crate"),
            "size": Parameter("string", one_of=["small", "large"], required=False),
        }
        rules = [delete("old"), modify("kept", size=param("size")), create("Crate", number=3, size=param("size"))]
        ontology.create_action_type("repack", parameters=form, rules=rules, description="Repack the crates.")
    with serving(folder) as server:
        yield server


@pytest.fixture
def sdk(served):
    return served.foundry.ontologies


def runs(served):
    [schedule] = served.http.get("/api/lab/schedules").json()["data"]
    return list(served.foundry.orchestration.Schedule.runs(schedule["rid"]))


def test_the_ontology_and_its_object_types(served, sdk):
    [ontology] = sdk.Ontology.list().data
    assert sdk.Ontology.get(ontology.rid) == sdk.Ontology.get("lab") == ontology
    assert [one.api_name for one in sdk.Ontology.ObjectType.list("lab", page_size=2)] == ["Crate", "Dock", "Thing"]
    thing = sdk.Ontology.ObjectType.get("lab", "Thing")
    types = [one.data_type.type for one in thing.properties.values()]
    assert types == ["string", "long", "decimal", "double", "date", "timestamp", "array", "string"]
    [source] = sdk.Ontology.ObjectType.get("lab", "Dock", include_datasources=True).datasources
    assert served.foundry.datasets.Dataset.get(source.definition.dataset_rid).name == "docks"
    assert [source.definition.property_mapping[name].type for name in ("port", "run")] == ["column", "editOnly"]


def test_values_are_as_foundry_sends_them(sdk):
    assert sdk.OntologyObject.get("lab", "Thing", THING["id"], exclude_rid=True) == {
        "id": THING["id"],
        "count": "4611686018427387905",
        "price": "1.50",
        "share": "NaN",
        "day": "2027-05-04",
        "time": "2027-05-04T01:00:00Z",
        "sizes": ["1", "2"],
        "__primaryKey": THING["id"],
        "__apiName": "Thing",
    }


def test_objects_are_ordered_selected_and_paged(served, sdk):
    docks = list(
        sdk.OntologyObject.list("lab", "Dock", order_by="p.port:desc,properties.cranes", select=["cranes"], page_size=2)
    )
    assert [(one["__primaryKey"], one["cranes"], "port" in one) for one in docks] == [
        ("C", "3", False),
        ("B", "1", False),
        ("A", "4", False),
    ]
    assert len({one["__rid"] for one in docks}) == 3
    assert served.http.get("/api/v2/ontologies/lab/objects/Dock?pageSize=1").json()["totalCount"] == "3"


def test_action_types(sdk):
    repack, survey = sdk.Ontology.ActionType.list("lab")
    assert sdk.Ontology.ActionType.get("lab", "repack") == repack
    assert [one.type for one in repack.operations] == ["deleteObject", "modifyObject", "createObject"]
    assert repack.parameters["old"].data_type.sub_type.object_type_api_name == "Crate"
    assert (repack.parameters["size"].required, survey.parameters["least"].data_type.type) == (False, "integer")


def test_an_action_edits_at_once_and_the_server_does_its_build(served, sdk):
    response = sdk.Action.apply("lab", "survey", parameters={"dock": "C", "least": 2})
    assert (response.validation.result, response.edits) == ("VALID", None)
    rid = sdk.OntologyObject.get("lab", "Dock", "C")["run"]
    [run] = runs(served)
    assert run.rid == rid
    for _ in range(600):
        if (link := served.http.get(f"/api/lab/runLinks/{rid}").json())["status"] != "Running":
            break
        time.sleep(0.05)
    assert (link["status"], link["parameters"]) == ("Succeeded", {"port": "Santos", "least": 2})
    assert served.foundry.orchestration.Build.get(run.result.build_rid).status == "SUCCEEDED"


def test_a_refusal_is_a_200_and_like_validation_alone_does_nothing(served, sdk):
    before = runs(served), list(sdk.OntologyObject.list("lab", "Dock"))
    small = sdk.Action.apply("lab", "survey", parameters={"dock": "B", "least": 2})
    assert (small.validation.result, small.operation_id) == ("INVALID", None)
    assert [one.configured_failure_message for one in small.validation.submission_criteria] == ["Choose a bigger dock."]
    for least in (-1, None):
        results = sdk.Action.apply("lab", "survey", parameters={"dock": "A", "least": least}).validation.parameters
        assert (results["dock"].result, results["least"].result) == ("VALID", "INVALID")
        assert results["least"].evaluated_constraints[0].gte == 0
    tried = sdk.Action.apply("lab", "survey", parameters={"dock": "A", "least": 2}, options={"mode": "VALIDATE_ONLY"})
    assert tried.validation.result == "VALID"
    assert (runs(served), list(sdk.OntologyObject.list("lab", "Dock"))) == before


def test_edits_are_returned_and_kept_in_the_history(sdk):
    given, options = {"old": ["1"], "kept": 2, "size": "huge"}, {"returnEdits": "ALL_V2_WITH_DELETIONS"}
    size = sdk.Action.apply("lab", "repack", parameters=given).validation.parameters["size"]
    assert (size.result, [one.value for one in size.evaluated_constraints[0].options]) == (
        "INVALID",
        ["small", "large"],
    )
    response = sdk.Action.apply("lab", "repack", parameters=given | {"size": "large"}, options=options)
    edits = response.edits
    assert [(one.type, one.primary_key) for one in edits.edits] == [
        ("deleteObject", "1"),
        ("modifyObject", "2"),
        ("addObject", "3"),
    ]
    assert (edits.added_object_count, edits.modified_objects_count, edits.deleted_objects_count) == (1, 1, 1)
    assert [one["number"] for one in sdk.OntologyObject.list("lab", "Crate")] == ["2", "3"]

    history = sdk.Ontology.ObjectType.get_edits_history
    first = history("lab", "Crate", page_size=2)
    entries = first.data + history("lab", "Crate", page_size=2, page_token=first.next_page_token).data
    assert [one.edit.type for one in entries] == ["createEdit", "modifyEdit", "deleteEdit"]
    assert {one.operation_id for one in entries} == {response.operation_id}
    [own] = history("lab", "Crate", object_primary_key={"number": {"type": "longValue", "value": "2"}}).data
    assert (own.edit.previous_properties, own.edit.properties) == ({"size": "small"}, {"size": "large"})


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda sdk: sdk.Ontology.get("other"), "OntologyNotFound"),
        (lambda sdk: sdk.Ontology.ObjectType.get("lab", "Berth"), "ObjectTypeNotFound"),
        (lambda sdk: sdk.Ontology.ActionType.get("lab", "sink"), "ActionTypeNotFound"),
        (lambda sdk: sdk.OntologyObject.get("lab", "Dock", "Z"), "ObjectNotFound"),
        (lambda sdk: sdk.OntologyObject.get("lab", "Dock", "A", select=["depth"]), "PropertiesNotFound"),
        (lambda sdk: list(sdk.OntologyObject.list("lab", "Dock", order_by="port")), "InvalidSortOrder"),
        (lambda sdk: sdk.Action.apply("lab", "survey", parameters={"dock": "Z"}), "ActionParameterObjectNotFound"),
        (lambda sdk: sdk.Action.apply("lab", "survey", parameters={"least": {}}), "InvalidParameterValue"),
        (lambda sdk: sdk.Action.apply("lab", "survey", parameters={"self": 1}), "ParametersNotFound"),
    ],
)
def test_errors_have_foundrys_names(sdk, call, name):
    with pytest.raises(PalantirRPCException) as raised:
        call(sdk)
    assert raised.value.name == name


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b'{"parameters": []}',
        b'{"parameters": {"dock": "A", "least": NaN}}',
        b'{"parameters": {"dock": "\\ud800", "least": 1}}',
        b'{"parameters": {"dock": ' + b"[" * 5000 + b"]" * 5000 + b"}}",
        b'{"options": {"mode": "SOON"}}',
        b'{"options": {"mode": "VALIDATE_ONLY", "returnEdits": "ALL"}}',
    ],
    ids=lambda body: body[:40].decode(),
)
def test_a_malformed_request_is_a_400(served, body):
    assert served.http.post(APPLY, content=body).status_code == 400
