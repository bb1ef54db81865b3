"""Code, workloads and edits that the released labkit stored go on, also once they are published again."""

import shutil
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from labkit import LabkitError, Workspace
from tests import released
from tests.course.taking import run_cells
from tests.workspace.pipelines import ids

DEFINITIONS = """
import collections, functools
import polars as pl
from labkit.transforms import Check, Input, IntegerParam, Output, incremental, transform, transform_polars
from labkit.transforms import expectations as E
from labkit.triggers import updated

@functools.cache
def step():
    return 1

checks = [Check(E.primary_key("id"), "key"), Check(E.all(E.col("id").gt(0), E.col("t").is_in(1, 2, 3)), "range")]

@incremental(strict_append=True)
@transform.using(output=Output("clean", checks=checks), rows=Input("raw/dock"), least=IntegerParam(0))
def clean(output, rows, least):
    output.write_table(rows.polars().filter(pl.col("id") * step() >= least.value))

@incremental(snapshot_inputs=["rows"])
@transform.using(output=Output("counts"), rows=Input("clean"))
def counts(output, rows):
    output.write_table(rows.polars().select(id=pl.len()))

rates = collections.defaultdict(lambda: 40)

@transform_polars(Output("rate"))
def rate():
    return pl.DataFrame({"id": [rates["a"]]})

for made in (clean, counts, rate):
    ws.publish(made)
source = {"table": {"catalog_id": "Supply Chain", "namespace": ["raw"], "name": "dock"}}
newest = "SELECT id % 2 AS id, t FROM dock QUALIFY t = max(t) OVER (PARTITION BY dock.id % 2)"
for name, task in {
    "copied": {"sql": "FROM dock"},
    "newest": {"sql": newest, "publish": "merge", "key": ["id"]},
}.items():
    config = {"tasks": [task | {"destination": name}], "incremental_source": source}
    ws.workloads.save(name, config, trigger=updated("raw/dock"))
"""
PROGRAM = f"""
from datetime import datetime, timedelta
import polars as pl
import labkit
from labkit.actions import Parameter, modify, param

ws = labkit.Workspace("workspace", now=datetime(2027, 5, 3, 8))
ws.write("raw/dock", pl.DataFrame({{"id": [1, 2], "t": [2, 2]}}))
{DEFINITIONS}
ws.create_schedule("upkeep", "counts", updated("raw/dock"), upstream=True)
ws.build(["counts", "rate"])
ws.workloads.get("copied").run(fault="lost request")
ws.write("raw/dock", pl.DataFrame({{"id": [3], "t": [3]}}), "APPEND")
ws.clock.advance(timedelta(hours=1))
ws.ontology.create_object_type("Dock", backed_by="clean", primary_key="id", edit_only={{"note": "string"}})
parameters = {{"dock": Parameter("Dock"), "note": Parameter("string")}}
ws.ontology.create_action_type("note", parameters=parameters, rules=[modify("dock", note=param("note"))])
ws.ontology.apply("note", dock=2, note="shut")
ws.close()
"""


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    (folder / "program.py").write_text(PROGRAM, encoding="utf-8")
    released.python("program.py", cwd=folder)
    return folder / "workspace"


@pytest.fixture
def ws(written, tmp_path):
    with Workspace(shutil.copytree(written, tmp_path / "old"), datetime(2027, 5, 3, 10, tzinfo=UTC)) as workspace:
        yield workspace


def publish_again(ws, definitions=DEFINITIONS):
    run_cells([definitions], {"ws": ws, "__name__": "__main__"})


def arrive(ws, id, t):
    ws.write("raw/dock", pl.DataFrame({"id": [id], "t": [t]}), "APPEND")
    ws.clock.advance(timedelta(hours=1))


@pytest.mark.parametrize("publications", [0, 2])
def test_everything_goes_on_from_where_it_was(ws, publications):
    for _ in range(publications):
        publish_again(ws)
    assert [ws.staleness(name) for name in ("clean", "counts", "copied", "newest")] == [None] * 4
    arrive(ws, id=5, t=1)
    assert ws.jobs("clean")[0].rows_read["raw/dock"] == 1
    assert ids(ws, "clean") == ids(ws, "copied") == [1, 2, 3, 5]
    assert ids(ws, "counts") == [2, 3, 4]
    assert ws.read("newest").sort("id").rows() == [(0, 2), (1, 3)]
    ws.ontology.apply("note", dock=5, note="new")
    assert ws.ontology.objects("Dock").sort("id")["note"].to_list() == [None, "shut", None, "new"]
    assert [run.status for run in ws.workloads.get("copied").runs()] == ["Succeeded", "Succeeded", "Uncertain"]


@pytest.mark.parametrize(("id", "t", "check"), [(1, 1, "key"), (5, 9, "range")])
def test_its_expectations_still_stop_a_build(ws, id, t, check):
    arrive(ws, id, t)
    with pytest.raises(LabkitError, match=f"The check '{check}'"):
        ws.build("clean")
    assert ids(ws, "clean") == [1, 2, 3]


def test_edited_code_is_stale_and_carries_on_incrementally(ws):
    publish_again(ws, DEFINITIONS.replace("return 1", "return 2").replace("lambda: 40", "lambda: 500"))
    assert ws.build("clean").jobs[0].incremental
    ws.build("rate")
    assert (ids(ws, "clean"), ids(ws, "rate")) == ([1, 2, 3], [500])


def test_code_with_a_part_that_the_old_fingerprint_overlooked_is_built_again(ws):
    publish_again(ws)
    assert ws.staleness("rate") == "its logic changed"
