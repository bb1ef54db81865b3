import pytest

from labkit import Workspace
from labkit.client.client import Missing
from labkit.course.judging import local_client
from tests.workspace.workloads.dock import DESTINATION, NOW, SOURCE, incremental, rows

ROUTE = "/lab/workloads/dock%20log"


@pytest.fixture
def client(tmp_path):
    with Workspace(tmp_path, NOW, scratch="test") as ws:
        ws.write(SOURCE, rows(1, 2))
        (workload := ws.workloads.save("dock log", incremental())).run()
        ws.write(SOURCE, rows(3), "APPEND")
        workload.run(fault="lost reply")
        ws.write(SOURCE, rows(4, 5, 6), "APPEND")
        workload.run(fault="rejected")
        yield local_client(ws)


def test_the_workload_shows_its_cursor(client):
    [workload] = client.pages("/lab/workloads")
    assert workload == client.get(ROUTE)
    assert (workload["cursor"], workload["source"], workload["config"]) == (2, SOURCE, incremental())


def test_runs_versions_and_commits_name_each_other(client):
    runs, versions, commits = (
        list(client.pages(f"{ROUTE}/{part}", pageSize=2)) for part in ("runs", "versions", "commits")
    )
    assert [(run["number"], run["status"]) for run in runs] == [(3, "Failed"), (2, "Uncertain"), (1, "Succeeded")]
    assert [run["sourceVersions"]["last"] for run in runs] == [version["number"] for version in versions]
    assert [(one["rid"], one["rows"]) for one in versions] == [
        (one["rid"], count) for one, count in zip(client.commits(SOURCE), (3, 1, 2), strict=True)
    ]
    assert [one["rid"] for one in commits] == [one["rid"] for one in client.commits(DESTINATION)]
    assert [(one["run"], one["cursor"]) for one in commits] == [(runs[1]["rid"], 2), (runs[2]["rid"], 1)]
    assert [run["commitRids"] for run in runs] == [[], [], [commits[1]["rid"]]]


def test_an_unknown_workload_is_not_found_and_none_can_be_written(client):
    with pytest.raises(Missing, match="The workloads are: dock log"):
        client.get("/lab/workloads/other/runs")
    assert client.http.put(f"/api{ROUTE}", json={"cursor": 3}).status_code == 405


@pytest.mark.parametrize(
    ("overwritten", "has_run", "error_name"), [(SOURCE, True, "UnreadableChange"), (DESTINATION, False, "ForeignRows")]
)
def test_a_failed_run_gives_its_reason_as_a_value(tmp_path, overwritten, has_run, error_name):
    with Workspace(tmp_path, NOW, scratch="test") as ws:
        ws.write(SOURCE, rows(1, 2))
        workload = ws.workloads.save("dock log", incremental())
        if has_run:
            assert workload.run().error_name is None
        ws.write(overwritten, rows(3))
        workload.run()
        newest = next(local_client(ws).pages(f"{ROUTE}/runs"))
    assert (newest["status"], newest["errorName"]) == ("Failed", error_name)


def test_replacing_a_workloads_schedule_keeps_its_rule_for_overlaps(tmp_path):
    with Workspace(tmp_path, NOW, scratch="test") as ws:
        ws.write(SOURCE, rows(1, 2))
        workload = ws.workloads.save("dock log", incremental(overlap="skip"))
        http = local_client(ws).http
        route = f"/api/v2/orchestration/schedules/{workload.rid}?preview=true"
        http.put(route, json=http.get(route).json() | {"description": "Edited."}).raise_for_status()
        assert [workload.start().status for _ in range(2)] == ["Running", "Skipped"]
