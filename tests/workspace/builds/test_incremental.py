"""One test, or one case, for each documented rule of @incremental."""

import json

import polars as pl
import pytest

from labkit import BuildFailed, LabkitError
from labkit.transforms import Input, Output, incremental, transform, transform_pandas, transform_polars
from tests.workspace.pipelines import copier, ids, rows


def append(ws):
    ws.write("in", rows(3), "APPEND")


def add_by_update(ws):
    ws.write("in", rows(3), "UPDATE")


def snapshot(ws):
    ws.write("in", rows(3))


def overwrite(ws):
    ws.write("in", rows(3), "UPDATE", file="first.parquet")


def delete(ws, retention=False):
    with ws.transaction("in", "DELETE", retention=retention) as tx:
        tx.delete("first.parquet")


def expire(ws):
    delete(ws, retention=True)


def abort(ws):
    with ws.transaction("in", "SNAPSHOT") as tx:
        tx.abort()
    append(ws)


def write_output_by_hand(ws):
    ws.write("out", rows(99), "APPEND")


@pytest.fixture
def built(ws):
    ws.write("in", rows(1), file="first.parquet")
    ws.write("in", rows(2), "APPEND")
    ws.publish(copier())
    assert "not built" in ws.build("out").jobs[0].snapshot_reason
    return ws


@pytest.mark.parametrize(
    ("change", "settings", "reason", "output"),
    [
        (append, {}, None, [1, 2, 3]),
        (add_by_update, {}, None, [1, 2, 3]),
        (abort, {}, None, [1, 2, 3]),
        (snapshot, {}, "replaced by a SNAPSHOT", [3]),
        (overwrite, {}, "overwritten", [2, 3]),
        (delete, {}, "deleted", [2]),
        (delete, {"allow_retention": True}, "deleted", [2]),
        (expire, {}, "deleted", [2]),
        (expire, {"allow_retention": True}, None, [1, 2]),
        (append, {"semantic_version": 2}, "semantic_version changed from 1 to 2", [1, 2, 3]),
        (append, {"semantic_version": 0}, "semantic_version changed", [1, 2, 3]),
        (append, {"v2_semantics": True}, "v2_semantics", [1, 2, 3]),
        (snapshot, {"semantic_version": 2, "require_incremental": True}, "semantic_version", [3]),
        (snapshot, {"snapshot_inputs": ["source"]}, None, [1, 2, 3]),
        (overwrite, {"snapshot_inputs": ["source"]}, None, [1, 2, 2, 3]),
        (write_output_by_hand, {}, "something else", [1, 2]),
    ],
)
def test_incremental_or_snapshot(built, change, settings, reason, output):
    change(built)
    built.publish(copier(**settings))
    job = built.build("out").jobs[0]
    assert job.incremental if reason is None else reason in job.snapshot_reason
    assert ids(built, "out") == output


@pytest.mark.parametrize("change", [snapshot, overwrite, delete])
def test_require_incremental_fails_instead(built, change):
    built.publish(copier(require_incremental=True))
    change(built)
    with pytest.raises(BuildFailed, match="change its semantic_version"):
        built.build("out")
    assert ids(built, "out") == [1, 2]


def test_require_incremental_does_not_replace_rows_written_by_hand(built):
    write_output_by_hand(built)
    built.publish(copier(require_incremental=True))
    with pytest.raises(BuildFailed, match="something else has written"):
        built.build("out")
    assert ids(built, "out") == [1, 2, 99]
    built.publish(copier(require_incremental=True, semantic_version=2))
    built.build("out")
    assert ids(built, "out") == [1, 2]


@pytest.mark.parametrize("require_incremental", [False, True])
def test_the_first_job_after_a_deploy_replaces_the_deployed_rows(ws, require_incremental):
    ws.write("in", rows(1))
    ws.deploy(rows(1), "out")
    ws.publish(copier(require_incremental=require_incremental))
    ws.build("out")
    assert ids(ws, "out") == [1]


def test_a_snapshot_cascades_downstream(built):
    built.publish(copier("out", "further"))
    built.build("further")
    snapshot(built)
    assert [job.incremental for job in built.build("further").jobs] == [False, False]


def test_adding_the_decorator_to_a_built_transform_needs_no_snapshot(ws):
    ws.write("in", rows(1))
    ws.publish(transform_polars(Output("out"), source=Input("in"))(lambda source: source))
    ws.build("out")
    append(ws)
    ws.publish(copier())
    assert ws.build("out").jobs[0].incremental
    assert ids(ws, "out") == [1, 3]


def union_of(*datasets):
    @incremental()
    @transform_polars(Output("out"), **{f"from_{name}": Input(name) for name in datasets})
    def union(**sources):
        return pl.concat(sources.values())

    return union


def test_inputs_may_come_and_go_while_one_remains(built):
    built.write("more", rows(7))
    built.write("other", rows(8))
    for inputs, is_incremental, output in [
        (("in", "more"), True, [1, 2, 7]),
        (("more",), True, [1, 2, 7]),
        (("other",), False, [8]),
    ]:
        built.publish(union_of(*inputs))
        assert (built.build("out").jobs[0].incremental, ids(built, "out")) == (is_incremental, output)


def test_one_broken_input_makes_every_input_read_whole(built):
    built.write("more", rows(7))
    built.publish(union_of("in", "more"))
    built.build("out")
    snapshot(built)
    assert built.build("out").jobs[0].rows_read == {"in": 1, "more": 1}


def test_several_outputs_must_share_their_last_job_unless_they_are_new(built):
    @incremental()
    @transform.using(one=Output("out"), other=Output("twin"), source=Input("in"))
    def both(one, other, source):
        one.write_table(source.polars())
        other.write_table(source.polars())

    append(built)
    built.publish(both)
    assert built.build("out").jobs[0].incremental
    built.write("twin", rows(99))
    assert "something else" in built.build("out").jobs[0].snapshot_reason
    assert ids(built, "out") == ids(built, "twin") == [1, 2, 3]


def test_changed_code_leaves_old_rows_alone(built):
    append(built)
    built.publish(incremental()(transform_pandas(Output("out"), source=Input("in"))(lambda source: source.assign(n=5))))
    assert built.build("out").jobs[0].incremental
    assert built.read("out").rows() == [(1, None), (2, None), (3, 5)]


def test_force_with_no_new_data_is_incremental_and_adds_nothing(built):
    job = built.build("out", force=True).jobs[0]
    assert (job.incremental, job.rows_read, job.rows_written) == (True, {"in": 0}, {"out": 0})


@pytest.mark.parametrize("ending", ["raise", "abort", "return"])
def test_a_job_that_commits_nothing_leaves_its_input_to_be_read_again(built, ending):
    @incremental()
    @transform.using(output=Output("out"), source=Input("in"))
    def stops(ctx, output, source):
        if ending == "return":
            return
        output.write_table(source.polars())
        if ending == "abort":
            ctx.abort_job()
        raise ValueError

    append(built)
    built.publish(stops)
    build = built.build("out", wait=False)
    built.scheduler.wait(lambda: built.builds.get(build.rid).finished)
    assert built.jobs("out")[0].status == ("FAILED" if ending == "raise" else "SUCCEEDED")
    assert built.transactions("out")[0].status == "ABORTED"
    built.publish(copier())
    built.build("out")
    assert ids(built, "out") == [1, 2, 3]


def observer(log, write_mode=None, limit=None, **settings):
    """Copies its input, and records what each read mode gives."""

    @incremental(**settings)
    @transform.using(output=Output("out"), source=Input("in", transaction_limit=limit))
    def observe(ctx, output, source):
        def modes(port):
            return [
                sorted(port.polars(mode=mode, schema={"id": int})["id"]) for mode in ("added", "previous", "current")
            ]

        if write_mode:
            output.set_mode(write_mode)
        output.write_table(source.polars())
        log.write_text(json.dumps([ctx.is_incremental, modes(source), modes(output)]), encoding="utf-8")

    return observe


@pytest.mark.parametrize(
    ("change", "options", "is_incremental", "source", "output", "written"),
    [
        (append, {}, True, [[3], [1, 2], [1, 2, 3]], [[3], [1, 2], [1, 2, 3]], "UPDATE"),
        (append, {"strict_append": True}, True, [[3], [1, 2], [1, 2, 3]], [[3], [1, 2], [1, 2, 3]], "APPEND"),
        (append, {"write_mode": "append"}, True, [[3], [1, 2], [1, 2, 3]], [[3], [1, 2], [1, 2, 3]], "APPEND"),
        (append, {"write_mode": "replace"}, True, [[3], [1, 2], [1, 2, 3]], [[3], [1, 2], [3]], "SNAPSHOT"),
        (snapshot, {}, False, [[3], [], [3]], [[3], [], [3]], "SNAPSHOT"),
        (snapshot, {"strict_append": True}, False, [[3], [], [3]], [[3], [], [3]], "SNAPSHOT"),
        (snapshot, {"write_mode": "modify"}, False, [[3], [], [3]], [[3], [], [3]], "SNAPSHOT"),
        (snapshot, {"snapshot_inputs": ["source"]}, True, [[3], [], [3]], [[3], [1, 2], [1, 2, 3]], "UPDATE"),
    ],
)
def test_read_and_write_modes(built, tmp_path, change, options, is_incremental, source, output, written):
    change(built)
    built.publish(observer(log := tmp_path / "log", **options))
    built.build("out")
    assert json.loads(log.read_text(encoding="utf-8")) == [is_incremental, source, output]
    assert built.transactions("out")[0].type == written


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda output, source: source.polars(mode="removed"), "not a read mode"),
        (lambda output, source: output.set_mode("replace"), "strict_append"),
        (lambda output, source: (output.write_table(rows(3)), output.set_mode("append")), "before write_table"),
        (lambda output, source: (output.write_table(rows(3)), output.write_table(rows(4))), "once"),
        (lambda output, source: output.write_table(pl.DataFrame({"id": ["3"]})), "as String, not Int64"),
        (lambda output, source: source.polars(), "write_table"),
    ],
)
def test_misuse_fails_the_job_with_the_cure(built, body, words):
    built.publish(incremental(strict_append=True)(transform.using(output=Output("out"), source=Input("in"))(body)))
    with pytest.raises(BuildFailed, match=words):
        built.build("out")
    assert ids(built, "out") == [1, 2]


@pytest.mark.parametrize(
    ("done", "limit", "jobs"),
    [
        (3, 3, [([4, 5, 6], 3), ([7, 8, 9], 6), ([10], 9)]),
        (3, None, [([4, 5, 6, 7, 8, 9, 10], 3)]),
        (0, 3, [([1, 2, 3], 0), ([4, 5, 6], 3), ([7, 8, 9], 6), ([10], 9)]),
    ],
)
def test_a_transaction_limit_drains_a_backlog_in_steps(ws, tmp_path, done, limit, jobs):
    ws.publish(observer(log := tmp_path / "log", limit=limit, v2_semantics=True))
    for number in range(1, 11):
        ws.write("in", rows(number), "APPEND" if number > 1 else "SNAPSHOT")
        if number == done:
            ws.build("out")
    for added, before in jobs:
        assert ws.staleness("out")
        ws.build("out")
        previous = list(range(1, before + 1))
        assert json.loads(log.read_text(encoding="utf-8"))[1] == [added, previous, previous + added]
    assert ws.build("out") is None


@pytest.mark.parametrize("change", [add_by_update, delete])
def test_a_transaction_limit_needs_appends_only(built, change):
    built.publish(copier(limit=2, v2_semantics=True))
    change(built)
    with pytest.raises(BuildFailed, match="InvalidTransactionTypeForBatchInputResolution"):
        built.build("out")


@pytest.mark.parametrize(
    "options",
    [
        {"limit": 2},
        {"limit": 0, "v2_semantics": True},
        {"limit": 2, "v2_semantics": True, "snapshot_inputs": ["source"]},
    ],
)
def test_a_transaction_limit_is_refused_where_it_cannot_work(ws, options):
    with pytest.raises(LabkitError, match="transaction_limit"):
        ws.publish(copier(**options))
