"""Parameterized and parallelized schedules."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from labkit import LabkitError, Workspace
from labkit.transforms import Input, IntegerParam, Output, incremental, transform, transform_polars
from labkit.triggers import cron, updated
from labkit.workspace.schedules import scheduler
from tests.workspace.ontology.docks import DOCKS, publish_survey, schedule_survey
from tests.workspace.pipelines import ids, rows

MINUTE = timedelta(minutes=1)


@pytest.fixture
def ws(tmp_path):
    with Workspace(tmp_path, datetime(2027, 5, 3, tzinfo=UTC), scratch="test") as workspace:
        publish_survey(workspace)
        yield workspace


def finish(ws):
    ws.clock.advance(10 * MINUTE)


def docks(frame):
    return sorted(frame.lazy().collect()["dock"])


def test_a_run_takes_its_own_values_then_the_schedules_then_the_transforms(ws):
    schedule = schedule_survey(ws, parameters={"port": "Santos"})
    schedule.run()
    finish(ws)
    assert ws.jobs("survey")[0].plan.parameters == {"port": "Santos", "least": 0}
    schedule.run(port="Busan")
    finish(ws)
    assert docks(ws.read("survey")) == ["A", "B"]


def test_a_triggered_run_takes_the_schedules_values(ws):
    schedule_survey(ws, parameters={"port": "Busan", "least": 2}, trigger=updated("docks"))
    ws.write("docks", DOCKS)
    finish(ws)
    assert docks(ws.read("survey")) == ["A"]


def test_a_changed_value_makes_the_output_stale_and_the_same_one_does_not(ws):
    schedule, results = schedule_survey(ws), []
    for least in (1, 1, 2):
        results.append(schedule.run(least=least).result)
        finish(ws)
    assert results == ["Succeeded", "Ignored", "Succeeded"]


def test_runs_with_other_values_queue_and_those_with_the_same_collapse(ws):
    schedule = schedule_survey(ws)
    runs = [schedule.start(least=least) for least in (0, 2, 3, 2)]
    assert runs[1].rid == runs[3].rid
    finish(ws)
    assert [job.plan.parameters["least"] for job in ws.jobs("survey")] == [3, 2, 0]


def test_an_unknown_parameter_is_refused_and_a_wrong_type_fails_the_run(ws):
    schedule = schedule_survey(ws)
    with pytest.raises(LabkitError, match=r"no parameter 'prot'\. It has: port, least"):
        schedule.run(prot="Busan")
    assert schedule.runs() == []
    run = schedule.run(least="two")
    assert (run.result, run.build) == ("Failed", None)
    assert "type integer" in run.error


def test_setups_build_at_once_each_into_its_own_dataset(ws):
    schedule = schedule_survey(ws, parallel_by="port")
    schedule.start(port="Busan")
    schedule.start(port="Santos")
    ws.clock.advance(MINUTE)
    assert docks(ws.read("survey_setups/Busan")) == ["A", "B"]
    assert docks(ws.read("survey_setups/Santos")) == ["C"]
    assert docks(schedule.union()) == ["A", "B", "C"]
    assert ws.transactions("survey") == []


def test_a_setup_remembers_its_values_and_keeps_its_rows_until_it_is_rebuilt(ws):
    schedule = schedule_survey(ws, parallel_by="port")
    schedule.run(port="Busan")
    schedule.run(port="Santos")
    finish(ws)
    schedule.run(port="Busan", least=2)
    assert docks(schedule.union()) == ["A", "B", "C"]
    finish(ws)
    assert docks(schedule.union()) == ["A", "C"]
    assert schedule.run(port="Busan").result == "Ignored"
    assert schedule.setups() == {"Busan": {"port": "Busan", "least": 2}, "Santos": {"port": "Santos", "least": 0}}
    assert len(ws.transactions("survey_setups/Santos")) == 1


def test_one_setup_fails_alone_and_deleting_one_removes_its_rows(ws):
    schedule = schedule_survey(ws, parallel_by="port")
    schedule.run(port="Busan", least=100)
    schedule.run(port="Santos")
    finish(ws)
    assert docks(schedule.union()) == ["C"]
    schedule.delete_setup("Santos")
    with pytest.raises(LabkitError, match="No run setup"):
        schedule.union()


def test_a_deleted_setups_rows_do_not_return_with_its_key(ws):
    schedule = schedule_survey(ws, parallel_by="port")
    schedule.run(port="Busan")
    schedule.run(port="Santos")
    finish(ws)
    schedule.delete_setup("Santos")
    schedule.run(port="Santos", least=100)
    finish(ws)
    assert docks(schedule.union()) == ["A", "B"]


def test_setups_of_another_key_leave_the_union(ws):
    schedule_survey(ws, parallel_by="least").run(least=1)
    finish(ws)
    schedule = schedule_survey(ws, parallel_by="port")
    schedule.run(port="Busan")
    finish(ws)
    assert list(schedule.setups()) == ["Busan"]
    assert docks(schedule.union()) == ["A", "B"]


def test_a_setup_has_its_own_copy_of_each_dataset_on_the_way(ws):
    ws.publish(transform_polars(Output("total"), rows=Input("survey"))(lambda rows: rows.select(pl.sum("cranes"))))
    options = {"parameters": {"port": ""}, "parallel_by": "port", "upstream": True}
    schedule = ws.create_schedule("totals", "total", **options)
    schedule.start(port="Busan")
    schedule.start(port="Santos")
    finish(ws)
    assert schedule.union().collect()["cranes"].to_list() == [5, 3]


def test_keys_that_look_like_paths_stay_apart(ws):
    ports = ["a/b", "a%2Fb", "..", " a", "Türkiye", "a", "A", "x" * 300]
    ws.write("docks", pl.DataFrame({"dock": ports, "port": ports, "cranes": 1}))
    schedule = schedule_survey(ws, parallel_by="port")
    for port in ports:
        schedule.start(port=port)
    finish(ws)
    assert docks(schedule.union()) == sorted(ports)


def test_what_a_parallelized_schedule_refuses(ws, monkeypatch):
    with pytest.raises(LabkitError, match="no automatic trigger"):
        schedule_survey(ws, parallel_by="port", trigger=cron("0 * * * *", "UTC"))
    with pytest.raises(LabkitError, match="one of the schedule's parameters"):
        schedule_survey(ws, parallel_by="dock")
    schedule = schedule_survey(ws, parallel_by="port")
    with pytest.raises(LabkitError, match="needs a value"):
        schedule.run()
    monkeypatch.setattr(scheduler, "MAX_SETUPS", 1)
    schedule.run(port="Busan")
    with pytest.raises(LabkitError, match="Delete one first"):
        schedule.run(port="Santos")
    assert list(schedule.setups()) == ["Busan"]


@pytest.mark.parametrize(("key", "words"), [("  ", "needs a value"), ("港" * 80, "too long")])
def test_a_key_that_cannot_name_a_setup_starts_nothing(ws, key, words):
    schedule = schedule_survey(ws, parallel_by="port")
    with pytest.raises(LabkitError, match=words):
        schedule.run(port=key)
    assert (schedule.setups(), schedule.runs()) == ({}, [])


def test_two_schedules_cannot_overwrite_or_delete_each_others_setups(ws):
    first = schedule_survey(ws, parallel_by="port")
    second = ws.create_schedule("other", "survey", parameters={"port": "", "least": 2}, parallel_by="port")
    first.run(port="Busan")
    second.run(port="Santos")
    with pytest.raises(LabkitError, match="'survey' already builds survey_setups/Busan"):
        second.run(port="Busan")
    finish(ws)
    second.delete_setup("Busan")
    assert docks(first.union()) == ["A", "B"]


def at_least(**settings):
    @incremental(**settings)
    @transform.using(output=Output("out"), source=Input("in"), least=IntegerParam(0))
    def keep(output, source, least):
        output.write_table(source.polars().filter(pl.col("id") >= least.value))

    return keep


def test_a_changed_parameter_rebuilds_an_incremental_output_whole(ws):
    ws.write("in", rows(1, 7))
    ws.publish(at_least())
    ws.build("out")
    [job] = ws.build("out", parameters={"least": 6}).jobs
    assert (job.snapshot_reason, ids(ws, "out")) == ("the parameter least changed from 0 to 6", [7])
    ws.write("in", rows(2, 8), "APPEND")
    [job] = ws.build("out", parameters={"least": 6}).jobs
    assert (job.incremental, ids(ws, "out")) == (True, [7, 8])


def test_a_changed_parameter_fails_a_transform_that_must_run_incrementally(ws):
    ws.write("in", rows(1, 7))
    ws.publish(at_least(require_incremental=True))
    ws.build("out")
    with pytest.raises(LabkitError, match="least changed from 0 to 6"):
        ws.build("out", parameters={"least": 6})
    assert ids(ws, "out") == [1, 7]


def test_a_build_refuses_a_parameter_that_none_of_its_transforms_has(ws):
    ws.publish(transform_polars(Output("total"), rows=Input("survey"))(lambda rows: rows))
    ws.build("total", parameters={"port": "Busan"})
    with pytest.raises(LabkitError, match=r"parameter 'typo'\. They have: port, least"):
        ws.build("total", parameters={"typo": 5})
