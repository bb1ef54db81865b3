import subprocess
import sys
import textwrap
from datetime import timedelta

import polars as pl
import pytest

import labkit
from labkit import BuildFailed, LabkitError
from labkit.transforms import Input, IntegerParam, Output, incremental, transform, transform_polars
from labkit.workspace.builds.trash import trash
from tests.course.taking import run_cells
from tests.workspace.pipelines import copier, ids, rows

IMPORTS = "import polars as pl\nfrom labkit.transforms import *\n"
HELPER = """STEP = 1
KEEP = {"a", "b"}
RULE = pl.col("id") > 0
def helper(frame):
    return frame.filter(RULE) + STEP + len(KEEP)
"""
CELL = """@transform_polars(Output("out"), source=Input("in"))
def made(source):
    return helper(source)
ws.publish(made)
"""


def failing(source, target):
    return transform_polars(Output(target), source=Input(source))(lambda source: 1 / 0)


@pytest.fixture
def chain(ws):
    ws.write("in", rows(1))
    for source, target in [("mid", "out"), ("in", "mid"), ("in", "side")]:
        ws.publish(copier(source, target))
    return ws


def test_jobs_run_in_dependency_order_and_only_when_stale(chain):
    assert [job.outputs for job in chain.build("out").jobs] == [["mid"], ["out"]]
    assert chain.build("out") is None
    assert len(chain.build("out", force=True).jobs) == 2
    chain.write("in", rows(2), "APPEND")
    assert (chain.staleness("mid"), chain.build("out", upstream=False)) == ("in has new data", None)


def test_a_failure_stops_dependants_but_not_other_jobs(chain):
    chain.publish(failing("in", "mid"))
    with pytest.raises(BuildFailed, match="ZeroDivisionError"):
        chain.build(["out", "side"])
    assert [chain.jobs(name)[0].status for name in ("mid", "out", "side")] == ["FAILED", "CANCELED", "SUCCEEDED"]


def test_a_build_takes_simulated_time_and_reads_its_inputs_as_they_were_at_the_start(chain):
    chain.publish(copier("in", "mid"), takes=timedelta(hours=1))
    chain.build("mid", wait=False)
    chain.clock.advance(timedelta(minutes=59))
    chain.write("in", rows(2), "APPEND")
    assert (chain.jobs("mid")[0].status, chain.transactions("mid")[0].status) == ("RUNNING", "OPEN")
    chain.clock.advance(timedelta(minutes=1))
    assert ids(chain, "mid") == [1]
    assert chain.staleness("mid")


def test_a_second_job_on_a_dataset_queues_and_then_finds_nothing_to_do(chain):
    chain.build("mid", wait=False)
    assert chain.build("mid").jobs[0].status == "DID_NOT_RUN"
    assert ids(chain, "mid") == [1]


def test_cancel_keeps_finished_jobs_and_aborts_the_rest(chain):
    build = chain.build("out", wait=False)
    chain.clock.advance(timedelta(seconds=90))
    chain.cancel(build)
    chain.clock.advance(timedelta(hours=1))
    assert chain.builds.get(build.rid).status == "CANCELED"
    assert [chain.transactions(name)[0].status for name in ("mid", "out")] == ["COMMITTED", "ABORTED"]


@pytest.mark.parametrize("retries", [1, 2])
def test_retries_happen_inside_the_build(ws, tmp_path, retries):
    @transform_polars(Output("out"))
    def works_the_third_time():
        (tmp_path / f"try{(tries := len(list(tmp_path.glob('try*'))))}").touch()
        assert tries == 2
        return rows(1)

    ws.publish(works_the_third_time)
    started = ws.clock.now
    ws.build("out", retries=retries, backoff=timedelta(minutes=10), wait=False)
    ws.clock.advance(timedelta(hours=1))
    [job] = ws.jobs("out")
    assert (job.status, job.attempts) == ("SUCCEEDED" if retries == 2 else "FAILED", retries + 1)
    assert job.finished - started == timedelta(minutes=1 + 11 * retries)


def test_a_changed_parameter_makes_the_output_stale(ws):
    ws.publish(transform_polars(Output("out"), number=IntegerParam(1))(lambda number: rows(number.value)))
    ws.build("out")
    ws.build("out", parameters={"number": 5})
    assert ids(ws, "out") == [5]
    with pytest.raises(LabkitError, match="type integer"):
        ws.build("out", parameters={"number": "5"})


def test_resolution_errors_name_their_cause(chain):
    with pytest.raises(LabkitError, match="No published transform builds in"):
        chain.build("in")
    chain.publish(copier("absent", "side"))
    with pytest.raises(LabkitError, match="reads absent, which does not exist"):
        chain.build("side")
    chain.publish(copier("out", "mid"))
    with pytest.raises(LabkitError, match="built from each other"):
        chain.build("out")


@pytest.mark.parametrize(
    ("old", "new", "stale"),
    [
        ("", "", False),
        ("STEP = 1", "UNUSED = 2\n\n\nSTEP = 1", False),
        ("STEP = 1", "STEP = 2", True),
        ("> 0", ">= 0", True),
        ("+ STEP", "- STEP", True),
        ("helper(source)", "helper(helper(source))", True),
    ],
)
def test_running_a_cell_again_is_no_change_of_logic_but_an_edit_is(ws, old, new, stale):
    ws.write("in", rows(1))
    names = {"ws": ws, "__name__": "__main__"}
    run_cells([IMPORTS, HELPER, CELL, "ws.build('out')"], names)
    run_cells([cell.replace(old, new) for cell in (HELPER, CELL)], names)
    assert ws.staleness("out") == ("its logic changed" if stale else None)


@pytest.mark.parametrize(
    ("captured", "kind"),
    [
        ("ws", "Workspace"),
        ("ws.read('in')", "DataFrame"),
        ("{'a': [ws.scan('in')]}", "LazyFrame"),
        ("ws.read('in').to_pandas()", "DataFrame"),
    ],
)
def test_captured_data_is_refused_by_name(ws, captured, kind):
    ws.write("in", rows(1))
    with pytest.raises(LabkitError, match=f"`STEP`, a {kind}.*make it an Input"):
        run_cells([IMPORTS, HELPER.replace("STEP = 1", f"STEP = {captured}"), CELL], {"ws": ws, "__name__": "__main__"})


def test_published_code_outlives_its_process_and_modules_and_shows_its_own_line(tmp_path):
    (tmp_path / "rules.py").write_text(
        "def tenth(frame):\n    return frame.head(10 // frame.height)\n", encoding="utf-8"
    )
    script = f"""
        import labkit, rules
        from labkit.transforms import *
        @transform_polars(Output("out"), source=Input("in"))
        def made(source):
            return rules.tenth(source)
        labkit.Workspace({str(tmp_path / "ws")!r}).publish(made)
    """
    (tmp_path / "publish.py").write_text(textwrap.dedent(script), encoding="utf-8")
    subprocess.run([sys.executable, "-B", tmp_path / "publish.py"], check=True)
    (tmp_path / "rules.py").unlink()
    with labkit.Workspace(tmp_path / "ws") as ws:
        ws.write("in", rows(1))
        ws.build("out")
        assert ids(ws, "out") == [1]
        ws.write("in", rows())
        with pytest.raises(BuildFailed, match=r"In tenth, line 2: return frame.head\(10 // frame.height\)"):
            ws.build("out")


def test_code_that_no_longer_loads_asks_to_be_published_again(chain):
    chain.build("mid")
    chain.catalog.execute("UPDATE specs SET code = x'00'")
    with pytest.raises(BuildFailed, match="Publish it again"):
        chain.build("mid", force=True)
    assert ids(chain, "mid") == [1]


@pytest.mark.parametrize(
    ("declare", "words"),
    [
        (lambda: transform(output=Output("out")), "transform.using"),
        (lambda: incremental()(lambda: None), "above the transform decorator"),
        (lambda: incremental(lambda: None), "brackets"),
        (lambda: copier(snapshot_inputs=["in"]), "argument names"),
        (lambda: transform.using(output=Output("out"))(lambda out: None), "each argument a keyword"),
        (lambda: transform.using(output="out")(lambda output: None), "should be an Input"),
        (lambda: copier("out", "out"), "both an input and an output"),
        (lambda: lambda: pl.DataFrame(), "Only a transform"),
    ],
)
def test_a_wrong_declaration_says_what_to_write(ws, declare, words):
    with pytest.raises(LabkitError, match=words):
        ws.publish(declare())


def test_a_job_that_waited_through_a_republish_does_not_undo_the_newer_code(chain):
    chain.build("out")
    chain.publish(copier("in", "mid"), takes=timedelta(hours=1))
    chain.write("in", rows(2), "APPEND")
    chain.build("out", wait=False)
    chain.publish(transform_polars(Output("out"), source=Input("mid"))(lambda source: source * 10))
    chain.build("out", upstream=False)
    chain.clock.advance(timedelta(hours=2))
    assert ids(chain, "out") == [10, 20]


def test_a_job_whose_input_became_a_folder_fails_and_blocks_no_other(chain):
    chain.build("mid")
    chain.write("in", rows(2), "APPEND")
    chain.build("mid", wait=False)
    trash(chain.builds, chain.resources.dataset("in"))
    chain.write("in/part", rows(3))
    chain.clock.advance(timedelta(hours=1))
    assert chain.jobs("mid")[0].status == "FAILED"


def test_a_dataset_cannot_be_read_both_with_a_limit_and_without(ws):
    declared = transform_polars(Output("out"), new=Input("in", transaction_limit=1), whole=Input("in"))
    with pytest.raises(LabkitError, match="reads in twice"):
        ws.publish(incremental(v2_semantics=True, snapshot_inputs=["whole"])(declared(lambda new, whole: new)))
