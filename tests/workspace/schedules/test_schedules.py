"""Triggers firing, and schedules running, on the simulated clock."""

import re
import runpy
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest

from labkit import Workspace
from labkit.course.judging import local_client
from labkit.errors import Conflict, Denied, NotFound, Refused
from labkit.transforms import Input, Output, StringParam, incremental, transform, transform_polars
from labkit.triggers import cron, job_succeeded, manual, new_logic, schedule_failed, schedule_succeeded, updated
from tests.workspace.schedules.scheduling import MIDNIGHT, history, land, publish_copy, until

NINE = cron("0 9 * * *")


@pytest.fixture
def ws(tmp_path):
    """feed -> clean -> report, and a second feed."""
    with Workspace(tmp_path, MIDNIGHT, scratch="test") as workspace:
        land(workspace)
        land(workspace, "other")
        publish_copy(workspace, "clean", "feed")
        publish_copy(workspace, "report", "clean")
        yield workspace


def arrive(ws, *times, dataset="feed", value=1):
    for time in times:
        until(ws, time)
        land(ws, dataset, value)


def built(ws, run):
    return [job.outputs[0] for job in ws.builds.get(run.build).jobs]


def test_a_time_fires_at_its_instant(ws):
    schedule = ws.create_schedule("s", "clean", cron("0 9,17 * * *"))
    until(ws, "08:59")
    assert history(schedule) == []
    until(ws, "23:00")
    assert history(schedule) == ["09:00 Succeeded", "17:00 Ignored"]


def test_a_repeated_time_runs_twice_and_a_skipped_one_never(ws):
    schedule = ws.create_schedule("s", "clean", cron("30 2 26,31 3,10 *", "Europe/Amsterdam"))
    ws.clock.advance(timedelta(days=365))
    times = [f"{run.time:%m-%d %H:%M}" for run in reversed(schedule.runs())]
    assert times == ["10-26 00:30", "10-31 00:30", "10-31 01:30", "03-31 00:30"]


def test_updated_fires_on_a_commit_but_not_an_abort_or_an_earlier_commit(ws):
    schedule = ws.create_schedule("s", "clean", updated("feed"))
    with ws.transaction("feed", "APPEND") as transaction:
        transaction.write("part.parquet", pl.DataFrame({"value": [2]}))
        until(ws, "01:00")
        transaction.abort()
    arrive(ws, "02:00", dataset="other")
    arrive(ws, "03:00")
    until(ws, "09:00")
    assert history(schedule) == ["03:00 Succeeded"]


def test_job_succeeded_fires_without_a_commit_but_not_on_a_failure(ws):
    @transform.using(output=Output("quiet"), rows=Input("feed"))
    def commit_nothing(ctx, output, rows):
        ctx.abort_job()

    ws.publish(commit_nothing)
    watches = {"job": job_succeeded("quiet"), "commit": updated("quiet"), "failing": job_succeeded("clean")}
    schedules = {name: ws.create_schedule(name, "report", trigger) for name, trigger in watches.items()}
    land(ws, value=-1)
    ws.build(["quiet", "clean"], wait=False)
    until(ws, "01:00")
    assert {name: len(one.runs()) for name, one in schedules.items()} == {"job": 1, "commit": 0, "failing": 0}


def test_new_logic_fires_only_for_changed_code(ws):
    schedule = ws.create_schedule("s", "clean", new_logic("clean"))
    publish_copy(ws, "clean", "feed")
    until(ws, "01:00")
    ws.publish(transform_polars(Output("clean"), rows=Input("feed"))(lambda rows: rows.head(1)))
    until(ws, "02:00")
    assert history(schedule) == ["01:00 Succeeded"]


def test_a_schedule_can_watch_the_outcome_of_anothers_build(ws):
    ws.create_schedule("first", "clean", cron("0 1-3 * * *"))
    on_success = ws.create_schedule("next", "report", schedule_succeeded("first"))
    on_failure = ws.create_schedule("rescue", "report", schedule_failed("first"))
    arrive(ws, "02:30", value=-1)
    until(ws, "04:00")
    assert history(ws.schedule("first")) == ["01:00 Succeeded", "02:00 Ignored", "03:00 Succeeded"]
    assert (history(on_success), history(on_failure)) == (["01:01 Succeeded"], ["03:01 Ignored"])


def test_schedules_that_watch_each_other_fail_do_not_hang(ws):
    first = ws.create_schedule("first", "feed")
    second = ws.create_schedule("second", "feed", schedule_failed("first"))
    first.edit(trigger=schedule_failed("second"))
    first.run()
    assert history(second) == ["00:00 Failed"]


@pytest.mark.parametrize(
    ("trigger", "times"),
    [
        pytest.param(manual(), [], id="manual never fires"),
        pytest.param(manual() & updated("feed"), ["08:00", "10:00"], id="manual is ignored in AND"),
        pytest.param(manual() | NINE, ["09:00", "09:00"], id="manual is ignored in OR"),
        pytest.param(manual() & manual(), [], id="nothing but manual"),
        pytest.param(NINE & updated("feed"), ["09:00", "09:00"], id="a time, if the event came since the last run"),
        pytest.param(cron("0 * * * *") & updated("other"), ["12:00"], id="an event is used up"),
        pytest.param(updated("feed") & updated("other"), ["11:30"], id="both events"),
        pytest.param(cron("0 */2 3 * *") & cron("0 */9 * * *"), ["18:00"], id="two times coincide"),
        pytest.param(NINE & cron("0 10 * * *"), [], id="a time is never remembered"),
        pytest.param(NINE | updated("other"), ["09:00", "11:30", "09:00"], id="either"),
        pytest.param((NINE & updated("feed")) | updated("other"), ["09:00", "11:30"], id="a run clears every event"),
    ],
)
def test_compound_triggers(ws, trigger, times):
    schedule = ws.create_schedule("s", "clean", trigger)
    arrive(ws, "08:00", "10:00")
    arrive(ws, "11:30", dataset="other")
    until(ws, "12:00", day=1)
    assert [line[:5] for line in history(schedule)] == times


def test_data_that_just_misses_its_time_waits_a_day(ws):
    schedule = ws.create_schedule("s", "clean", NINE & updated("feed"))
    arrive(ws, "09:10")
    until(ws, "12:00", day=3)
    assert [run.time - ws.transactions("feed")[0].closed for run in schedule.runs()] == [timedelta(minutes=1430)]


def test_an_event_does_not_expire_and_a_manual_run_does_not_use_it_up(ws):
    schedule = ws.create_schedule("s", "clean", updated("feed") & updated("other"))
    land(ws)
    schedule.run()
    until(ws, "00:00", day=400)
    land(ws, "other")
    until(ws, "01:00", day=400)
    assert [run.cause for run in schedule.runs()] == ["trigger", "manual"]


def test_a_commit_at_the_instant_of_a_cron_is_not_left_waiting(ws):
    schedule = ws.create_schedule("s", "report", NINE | updated("clean"))
    until(ws, "08:59")
    ws.build("clean", wait=False)
    until(ws, "17:00")
    assert history(schedule) == ["09:00 Succeeded"]


@pytest.mark.parametrize(
    ("options", "jobs"),
    [
        pytest.param({"targets": "summary"}, ["summary"], id="single"),
        pytest.param({"targets": "summary", "upstream": True}, ["clean", "report", "summary"], id="upstream"),
        pytest.param({"targets": "summary", "upstream": True, "ignored": "report"}, ["summary"], id="stops at ignored"),
        pytest.param({"targets": "summary", "inputs": "clean"}, ["report", "summary"], id="connecting"),
        pytest.param({"targets": ["report", "aside"], "inputs": "clean"}, ["report"], id="a target with no path"),
        pytest.param({"targets": "report", "inputs": ["feed", "clean"]}, ["clean", "report"], id="an input between"),
    ],
)
def test_what_each_type_of_build_covers(ws, options, jobs):
    publish_copy(ws, "summary", "report")
    publish_copy(ws, "aside", "other")
    schedule = ws.create_schedule("s", force=True, **options)
    assert schedule.builds() == built(ws, schedule.run()) == jobs


def test_the_graph_is_resolved_again_at_each_run(ws):
    schedule = ws.create_schedule("s", "report", upstream=True)
    publish_copy(ws, "between", "other")
    publish_copy(ws, "report", "between")
    assert built(ws, schedule.run()) == ["between", "report"]


def test_only_stale_jobs_run_unless_it_is_forced(ws):
    ws.build("clean")
    schedule = ws.create_schedule("s", "report", upstream=True)
    assert built(ws, schedule.run()) == ["report"]
    until(ws, "01:00")
    assert (schedule.run().result, schedule.run().build) == ("Ignored", None)
    schedule.edit(force=True)
    assert built(ws, schedule.run()) == ["clean", "report"]


def test_a_run_succeeds_although_its_build_fails(ws):
    land(ws, value=-1)
    schedule = ws.create_schedule("s", "clean", NINE)
    until(ws, "10:00")
    assert [(run.result, ws.builds.get(run.build).status) for run in schedule.runs()] == [("Succeeded", "FAILED")]


@pytest.mark.parametrize(
    ("target", "source", "error"),
    [
        ("feed", "feed", "JobSpecNotFound"),
        ("report", "report", "CyclicDependency"),
        ("report", "gone", "TargetResolutionFailure"),
    ],
)
def test_a_run_fails_when_no_build_can_start(ws, target, source, error):
    schedule = ws.create_schedule("s", target, upstream=True)
    publish_copy(ws, "clean", source)
    run = schedule.run()
    assert (run.result, run.error_name, run.build) == ("Failed", error, None)


def test_triggers_during_a_run_wait_as_one(ws):
    publish_copy(ws, "clean", "feed", minutes=30)
    schedule = ws.create_schedule("s", "clean", updated("feed"))
    arrive(ws, "01:00", "01:10", "01:20")
    until(ws, "01:29")
    assert (history(schedule), len(schedule.pending())) == (["01:00 Succeeded"], 1)
    until(ws, "01:31")
    assert ws.read("clean").height == 2
    until(ws, "09:00")
    assert (history(schedule), ws.read("clean").height) == (["01:00 Succeeded", "01:30 Succeeded"], 4)


def test_a_pause_forgets_what_was_seen_and_ignores_what_comes(ws):
    both = ws.create_schedule("both", "clean", updated("feed") & updated("other"))
    timed = ws.create_schedule("timed", "clean", NINE | updated("other"))
    arrive(ws, "01:00")
    for schedule in (both, timed):
        schedule.pause()
    arrive(ws, "02:00", dataset="other")
    until(ws, "10:00")
    for schedule in (both, timed):
        schedule.resume()
    arrive(ws, "11:00", dataset="other")
    arrive(ws, "12:00")
    until(ws, "13:00")
    assert (history(both), history(timed)) == (["12:00 Succeeded"], ["11:00 Succeeded"])


@pytest.mark.parametrize(("by_hand", "runs"), [(False, 1), (True, 2)])
def test_a_pause_drops_a_pending_run_unless_someone_asked_for_it(ws, by_hand, runs):
    publish_copy(ws, "clean", "feed", minutes=30)
    schedule = ws.create_schedule("s", "clean", updated("feed"))
    arrive(ws, "01:00", "01:10")
    until(ws, "01:15")
    if by_hand:
        schedule.run()
    schedule.pause()
    until(ws, "09:00")
    assert len(schedule.runs()) == runs


def test_resuming_what_is_not_paused_forgets_nothing(ws):
    schedule = ws.create_schedule("s", "clean", NINE & updated("feed"))
    land(ws)
    schedule.resume()
    until(ws, "10:00")
    assert history(schedule) == ["09:00 Succeeded"]


def test_failing_builds_never_pause_a_schedule(ws):
    land(ws, value=-1)
    schedule = ws.create_schedule("s", "clean", cron("0 * * * *"))
    arrive(ws, "12:30")
    until(ws, "13:30")
    assert (schedule.paused, ws.staleness("clean")) == (False, None)


@pytest.mark.parametrize(("projects", "result"), [(None, "Failed"), ("Supply Chain", "Succeeded")])
@pytest.mark.parametrize("error", ["PermissionDenied", "ScheduleOwnerNotFound"])
def test_only_a_user_scoped_schedule_depends_on_its_last_editor(ws, projects, result, error):
    ws.users.add("planner", projects=["Supply Chain"])
    schedule = ws.create_schedule("s", "clean", NINE, projects=projects)
    ws.as_user("planner").schedule("s").edit(description="Mornings.")
    ws.users.revoke("planner", "Supply Chain") if error == "PermissionDenied" else ws.users.deactivate("planner")
    until(ws, "10:00")
    assert [(run.result, run.error_name) for run in schedule.runs()] == [(result, None if projects else error)]


def test_a_project_scoped_schedule_builds_nowhere_else(ws):
    publish_copy(ws, "/Lab/Finance/costs", "clean")
    schedule = ws.create_schedule("s", "/Lab/Finance/costs", upstream=True, projects="Finance")
    assert (schedule.run().error_name, ws.jobs("clean")) == ("PermissionDenied", [])
    schedule.edit(projects=["/Lab/Finance", "Supply Chain"])
    assert built(ws, schedule.run()) == ["clean", "/Lab/Finance/costs"]


@pytest.mark.parametrize("verb", ["edit", "pause", "resume", "run", "delete"])
@pytest.mark.parametrize("granted", ["Supply Chain", "Finance"])
def test_operating_a_schedule_needs_its_targets_and_its_projects(ws, verb, granted):
    land(ws, "/Lab/Finance/costs")
    ws.create_schedule("s", "clean", projects="Finance")
    ws.users.add("planner", projects=[granted])
    with pytest.raises(Denied, match="planner has no access"):
        getattr(ws.as_user("planner").schedule("s"), verb)()


def test_each_change_is_a_version_and_a_run_names_its_own(ws):
    schedule = ws.create_schedule("s", "clean", NINE)
    assert ws.create_schedule("s", "clean", NINE).rid == schedule.rid
    first = schedule.run()
    schedule.edit(name="t", targets="report", trigger=None, retries=2, backoff=timedelta(minutes=1))
    newest, oldest = schedule.versions()
    assert (first.version, oldest.definition.trigger) == (oldest.rid, NINE)
    request = newest.definition.request
    assert (schedule.name, schedule.trigger, request.targets, request.backoff_seconds) == (
        "t",
        manual(),
        ["report"],
        60,
    )


@pytest.mark.parametrize(("changes", "runs"), [({"description": "New."}, 1), ({"trigger": updated("feed")}, 0)])
def test_only_a_new_trigger_forgets_earlier_events(ws, changes, runs):
    schedule = ws.create_schedule("s", "clean", NINE & updated("feed"))
    land(ws)
    schedule.edit(**changes)
    until(ws, "10:00")
    assert len(schedule.runs()) == runs


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"cadence": "daily"}, Refused, "no setting 'cadence'"),
        ({"name": "taken"}, Conflict, "Another schedule"),
        ({"name": ""}, Refused, "name has 1 to"),
        ({"targets": "claen"}, NotFound, "Did you mean 'clean'"),
        ({"targets": []}, Refused, "at least one dataset"),
        ({"trigger": "0 9 * * *"}, Refused, "not a trigger"),
        ({"trigger": schedule_failed("nobody")}, NotFound, "no schedule 'nobody'"),
        ({"projects": "Supply"}, NotFound, "The projects are: Supply Chain"),
        ({"projects": []}, Refused, "at least one project"),
        ({"retrigger": True, "force": True}, Refused, "cannot be combined"),
        ({"parameters": {"day": date(2027, 5, 3)}}, Refused, "'day' cannot be a date"),
        ({"parameters": {"typo": 5}}, Refused, "has a parameter 'typo'"),
        ({"parameters": ["day"]}, Refused, "dict of names"),
        ({"parameters": {1: 2}}, Refused, "dict of names"),
        ({"targets": None}, Refused, "targets is a name or a list"),
        ({"inputs": None}, Refused, "inputs is a name or a list"),
        ({"ignored": [3]}, Refused, "ignored is a name or a list"),
        ({"force": "no"}, Refused, "force is True or False"),
        ({"retries": "2"}, Refused, "retries is a whole number"),
        ({"backoff": 60}, Refused, "backoff is a timedelta"),
        ({"description": 5}, Refused, "description is text"),
        ({"parallel_by": ["a"]}, Refused, "parallel_by is text"),
    ],
)
def test_a_bad_edit_is_refused_and_changes_nothing(ws, changes, error, message):
    ws.create_schedule("taken", "report")
    schedule = ws.create_schedule("s", "clean")
    with pytest.raises(error, match=message):
        schedule.edit(**changes)
    assert len(schedule.versions()) == 1


def test_deleting_a_schedule_lets_its_build_finish(ws):
    schedule = ws.create_schedule("s", "clean", updated("feed"))
    arrive(ws, "01:00")
    schedule.run()
    schedule.delete()
    until(ws, "09:00")
    assert (ws.schedules(), [job.status for job in ws.jobs("clean")]) == ([], ["SUCCEEDED"])


def test_editing_the_parameters_to_none_clears_them(labelled):
    schedule = labelled.create_schedule("s", "out", NINE, parameters={"region": "north"})
    with pytest.raises(Refused, match="'region' cannot be a date"):
        schedule.run(region=date(2027, 5, 3))
    schedule.edit(parameters=None)
    until(labelled, "10:00")
    assert labelled.read("out")["region"].to_list() == ["all"]


def test_a_damaged_record_fails_only_the_run_or_job_that_meets_it(ws):
    publish_copy(ws, "aside", "other")
    ws.build("clean")
    queued = ws.build("clean", force=True, wait=False)
    ws.catalog.execute("UPDATE transactions SET progress = '{\"job\": 1}' WHERE progress NOT NULL")
    damaged, sound = (ws.create_schedule(name, name, NINE) for name in ("clean", "aside"))
    until(ws, "10:00")
    assert ws.builds.get(queued.rid).status == "FAILED"
    assert [(run.result, run.error_name) for run in damaged.runs()] == [("Failed", "Internal")]
    assert (history(sound), ws.read("aside").height) == (["09:00 Succeeded"], 1)


def test_the_references_program_can_be_run_again_and_then_served(tmp_path, monkeypatch):
    reference = (Path(__file__).parents[3] / "docs/reference.md").read_text(encoding="utf-8")
    program = re.search(r"## A workspace\s+```python\n(.*?)```", reference, re.DOTALL)[1]
    (tmp_path / "program.py").write_text(program.replace("2027", "2127"), encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    for times in (1, 2):
        with runpy.run_path("program.py")["ws"] as ws:
            assert history(ws.schedule("hourly")) == ["09:00 Succeeded"] * times
            assert sorted(ws.read("heavy")["id"]) == [2, 3]
    with Workspace("my-workspace") as ws:
        ws.scheduler.tick()
        assert ws.scheduler.next_due() - ws.clock.now <= timedelta(hours=1)
        assert len(ws.schedule("hourly").runs()) == 2


def test_a_simulation_leaves_the_real_clocks_next_time_alone(tmp_path):
    with Workspace(tmp_path) as real, Workspace(tmp_path, real.clock.now) as simulated:
        land(real)
        schedule = real.create_schedule("s", "feed", cron("0 0 1 1 *"))
        due = real.scheduler.next_due()
        simulated.clock.advance(timedelta(days=366))
        assert (schedule.runs()[0].time, real.scheduler.next_due()) == (due, due)


def test_jobs_on_one_dataset_take_turns_even_if_one_in_the_line_is_canceled(ws):
    builds = [ws.build("clean", force=True, wait=False) for _ in range(4)]
    ws.scheduler.tick()
    ws.cancel(builds[1])
    until(ws, "01:00")
    assert [job.started and job.started.minute for job in reversed(ws.jobs("clean"))] == [0, None, 1, 2]
    assert [job.status for job in ws.jobs("clean")].count("SUCCEEDED") == 3


@pytest.mark.parametrize("scoped", [False, True])
@pytest.mark.parametrize(("folder", "project"), [("/Acme/Ports/data", "/Acme/Ports"), ("/examples", "/examples")])
def test_a_pipeline_named_by_foundrys_absolute_paths_is_scheduled(ws, folder, project, scoped):
    @incremental()
    @transform.using(output=Output(f"{folder}/clean"), rows=Input(f"{folder}/raw"))
    def keep(output, rows):
        output.write_table(rows.polars())

    land(ws, f"{folder}/raw")
    ws.publish(keep)
    ws.users.add("planner")
    settings = {"trigger": updated(f"{folder}/raw"), "projects": project if scoped else None}
    with pytest.raises(Denied, match=project):
        ws.as_user("planner").create_schedule("s", f"{folder}/clean", **settings)
    ws.users.grant("planner", project)
    rid = ws.as_user("planner").create_schedule("s", f"{folder}/clean", **settings).rid
    arrive(ws, "01:00", "02:00", dataset=f"{folder}/raw")
    until(ws, "03:00")
    assert [job.rows_written[f"{folder}/clean"] for job in ws.jobs(f"{folder}/clean")] == [1, 2]
    assert (len(ws.find_schedules(dataset=f"{folder}/clean")), len(ws.find_schedules(project=project))) == (1, scoped)
    scope = local_client(ws).get(f"/v2/orchestration/schedules/{rid}", preview="true")["scopeMode"]
    assert scope.get("projectRids") == ([ws.resources.find(project).rid] if scoped else None)


def test_a_bare_transform_is_refused_as_spark(ws):
    with pytest.raises(Refused, match="no Spark here"):
        ws.publish(transform(output=Output("out"))(lambda output: None))


def publish_limited(ws):
    @incremental(v2_semantics=True, strict_append=True)
    @transform.using(output=Output("batched"), rows=Input("feed", transaction_limit=2))
    def in_batches(output, rows):
        output.write_table(rows.polars())

    ws.publish(in_batches, takes=timedelta(minutes=10))


@pytest.mark.parametrize(
    ("retrigger", "times", "rows"), [(False, ["09:00"], 2), (True, ["09:00", "09:10", "09:20"], 5)]
)
def test_retrigger_drains_a_backlog(ws, retrigger, times, rows):
    publish_limited(ws)
    schedule = ws.create_schedule("s", "batched", NINE, retrigger)
    arrive(ws, "01:00", "02:00", "03:00", "04:00")
    until(ws, "12:00")
    assert ([line[:5] for line in history(schedule)], ws.read("batched").height) == (times, rows)
    assert schedule.warning is None


def test_retrigger_drains_a_backlog_upstream_once_that_dataset_is_a_target(ws):
    publish_limited(ws)
    publish_copy(ws, "trusted", "batched")
    schedule = ws.create_schedule("s", "trusted", NINE, retrigger=True, upstream=True)
    arrive(ws, *(f"0{hour}:00" for hour in range(1, 7)))
    until(ws, "12:00")
    assert ws.read("trusted").height == 2
    assert "batched has one, so add it to the targets" in schedule.warning
    schedule.edit(targets=["batched", "trusted"])
    until(ws, "12:00", day=1)
    assert (ws.read("trusted").height, schedule.warning) == (7, None)


def test_steady_arrivals_keep_retrigger_going(ws):
    publish_limited(ws)
    schedule = ws.create_schedule("s", "batched", NINE, retrigger=True)
    arrive(ws, "09:05", "09:15", "09:25")
    until(ws, "12:00")
    assert [run.cause for run in schedule.runs()] == ["re-trigger"] * 3 + ["trigger"]


def test_retrigger_without_a_limit_warns_and_does_nothing(ws):
    publish_copy(ws, "clean", "feed", minutes=10)
    schedule = ws.create_schedule("s", "clean", NINE, retrigger=True)
    arrive(ws, "09:05")
    until(ws, "12:00")
    assert history(schedule) == ["09:00 Succeeded"]
    assert "no effect" in repr(schedule)


@pytest.fixture
def labelled(ws):
    @transform.using(output=Output("out"), rows=Input("feed"), region=StringParam("all"), note=StringParam("default"))
    def label(output, rows, region, note):
        output.write_table(rows.polars().select(region=pl.lit(region.value), note=pl.lit(note.value)))

    ws.publish(label)
    return ws


def test_a_triggered_run_takes_the_schedules_parameters_and_else_the_defaults(labelled):
    labelled.create_schedule("s", "out", NINE, parameters={"region": "EMEA"})
    until(labelled, "10:00")
    assert labelled.read("out").rows() == [("EMEA", "default")]


def test_a_parallelized_schedule_builds_setups_side_by_side_and_has_no_trigger(labelled):
    schedule = labelled.create_schedule("s", "out", parameters={"region": None}, parallel_by="region")
    assert [schedule.run(region=region).result for region in ("APAC", "EMEA")] == ["Succeeded"] * 2
    until(labelled, "00:01")
    assert schedule.union().collect()["region"].to_list() == ["APAC", "EMEA"]
    with pytest.raises(Refused, match="no automatic trigger"):
        schedule.edit(trigger=NINE)


@pytest.mark.parametrize(("by", "message"), [(timedelta(hours=-1), "only moves forward"), (2, "such as timedelta")])
def test_the_clock_refuses_a_bad_move(ws, by, message):
    with pytest.raises(Refused, match=message):
        ws.clock.advance(by)
