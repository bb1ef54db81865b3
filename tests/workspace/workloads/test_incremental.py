"""The cursor: what moves it, what cannot, and migrations."""

import pickletools
from datetime import timedelta

import polars as pl
import pytest

from labkit import BuildFailed
from labkit.errors import Refused
from labkit.triggers import updated
from tests.workspace.workloads.dock import DESTINATION, SOURCE, batch, ids, incremental, rows, source, task

FILTER = "FROM raw.dock WHERE id >= $least"


def config(sql=FILTER, **more):
    return incremental(sql, **{"parameters": {"least": 2}} | more)


@pytest.fixture
def workload(ws):
    """It has published 2, and 3 has landed since."""
    (workload := ws.workloads.save("w", config())).run()
    ws.write(SOURCE, rows(0, 3), "APPEND")
    return workload


def test_a_run_reads_only_what_is_new_and_commits_the_cursor_with_it(ws, workload):
    run = workload.run({"least": 2})
    assert (run.status, run.versions, run.rows_read, run.rows_written) == ("Succeeded", (2, 2), 2, 1)
    commit = workload.commits()[0]
    assert ([commit.rid], commit.type, commit.run, commit.cursor) == (run.commits, "APPEND", run.rid, 2)
    assert ws.transactions(DESTINATION)[0].progress["inputs"] == {SOURCE: workload.versions()[0].rid}
    assert (workload.run().status, workload.cursor, ids(ws)) == ("Up to date", 2, [2, 3])


def test_other_tables_are_read_whole_and_may_be_replaced(ws):
    workload = ws.workloads.save("w", incremental("FROM dock JOIN codes USING (id)", tables=["ref/codes"]))
    workload.run()
    ws.write("ref/codes", rows(1, 2, 9))
    assert workload.run().rows_written == 0
    ws.write(SOURCE, rows(3, 9), "APPEND")
    workload.run()
    assert ids(ws) == [1, 2, 9]


def delete_a_file(ws, **options):
    with ws.transaction(SOURCE, "DELETE", **options) as transaction:
        transaction.delete(ws.files(SOURCE)[0])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda ws: ws.write(SOURCE, rows(8)), "replaced by a SNAPSHOT"),
        (lambda ws: ws.write(SOURCE, rows(8), "UPDATE", file=ws.files(SOURCE)[0]), "had a file overwritten"),
        (delete_a_file, "had files deleted"),
        (lambda ws: delete_a_file(ws, retention=True), "had files deleted"),
        (lambda ws: ws.write(DESTINATION, rows(), "APPEND"), "written by something else"),
    ],
)
def test_a_change_that_the_cursor_cannot_read_stops_runs_until_a_reset(ws, workload, change, reason):
    change(ws)
    run = workload.run()
    assert (run.status, ids(ws)) == ("Failed", [2])
    assert reason in run.note and 'migrate("reset")' in run.note
    workload.migrate("reset")
    assert (workload.cursor, workload.run().status) == (None, "Succeeded")
    assert ids(ws) == [one for one in ids(ws, SOURCE) if one >= 2]


def test_a_first_run_does_not_replace_rows_that_were_already_there(ws):
    ws.write(DESTINATION, rows(99))
    assert ws.workloads.save("w", config()).run().status == "Failed"
    assert ids(ws) == [99]


@pytest.mark.parametrize(
    ("fault", "status", "cursor"),
    [("rejected", "Failed", 1), ("lost request", "Uncertain", 1), ("lost reply", "Uncertain", 2)],
)
def test_only_a_publication_moves_the_cursor(ws, workload, fault, status, cursor):
    run = workload.run(fault=fault)
    assert (run.status, run.commits, run.rows_written, workload.cursor) == (status, [], None, cursor)
    workload.run()
    assert ids(ws) == [2, 3]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda workload: workload.run({"least": 0}), "cannot override least.*Run with the default, 2"),
        (lambda workload: workload.schedule.run(least=0), "no parameter 'least'"),
        (lambda workload: setattr(workload, "cursor", 2), "cannot be set by hand.*Run again"),
        (lambda workload: workload.backfill("2027-05-01", "2027-05-02"), "backfilled.*Run again to continue"),
        (lambda workload: workload.run(window=("2027-05-01", "2027-05-02")), "for a window.*Run again"),
        (lambda workload: workload.rerun(workload.runs()[0]), "one past run.*Run again to continue"),
        (lambda workload: workload.migrate("skip"), '"keep" or "reset"'),
        (lambda workload: workload.run(fault="fire"), "Use one of"),
    ],
)
def test_a_refusal_starts_nothing(ws, workload, attempt, message):
    with pytest.raises(Refused, match=message):
        attempt(workload)
    assert (len(workload.runs()), workload.cursor, ids(ws)) == (1, 1, [2])


@pytest.mark.parametrize(
    ("overlap", "statuses", "published"),
    [("wait", ["Succeeded"] * 2, [1, 2, 3, 4, 5]), ("skip", ["Skipped", "Skipped", "Succeeded"], [1, 2, 3])],
)
def test_triggers_during_a_run_wait_or_are_skipped(ws, overlap, statuses, published):
    workload = ws.workloads.save("w", incremental(overlap=overlap), trigger=updated(SOURCE), takes=timedelta(hours=1))
    for one in (3, 4, 5):
        ws.write(SOURCE, rows(one), "APPEND")
        ws.clock.advance(timedelta(minutes=5))
    ws.clock.advance(timedelta(days=1))
    assert ([run.status for run in workload.runs()], ids(ws)) == (statuses, published)


MIGRATIONS = {
    "SQL": config(FILTER + " - 2"),
    "parameters": config(parameters={"least": 0}),
    "source": config("FROM codes WHERE id >= $least", incremental_source=source("codes", namespace=["ref"])),
    "destination": config(tasks=[task(FILTER, destination="out/new")]),
    "publication rule": config(tasks=[task(FILTER, publish="merge", key=["id"])]),
}


@pytest.mark.parametrize("change", MIGRATIONS)
def test_a_change_refuses_every_kind_of_run_until_it_is_decided(ws, workload, change):
    ws.workloads.save("w", MIGRATIONS[change])
    assert change in workload.changes
    with pytest.raises(Refused, match=rf'{change}.* changed.*migrate\("keep"\).*migrate\("reset"\)'):
        workload.run()
    with pytest.raises(BuildFailed, match="migration to decide"):
        ws.build(workload.destinations)
    ws.workloads.save("w", config())  # going back needs no decision
    workload.run()
    assert ids(ws) == [2, 3]


@pytest.mark.parametrize(
    ("change", "choice", "published"),
    [
        ("SQL", "keep", [0, 2, 3]),
        ("parameters", "keep", [0, 2, 3]),
        ("parameters", "reset", [0, 1, 2, 3]),
        ("publication rule", "keep", [2, 3]),
        ("source", "reset", [2, 3, 4]),
        ("destination", "reset", [2, 3]),
    ],
)
def test_keep_changes_new_rows_and_reset_changes_all(ws, workload, change, choice, published):
    ws.workloads.save("w", MIGRATIONS[change]).migrate(choice)
    assert ids(ws) == [2]
    workload.run()
    assert (ids(ws, workload.destinations[0]), workload.migrations()[0].choice) == (published, choice)
    assert len(ws.specs.all()) == 1


@pytest.mark.parametrize("change", ["source", "destination"])
def test_a_cursor_cannot_be_kept_for_another_table(ws, workload, change):
    with pytest.raises(Refused, match=rf'old {change}.*migrate\("reset"\)'):
        ws.workloads.save("w", MIGRATIONS[change]).migrate("keep")


def test_becoming_a_batch_is_a_migration_too(ws, workload):
    assert "source" in ws.workloads.save("w", batch()).changes


def test_layout_overlap_and_trigger_are_no_migration(ws, workload):
    same = config("select *\n from raw.dock -- late ones\n where id>=$least;", overlap="skip")
    assert ws.workloads.save("w", same, trigger=updated(SOURCE)).changes == []
    assert workload.run().versions == (2, 2)


def test_the_rule_cannot_change_under_a_run(ws, workload):
    workload.start()
    for change in (lambda: ws.workloads.save("w", MIGRATIONS["SQL"]), lambda: workload.migrate("reset")):
        with pytest.raises(Refused, match=r"in progress\. Let it end"):
            change()
    assert workload.config == config()


def test_a_merge_keeps_one_row_a_key_and_does_not_guess(ws):
    def save(sql):
        return ws.workloads.save("w", incremental(tasks=[task(sql, publish="merge", key=["id"])]))

    ws.write(SOURCE, pl.DataFrame({"id": [1, 2, 2], "day": [1, 1, 1]}))
    save("FROM dock").run()
    ws.write(SOURCE, pl.DataFrame({"id": [2, 2], "day": [3, 2]}), "APPEND")
    assert "QUALIFY" in save("FROM dock").run().note
    (workload := save("FROM dock QUALIFY row_number() OVER (PARTITION BY id ORDER BY day DESC) = 1")).migrate("keep")
    workload.run()
    assert ws.read(DESTINATION).sort("id").rows() == [(1, 1), (2, 3)]


@pytest.mark.parametrize(
    "sql",
    [
        "FROM dock QUALIFY row_number() OVER (PARTITION BY id ORDER BY t DESC) = 1",
        "SELECT id, [t] AS times FROM dock QUALIFY row_number() OVER (PARTITION BY id ORDER BY t) = 2",
        "FROM dock QUALIFY count(*) OVER (PARTITION BY id) = 1",
        "WITH last AS (FROM dock QUALIFY t = max(t) OVER (PARTITION BY id)) FROM last WHERE t % 2 = 0",
        "FROM dock QUALIFY t = max(t) OVER ()",
    ],
)
def test_a_merge_that_chooses_among_rows_equals_one_batch_however_they_arrive(ws, sql):
    for number, arrival in enumerate([[(1, 4), (2, 2), (None, 6)], [(1, 3), (3, 8), (None, 1)], [(2, 9), (1, 0)]]):
        ws.write(SOURCE, pl.DataFrame(arrival, ["id", "t"], orient="row"), "APPEND")
        if not number:
            workload = ws.workloads.save("w", incremental(tasks=[task(sql, publish="merge", key=["id"])]))
            whole = ws.workloads.save("whole", {"tasks": [task(sql, tables=[SOURCE], destination="whole")]})
        assert (workload.run().status, whole.run().status) == ("Succeeded", "Succeeded")
        assert ws.read(DESTINATION).sort("id").equals(ws.read("whole").sort("id"))


def test_a_merge_that_chooses_among_rows_keeps_the_other_keys_rows_through_a_migration(ws):
    def save(label):
        sql = f"SELECT *, '{label}' AS label FROM dock QUALIFY t = max(t) OVER (PARTITION BY id)"
        return ws.workloads.save("w", incremental(tasks=[task(sql, publish="merge", key=["id"])]))

    ws.write(SOURCE, pl.DataFrame({"id": [1, 2], "t": [5, 5]}))
    save("old").run()
    ws.write(SOURCE, pl.DataFrame({"id": [2], "t": [4], "added": [0]}), "APPEND")
    (workload := save("new")).migrate("keep")
    workload.run()
    assert ws.read(DESTINATION).sort("id").select("id", "t", "label").rows() == [(1, 5, "old"), (2, 5, "new")]


def test_only_an_editor_migrates(ws, workload):
    ws.users.add("guest")
    with pytest.raises(Refused, match="guest has no access"):
        ws.as_user("guest").workloads.get("w").migrate("reset")


def test_deleting_leaves_the_rows(ws, workload):
    workload.delete()
    assert (ws.workloads.all(), ws.schedules(), ws.specs.all(), ids(ws)) == ([], [], [], [2])


def test_what_is_stored_holds_no_code(ws, workload):
    words = {word for _, word, _ in pickletools.genops(ws.specs.code(ws.specs.producer(DESTINATION)))}
    assert "run_task" in words
    assert not any("cloudpickle" in word for word in words if isinstance(word, str))
