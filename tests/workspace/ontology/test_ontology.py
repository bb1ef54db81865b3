import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labkit import LabkitError, Workspace
from labkit.actions import (
    Criterion,
    Parameter,
    create,
    create_or_modify,
    current_time,
    current_user,
    delete,
    modify,
    param,
    run_rid,
    run_schedule,
    user_groups,
)
from labkit.workspace.ontology import objects
from tests.workspace.ontology.docks import DOCKS, FORM, MARK, NOTES, START, furnish, schedule_survey

NOW = datetime(2027, 5, 3, tzinfo=UTC)
BUYERS = Criterion(user_groups.includes("buyers"), "Ask a buyer.")
BIG = Criterion(param("dock", "cranes").at_least(3), "Choose a bigger dock.")


@pytest.fixture(scope="module")
def furnished(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("furnished"), NOW, scratch="test") as workspace:
        return furnish(workspace)


@pytest.fixture
def ws(furnished, tmp_path):
    folder = shutil.copytree(furnished.path, tmp_path, dirs_exist_ok=True)
    with Workspace(folder, furnished.clock.now, scratch="test") as workspace:
        yield workspace


def everything(ws):
    return list(ws.catalog.connection.iterdump())


def refused(ws, message, attempt):
    """A refusal leaves the whole catalog as it was: no edit, no run, no setup."""
    before = everything(ws)
    with pytest.raises(LabkitError, match=message):
        attempt()
    assert everything(ws) == before


def act(ws, *rules, criteria=(), **given):
    """Each keyword is a parameter: its type, and its value."""
    parameters = {name: Parameter(type, required=False) for name, (type, _) in given.items()}
    ws.ontology.create_action_type("act", parameters=parameters, rules=rules, criteria=criteria)
    return ws.ontology.apply("act", **{name: value for name, (_, value) in given.items()})


def test_an_edit_is_there_at_once_while_the_build_runs(ws):
    applied = ws.as_user("buyer").ontology.apply("survey", dock="C", least=1)
    marked = {"state": "Surveyed", "by": "buyer", "run": applied.run_rid}
    assert ws.ontology.get("Dock", "C") == {"dock": "C", "port": "Santos", "cranes": 3} | marked
    assert (ws.ontology.run_link(applied.run_rid).status, ws.clock.now) == ("Running", NOW)
    assert ws.ontology.wait(applied.run_rid).status == "Succeeded"
    assert ws.read("survey")["dock"].to_list() == ["C"]
    assert ws.read("docks").equals(DOCKS)


def test_the_link_is_ignored_when_nothing_is_stale_and_the_edits_are_still_made(ws):
    ws.ontology.wait(ws.ontology.apply("survey", dock="A", least=1).run_rid)
    ws.ontology.apply("survey", dock="B", least=1)
    assert ws.ontology.run_link(ws.ontology.get("Dock", "B")["run"]).status == "Ignored"


def test_the_link_follows_the_build_not_the_run(ws):
    link = ws.ontology.wait(ws.ontology.apply("survey", dock="A", least=100).run_rid)
    assert (link.run.result, link.status) == ("Succeeded", "Failed")
    assert "no dock is that big" in link.reason
    rid = ws.ontology.apply("survey", dock="A", least=1).run_rid
    ws.cancel(ws.ontology.run_link(rid).build)
    assert repr(ws.ontology.run_link(rid)) == "Failed: The build was canceled."


def test_a_run_that_can_start_no_build_is_failed(ws):
    ws.write("/Lab/Other/x", DOCKS)
    schedule_survey(ws, projects=["Other"])
    link = ws.ontology.run_link(ws.ontology.apply("survey", dock="A", least=1).run_rid)
    assert (link.status, link.build) == ("Failed", None)
    assert "outside the schedule's scope" in link.reason


def test_an_action_during_a_run_waits_its_turn_with_its_own_values(ws):
    ws.ontology.apply("survey", dock="A", least=1)
    rid = ws.ontology.apply("survey", dock="C", least=1).run_rid
    assert repr(ws.ontology.run_link(rid)) == "Running: It waits for the run before it."
    assert ws.ontology.wait(rid).status == "Succeeded"
    assert ws.read("survey")["dock"].to_list() == ["C"]


def test_on_the_real_clock_too_it_does_not_wait_and_it_outlives_the_process(tmp_path):
    with Workspace(tmp_path) as ws:
        furnish(ws).ontology.apply("survey", dock="A", least=2)
        assert ws.transactions("survey") == []
    with Workspace(tmp_path) as ws:
        assert ws.ontology.wait(ws.ontology.get("Dock", "A")["run"]).status == "Succeeded"


def test_a_create_rule_can_hold_the_run(ws):
    rule = create("Dock", dock=param("name"), run=run_rid)
    applied = act(ws, rule, run_schedule("survey", port="Busan", least=0), name=("string", "D"))
    assert ws.ontology.run_link(ws.ontology.get("Dock", "D")["run"]).run.rid == applied.run_rid


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ([run_schedule("survey", port="Busan")], r"no value for 'least'.*Add it: run_schedule\('survey', least="),
        ([run_schedule("survey", port="Busan", least=None)], "no value for 'least'"),
        ([run_schedule("survey", port="Busan", least=0, depth=1)], "no parameter 'depth'; it has: port, least"),
        ([run_schedule("survey", port=param("least"), least=0)], "port takes a value of type string"),
        ([run_schedule("survey", port="Busan", least="few")], "least takes a value of type long"),
        ([run_schedule("survey", port=run_rid, least=0)], "only once the run has started"),
        ([run_schedule("surveys")], "no schedule 'surveys'"),
        ([START, START], "only one schedule rule"),
        ([], "at least one rule"),
        (START, "rules is a list"),
        ([MARK], "Add run_schedule"),
        ([modify("Dock", state="x")], "no parameter 'Dock'. There are: dock, least"),
        ([modify("least", state="x")], "a parameter that is an object"),
        ([modify("dock", stat="x")], "no Dock property 'stat'. There are: dock, port"),
        ([modify("dock", dock="x")], "cannot change the key"),
        ([modify("dock", cranes=param("dock", "port"))], "Dock.cranes takes a value of type long"),
        ([modify("dock", state=param("least", "x"))], "'least' is no object"),
        ([modify("dock", state=pl.col("port"))], "Dock.state takes a value of type string"),
        ([delete("dock"), modify("dock", state="x")], "after the rule that deletes"),
        ([create("Dock", port="x")], "needs the primary key"),
        ([create("Berth", berth="x")], "no object type 'Berth'. There are: Dock"),
    ],
)
def test_unsound_rules_are_refused_with_what_to_do(ws, rules, message):
    refused(ws, message, lambda: ws.ontology.create_action_type("survey", parameters=FORM, rules=rules))


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (current_user == "buyer", "False is no condition"),
        (current_user.includes("buy"), "includes does not suit current_user.*is_, is_not"),
        (user_groups.is_("buyers"), "is_ does not suit user_groups.*includes"),
        (current_user.is_included_in("buyers"), r"type string\[\]"),
        (param("least").less_than("many"), "type integer"),
        (param("least").is_(current_user), "current_user is of type string"),
        (param("least").matches("1"), "compares text"),
        (current_user.matches("("), "not a regular expression"),
        (current_user.matches("a)|(b"), "not a regular expression"),
        (run_rid.is_not(None), "before the run starts"),
        (current_user.is_("buyer") & True, "True is no condition"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsound_criteria_are_refused_with_what_to_do(ws, condition, message):
    refused(ws, message, lambda: act(ws, delete("dock"), criteria=[Criterion(condition, "No.")], **ANY_DOCK))


ANY_DOCK = {"dock": ("Dock", "A"), "least": ("integer", 1)}


def test_pythons_and_cannot_drop_a_condition():
    with pytest.raises(LabkitError, match=r"&, \| and ~"):
        Criterion(BUYERS.condition and BIG.condition, "No.")


def test_conditions_nest_only_so_deep(ws):
    condition = BUYERS.condition
    for _ in range(2000):
        condition = ~condition
    refused(ws, "at most 20 deep", lambda: act(ws, delete("dock"), criteria=[Criterion(condition, "No.")], **ANY_DOCK))


def test_the_schedule_must_be_project_scoped_when_it_is_named_and_when_it_is_run(ws):
    schedule_survey(ws, projects=None)
    message = r"only a project-scoped schedule.*projects=\["
    refused(ws, message, lambda: ws.ontology.create_action_type("other", parameters=FORM, rules=[START]))
    refused(ws, message, lambda: ws.ontology.apply("survey", dock="A", least=1))


def test_a_parameter_added_to_the_schedule_later_needs_a_value_too(ws):
    schedule_survey(ws, parameters={"port": ""})
    ws.ontology.create_action_type("survey", parameters=FORM, rules=[run_schedule("survey", port="Busan")])
    schedule_survey(ws, parameters={"port": "", "least": 0})
    refused(ws, "no value for 'least'", lambda: ws.ontology.apply("survey", dock="A", least=1))


def test_an_empty_property_is_no_value_for_the_schedule(ws):
    ws.write("docks", DOCKS.with_columns(port=None))
    refused(ws, "port needs a value", lambda: ws.ontology.apply("survey", dock="A", least=1))


def test_a_new_schedule_does_not_inherit_an_action_by_its_name(ws):
    ws.schedule("survey").delete()
    schedule_survey(ws)
    refused(ws, "was deleted. Create it", lambda: ws.ontology.apply("survey", dock="A", least=1))


@pytest.mark.parametrize(
    ("user", "given", "message"),
    [
        ("intern", {}, r"nothing changed and nothing started\. Ask a buyer\.$"),
        ("learner", {}, "Ask a buyer"),
        ("intern", {"dock": "B"}, r"Ask a buyer\. Choose a bigger dock\.$"),
        ("buyer", {"dock": "B"}, r"started\. Choose a bigger dock\.$"),
        ("buyer", {"dock": "Z"}, "no Dock whose dock is 'Z'"),
        ("buyer", {"least": None}, "least needs a value"),
        ("buyer", {"least": -1}, "least must be at least 0"),
        ("buyer", {"least": 1.5}, "least takes a value of type integer"),
        ("buyer", {"least": True}, "type integer"),
        ("buyer", {"least": "1e999999999"}, "type integer"),
        ("buyer", {"least": 2**31}, "type integer"),
        ("buyer", {"dock": "\ud800"}, "type string"),
        ("buyer", {"depth": 1}, "no parameter 'depth'. It has: dock, least"),
    ],
)
def test_a_refused_action_changes_nothing_and_starts_nothing(ws, user, given, message):
    schedule_survey(ws, parallel_by="port")
    ws.ontology.create_action_type("survey", parameters=FORM, rules=[START, MARK], criteria=[BUYERS, BIG])
    refused(ws, message, lambda: ws.as_user(user).ontology.apply("survey", **{"dock": "A", "least": 1} | given))


def test_an_edit_that_cannot_be_written_takes_its_run_back(ws, monkeypatch):
    def full(*_):
        raise LabkitError("The disk is full.")

    monkeypatch.setattr(objects.Objects, "write", full)
    refused(ws, "disk is full", lambda: ws.ontology.apply("survey", dock="A", least=1))


def test_criteria_are_the_only_permission(ws):
    ws.ontology.create_action_type("survey", parameters=FORM, rules=[START, MARK], criteria=[BUYERS])
    buyer, before = ws.as_user("buyer"), everything(ws)
    assert buyer.ontology.validate("survey", dock="A", least=1)
    assert ws.ontology.validate("survey", dock="A", least=1).problems == ["Ask a buyer."]
    assert everything(ws) == before
    refused(ws, "no access", buyer.schedule("survey").run)
    assert ws.ontology.wait(buyer.ontology.apply("survey", dock="A", least=1).run_rid).status == "Succeeded"
    ws.users.deactivate("buyer")
    refused(ws, "deactivated", lambda: buyer.ontology.apply("survey", dock="A", least=1))


def test_nobody_gains_rights_by_writing_or_replacing_an_action_type(ws):
    ws.as_user("intern").write("/Lab/Own/berths", DOCKS)
    intern = ws.as_user("intern").ontology
    intern.create_object_type("Berth", "/Lab/Own/berths", "dock")
    harmless = {"parameters": {"berth": Parameter("Berth")}, "rules": [delete("berth")]}
    for attempt in (
        lambda: intern.create_action_type("mine", parameters=FORM, rules=[START]),
        lambda: intern.create_action_type("mine", parameters=FORM, rules=[delete("dock")]),
        lambda: intern.create_action_type("survey", **harmless),
        lambda: intern.delete_action_type("survey"),
        lambda: intern.create_object_type("Dock", "/Lab/Own/berths", "dock"),
    ):
        refused(ws, "intern has no access", attempt)
    ws.ontology.delete_action_type("survey")
    assert ws.ontology.action_types() == []


@pytest.mark.parametrize(
    ("condition", "met"),
    [
        (current_user.is_("learner"), True),
        (current_user.is_not("learner"), False),
        (param("dock").is_("A"), True),
        (param("dock", "port").matches("Bu.*"), True),
        (param("dock", "port").matches("Bu|x"), False),
        (param("dock", "cranes").less_than(4), False),
        (param("dock", "cranes").at_least(4), True),
        (param("least").less_than(param("dock", "cranes")), True),
        (param("dock", "port").is_included_in(["Santos", "Busan"]), True),
        (param("dock", "port").is_included_in([]), False),
        (param("docks", "port").includes("Santos"), False),
        (param("docks").includes(param("dock")), True),
        (param("docks", "cranes").includes_any([1, 9]), True),
        (param("docks", "cranes").includes_any([9]), False),
        (param("docks", "port").each_is("Busan"), True),
        (param("docks", "cranes").each_is(4), False),
        (param("docks", "cranes").each_is_not(1), False),
        (param("docks", "cranes").each_is_not(3), True),
        (param("day").at_least(date(2027, 5, 3)), True),
        (current_time.less_than(NOW + timedelta(seconds=1)), True),
        (param("dock", "state").is_(None), True),
        (param("dock", "state").is_not("Closed"), True),
        (param("dock", "state").less_than("z") | param("dock", "state").at_least("z"), False),
        (BIG.condition & BUYERS.condition, False),
        (BIG.condition | BUYERS.condition, True),
        (~(BIG.condition | BUYERS.condition), False),
        (~(BIG.condition & BUYERS.condition) & ~BUYERS.condition, True),
    ],
)
def test_each_operator(ws, condition, met):
    parameters = FORM | {"docks": Parameter("Dock[]"), "day": Parameter("date")}
    ws.ontology.create_action_type("act", parameters=parameters, rules=[START], criteria=[Criterion(condition, "No.")])
    assert ws.ontology.validate("act", dock="A", least=1, docks=["A", "B"], day="2027-05-03").criteria == [("No.", met)]


def test_rules_merge_into_one_edit_an_object_and_the_later_wins(ws):
    rules = modify("many", state="first", by="first"), modify("one", state="second"), delete("gone")
    applied = act(ws, *rules, many=("Dock[]", ["A", "B", "C"]), one=("Dock", "A"), gone=("Dock", "C"))
    assert [(edit.kind, edit.key) for edit in applied.edits] == [("modify", "A"), ("modify", "B"), ("delete", "C")]
    assert ws.ontology.objects("Dock").select("dock", "state", "by").rows() == [
        ("A", "second", "first"),
        ("B", "first", "first"),
    ]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ([create("Dock", dock="A")], "Dock 'A' exists already"),
        ([create("Dock", dock="D"), create("Dock", dock="D")], "Dock 'D' exists already"),
        ([delete("one"), modify("same", state="x")], "an earlier rule deletes"),
        ([delete("one"), create("Dock", dock="A")], "an earlier rule deletes"),
        ([create("Dock", dock=param("one", "state"))], "needs its dock"),
    ],
)
def test_edits_that_clash_are_refused_before_the_run_starts(ws, rules, message):
    parameters = {"one": Parameter("Dock"), "same": Parameter("Dock")}
    start = run_schedule("survey", port="Busan", least=0)
    ws.ontology.create_action_type("act", parameters=parameters, rules=[start, *rules])
    refused(ws, message, lambda: ws.ontology.apply("act", one="A", same="A"))


def test_of_many_who_race_for_one_object_the_criteria_let_one_through(ws):
    unclaimed = Criterion(param("dock", "state").is_(None), "It is taken.")
    ws.ontology.create_action_type("survey", parameters=FORM, rules=[START, MARK], criteria=[unclaimed])

    def claim(least):
        with Workspace(ws.path, NOW, scratch="test") as own:
            own.ontology.apply("survey", dock="A", least=least)

    with ThreadPoolExecutor(6) as pool:
        errors = [str(future.exception()) for future in [pool.submit(claim, least) for least in range(6)]]
    assert sum(error.endswith("It is taken.") for error in errors) == 5
    assert len(ws.ontology.applied("survey")) == len(ws.schedule("survey").runs()) == 1


KEYS, CRANES = st.sampled_from("ABCD"), st.none() | st.integers(0, 9)
STEPS = st.tuples(st.sampled_from(["set", "delete"]), KEYS, CRANES) | st.dictionaries(KEYS, st.integers(10, 19))


@settings(max_examples=25)
@given(st.lists(STEPS, min_size=3, max_size=8))
def test_edits_survive_any_rebuilds_of_the_backing_dataset(tmp_path_factory, steps):
    def rebuild(rows):
        columns = {"dock": [*rows], "cranes": [*rows.values()], "depth": [*rows.values()]}
        ws.write("docks", pl.DataFrame(columns, {"dock": pl.String, "cranes": pl.Int64, "depth": pl.Int64}))
        return rows

    with Workspace(tmp_path_factory.mktemp("edits"), NOW, scratch="test") as ws:
        rows, edited, made, deleted, expected = rebuild({"A": 10}), {}, {}, set(), {"A": (10, 10)}
        ws.ontology.create_object_type("Dock", "docks", "dock")
        for step in steps:
            match step:
                case dict():
                    rows = rebuild(step)
                case "set", key, cranes:
                    act(ws, create_or_modify("Dock", dock=key, cranes=cranes))
                    (edited if key in expected and key not in made else made)[key] = cranes
                case "delete", key, _ if key in expected:
                    act(ws, delete("dock"), dock=("Dock", key))
                    deleted.add(key)
                    made.pop(key, None)
            expected = {key: (edited.get(key, value), value) for key, value in rows.items() if key not in deleted}
            expected |= {key: (cranes, None) for key, cranes in made.items()}
            assert sorted(ws.ontology.objects("Dock").rows()) == sorted((key, *two) for key, two in expected.items())
            for key, two in expected.items():
                assert tuple(ws.ontology.get("Dock", key).values()) == (key, *two)


def test_every_type_of_value_survives_an_edit(ws):
    values = {
        "text": "it's <b>ü</b>",
        "count": 2**62 + 1,
        "share": 0.1,
        "price": Decimal("12345678901234567.89"),
        "open": False,
        "day": date(2027, 5, 4),
        "time": datetime(2027, 5, 4, 1, 2, 3, 456, tzinfo=UTC),
        "tags": ["a", "b"],
    }
    types = pl.DataFrame([values]).schema
    ws.write(
        "things", pl.DataFrame({"id": [date(2027, 1, 1)]}).with_columns(**{n: pl.lit(None, types[n]) for n in types})
    )
    thing = ws.ontology.create_object_type("Thing", "things", "id")
    given = {name: (thing.properties[name], value) for name, value in values.items()}
    act(ws, modify("it", **{name: param(name) for name in values}), it=("Thing", "2027-01-01"), **given)
    act(ws, create("Thing", id=date(2027, 1, 2), **values))
    assert ws.ontology.objects("Thing").drop("id").to_dicts() == [values, values]
    with pytest.raises(LabkitError, match=r"type decimal\(38, 2\)"):
        act(ws, create("Thing", id=date(2027, 1, 3), price=Decimal("0.001")))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"primary_key": "port"}, "port repeats, as 'Busan' does"),
        ({"primary_key": ["dock", "port"]}, "one column"),
        ({"primary_key": "berth"}, "no Berth property 'berth'"),
        ({"name": "berth"}, "a capital first"),
        ({"backed_by": "dock"}, "Did you mean 'docks'"),
        ({"backed_by": "survey"}, "write or build it first"),
        ({"edit_only": {"port": "string"}}, "a property already"),
        ({"edit_only": {"note": "text"}}, "'text' is not a type"),
        ({"edit_only": ["note"]}, "gives each property its type"),
    ],
)
def test_an_unsound_object_type_is_refused(ws, options, message):
    sound = {"name": "Berth", "backed_by": "docks", "primary_key": "dock"}
    refused(ws, message, lambda: ws.ontology.create_object_type(**sound | options))


@pytest.mark.parametrize(
    ("rows", "message"),
    [(pl.concat([DOCKS, DOCKS.head(1)]), "dock repeats"), (DOCKS.drop("cranes"), "no longer has cranes")],
)
def test_a_rebuild_that_breaks_the_object_type_is_reported_and_loses_no_edit(ws, rows, message):
    ws.ontology.apply("survey", dock="A", least=1)
    ws.write("docks", rows)
    refused(ws, message, lambda: ws.ontology.objects("Dock"))
    refused(ws, message, lambda: ws.ontology.apply("survey", dock="A", least=1))
    ws.write("docks", DOCKS)
    assert ws.ontology.get("Dock", "A")["state"] == "Surveyed"


def test_edits_are_dropped_only_when_asked(ws):
    ws.ontology.apply("survey", dock="A", least=1)
    ws.ontology.create_object_type("Dock", "docks", "dock", edit_only=NOTES | {"more": "date"})
    assert ws.ontology.get("Dock", "A")["state"] == "Surveyed"
    refused(ws, "need by to stay.*drop_edits=True", lambda: ws.ontology.create_object_type("Dock", "docks", "dock"))
    refused(ws, "need dock to stay", lambda: ws.ontology.create_object_type("Dock", "docks", "cranes", edit_only=NOTES))
    ws.ontology.create_object_type("Dock", "docks", "dock", drop_edits=True)
    assert ws.ontology.objects("Dock").equals(DOCKS)
