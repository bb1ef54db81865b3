import pytest

from labkit import Workspace
from labkit.errors import Refused
from labkit.triggers import schedule_failed, updated
from tests.workspace.ontology.docks import publish_survey
from tests.workspace.schedules.scheduling import MIDNIGHT, land, publish_copy


@pytest.fixture
def ws(tmp_path):
    with Workspace(tmp_path / "first", MIDNIGHT, scratch="first") as workspace:
        yield workspace


def test_a_parameter_that_no_transform_declares_is_refused_and_nothing_is_saved(ws):
    publish_survey(ws)
    with pytest.raises(Refused, match="has a parameter 'prot'"):
        ws.create_schedule("survey", "survey", parameters={"prot": "Busan"})
    assert ws.schedules() == []
    schedule = ws.create_schedule("survey", "survey", parameters={"port": "Busan"})
    with pytest.raises(Refused, match="'prot'"):
        ws.create_schedule("survey", "survey", parameters={"prot": "Busan"})
    assert len(schedule.versions()) == 1


def test_a_copy_brings_its_datasets_editor_and_pause_and_watches_schedules_by_name(ws, tmp_path):
    land(ws)
    publish_copy(ws, "clean", "feed")
    publish_copy(ws, "report", "clean")
    ws.users.add("planner", groups=["planners"], projects=[ws.project])
    watched = ws.create_schedule("clean", "clean")
    trigger = updated("feed") | schedule_failed("clean")
    original = ws.as_user("planner").create_schedule("report", "report", trigger, upstream=True)
    original.pause()
    assert original.sources() == ["feed"]
    with Workspace(tmp_path / "second", MIDNIGHT, scratch="second", project=ws.project) as other:
        assert other.copy_schedule(watched).rid != watched.rid
        copy = other.copy_schedule(original)
        assert (copy.targets, copy.trigger, copy.paused) == (["report"], trigger, True)
        assert (copy.editor.name, copy.editor.groups) == ("planner", original.editor.groups)


def test_a_schedule_that_is_named_after_anothers_rid_does_not_stand_in_for_it(ws):
    land(ws)
    publish_copy(ws, "clean", "feed")
    older, newer = (ws.create_schedule(name, "clean") for name in ("older", "newer"))
    older.edit(name=newer.rid)
    assert (ws.schedule(newer.rid).rid, newer.name) == (newer.rid, "newer")
