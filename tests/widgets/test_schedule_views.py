"""What the schedule widgets draw. tests/browser/test_views.py clicks them."""

import re

import pytest

from labkit import Workspace, widgets
from labkit.transforms import Input, Output, transform_polars
from labkit.triggers import cron, updated
from tests.widgets.clicking import code, control, press, text
from tests.workspace.schedules.scheduling import MIDNIGHT, land, publish_copy, until


@pytest.fixture
def ws(tmp_path):
    with Workspace(tmp_path, MIDNIGHT, scratch="test") as workspace:
        yield workspace


def page(view):
    return text(view.widget)


def freshness(ws, dataset=None):
    return dict(re.findall(r'data-dataset="(.*?)" data-freshness="(.*?)"', page(widgets.lineage(ws, dataset))))


def test_an_empty_workspace_gets_neutral_lines(ws):
    assert repr(widgets.lineage(ws)) == "No transform is published yet, so there is no lineage."
    assert repr(widgets.schedule_timeline(ws, "s")) == "There is no schedule 's' yet, so there are no runs to draw."
    assert "0 found" in page(widgets.schedule_browser(ws))


def test_the_lineage_follows_a_pipeline_through_each_state(ws):
    publish_copy(ws, "clean", "feed")
    publish_copy(ws, "report", "clean")
    assert freshness(ws) == {"feed": "no data", "clean": "stale", "report": "stale"}
    land(ws)
    ws.build("report")
    assert freshness(ws) == {"feed": "source", "clean": "up to date", "report": "up to date"}
    land(ws, value=-1)
    assert freshness(ws) == {"feed": "source", "clean": "stale", "report": "stale upstream"}
    ws.build("clean", wait=False)
    ws.scheduler.tick()
    assert freshness(ws)["clean"] == "building"
    until(ws, "01:00")
    assert "clean <- feed: build failed (ValueError: a negative value)" in repr(widgets.lineage(ws))


def test_the_lineage_of_one_dataset_leaves_out_its_siblings(ws):
    for output, source in [("clean", "feed"), ("sibling", "feed"), ("report", "clean")]:
        publish_copy(ws, output, source)
    ws.publish(transform_polars(Output("both"), far=Input("feed"), near=Input("report"))(lambda far, near: far))
    assert list(freshness(ws, "clean")) == ["feed", "clean", "report", "both"]


def test_a_cycle_can_be_drawn(ws):
    publish_copy(ws, "hen", "egg")
    publish_copy(ws, "egg", "hen")
    ws.create_schedule("s", "hen", upstream=True)
    assert freshness(ws) == {"egg": "stale", "hen": "stale"}


def test_the_timeline_shows_a_pending_run_behind_a_running_build(ws):
    land(ws)
    publish_copy(ws, "clean", "feed", minutes=90)
    schedule = ws.create_schedule("s", "clean", cron("0 * * * *"))
    until(ws, "02:10")
    view = widgets.schedule_timeline(ws, schedule)
    assert repr(view).endswith("2 runs: 1 Pending, 1 Succeeded")
    assert re.findall(r'data-(?:run|build)="(\w+)"', page(view)) == ["Succeeded", "RUNNING", "Pending"]


def test_names_stay_text(ws):
    name = '<img src="x">'
    land(ws, name)
    publish_copy(ws, f"{name}2", name)
    ws.create_schedule(name, f"{name}2", updated(name)).run()
    for view in (widgets.lineage(ws), widgets.schedule_timeline(ws, name), widgets.schedule_browser(ws)):
        assert "&lt;img" in page(view)
        assert "<img" not in page(view)


def test_refresh_shows_the_workspace_as_it_is_now(ws):
    lineage = widgets.lineage(ws).widget
    publish_copy(ws, "clean", "feed")
    land(ws)
    press(lineage, "Refresh")
    assert 'data-dataset="clean" data-freshness="stale"' in text(lineage)
    ws.build("clean")
    press(lineage, "Refresh")
    assert 'data-dataset="clean" data-freshness="up to date"' in text(lineage)


def test_the_timeline_gives_each_runs_reason_and_lists_an_old_failure(ws):
    land(ws, value=-1)
    publish_copy(ws, "clean", "feed")
    ws.create_schedule("s", "clean", cron("30 * * * *"))
    until(ws, "01:00")
    land(ws)
    until(ws, "09:00")
    shown = page(widgets.schedule_timeline(ws, "s"))
    assert shown.count("Ignored. Its trigger fired. Nothing was stale.</title>") == 7
    assert "a negative value" in shown.partition("<table")[2]


def test_the_browser_shows_either_and_takes_a_query_with_its_quotes(ws):
    land(ws)
    publish_copy(ws, "clean", "feed")
    ws.create_schedule("s", "clean").pause()
    browser = widgets.schedule_browser(ws).widget
    state = control(browser, "State")
    assert state.label == "either"
    control(browser, "Query").value = "'paused=false&name=s'"
    assert (state.label, eval(code(browser))) == ("not paused", [])
    state.label = "either"
    assert (state.label, len(eval(code(browser)))) == ("either", 1)
