import pytest

from labkit import Workspace
from labkit.course.judging import local_client
from labkit.errors import Refused
from tests.workspace.schedules.scheduling import MIDNIGHT, land, publish_copy, until

COSTS = "/Lab/Finance/costs & fees"


@pytest.fixture(scope="module")
def ws(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("search"), MIDNIGHT, scratch="test") as ws:
        land(ws)
        publish_copy(ws, "clean", "feed")
        publish_copy(ws, COSTS, "clean")
        ws.users.add("planner", projects=["Finance", "Supply Chain"])
        planner = ws.as_user("planner")
        happenings = [
            lambda: planner.create_schedule("Daily costs", COSTS, projects="Finance"),
            lambda: ws.create_schedule("all", COSTS, upstream=True, projects=["Finance", "Supply Chain"]),
            lambda: planner.create_schedule("why? 50%", COSTS).pause(),
            lambda: ws.create_schedule("clean daily", "clean"),
            lambda: planner.schedule("clean daily").edit(retries=1),
            lambda: ws.schedule("Daily costs").edit(retries=1),
            lambda: ws.schedule("clean daily").run(),
            lambda: ws.schedule("why? 50%").run(),
        ]
        for hour, happen in enumerate(happenings):
            until(ws, f"{hour}:00")
            happen()
        yield ws


def names(found):
    return [schedule.name for schedule in found]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, ["all", "clean daily", "Daily costs", "why? 50%"]),
        ({"dataset": "clean"}, ["all", "clean daily"]),
        ({"dataset": "/Lab/Supply Chain/clean", "branch": "master"}, ["all", "clean daily"]),
        ({"dataset": "clean", "branch": "develop"}, []),
        ({"dataset": "feed"}, []),
        ({"dataset": COSTS}, ["all", "Daily costs", "why? 50%"]),
        ({"editor": "planner"}, ["clean daily", "why? 50%"]),
        ({"editor": ["planner", "learner"], "name": "DAILY"}, ["clean daily", "Daily costs"]),
        ({"project": "Finance"}, ["all", "Daily costs"]),
        ({"project": "Supply Chain"}, ["all"]),
        ({"name": "? 50%"}, ["why? 50%"]),
        ({"paused": True}, ["why? 50%"]),
        ({"paused": False, "editor": "planner"}, ["clean daily"]),
        ({"sort": "created"}, ["clean daily", "why? 50%", "all", "Daily costs"]),
        ({"sort": "last_update"}, ["Daily costs", "clean daily", "why? 50%", "all"]),
        ({"sort": "last_run"}, ["why? 50%", "clean daily", "all", "Daily costs"]),
    ],
    ids=str,
)
def test_filters_their_query_and_the_api_find_the_same(ws, filters, expected):
    found = ws.find_schedules(**filters)
    assert names(found) == expected
    for pasted in (found.query, f"?{found.query}", f" https://example.org/schedules?{found.query}\n"):
        assert names(ws.find_schedules(pasted)) == expected
    assert [one["name"] for one in local_client(ws).pages("/lab/schedules", **filters, pageSize=3)] == expected


def test_filters_replace_those_of_the_query(ws):
    found = ws.find_schedules("editor=learner&paused=True&name=", editor="planner", paused=None)
    assert (found.query, names(found)) == ("editor=planner", ["clean daily", "why? 50%"])


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("owner=planner", "no filter 'owner'"),
        ("daily", "as in name=daily"),
        ("paused=maybe", "one of true, false"),
        ("sort=size", "one of name, created"),
        ("name=a&name=b", "takes one name"),
        ("dataset=claen", "Did you mean 'clean'"),
        ("editor=plannr", "The users are: learner, planner"),
        ("project=finance", "The projects are: Finance, Supply Chain"),
        pytest.param("name=" + "a" * 20_000, "at most 20,000", id="too long"),
        (None, "A query is text"),
    ],
)
def test_a_bad_search_says_what_to_write(ws, query, message):
    with pytest.raises(Refused, match=message):
        ws.find_schedules(query)
