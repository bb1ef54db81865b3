"""Code that the released labkit published is migrated to today's module names, without being loaded."""

import os
import pickle
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from importlib import import_module

import polars as pl
import pytest

from labkit import LabkitError, Workspace
from labkit.workspace.core.migrations import format1
from tests import released

# Each holds of the row (1, "a"), and is broken once (1, None) and (20, "b") join it.
EXPECTATIONS = [
    'E.primary_key("id")',
    'E.group_by("id").is_unique()',
    'E.col("id").lt(10)',
    'E.col("id").lte_col("most")',
    'E.col("name").non_null()',
    'E.col("name").is_in("a")',
    'E.col("name").rlike("^a$")',
    'E.col("name").null_count().equals(0)',
    'E.col("name").null_percentage().lt(0.1)',
    'E.col("name").distinct_count().lte(1)',
    'E.col("id").sum().lt(5)',
    "E.count().equals(1)",
    'E.col("old").exists()',
    'E.col("old").has_type(pl.Int64)',
    'E.schema().contains({"old": pl.Int64})',
    'E.schema().equals({"id": pl.Int64, "name": pl.String, "most": pl.Int64, "old": pl.Int64})',
    'E.schema().is_subset_of({"id": pl.Int64, "name": pl.String, "most": pl.Int64, "old": pl.Int64})',
    'E.all(E.primary_key("id"), E.count().gt(0))',
    'E.any(E.col("id").equals(1), E.false())',
    'E.negate(E.col("name").is_null())',
    'E.when(E.col("id").gt(1), E.col("name").is_null()).otherwise(E.true())',
]
PROGRAM = f"""
import os
import polars as pl
import labkit
from labkit.transforms import Check, Input, Output, transform, transform_polars
from labkit.transforms import expectations as E
from labkit.workspace import history
from labkit.workspace.execution import Context
from labkit.workspace.ports import JobInput, JobOutput

ws = labkit.Workspace("workspace")
first = ws.write("raw", pl.DataFrame({{"id": [1], "name": ["a"], "most": [5], "old": [0]}}))
expectations = [{", ".join(EXPECTATIONS)}]
checks = [Check(one, f"number {{at}}", on_error="WARN") for at, one in enumerate(expectations)]
ws.publish(transform_polars(Output("checked", checks=checks), rows=Input("raw"))(lambda rows: rows))
build = ws.build("checked")

@transform.using(output=Output("held"), rows=Input("raw"))
def held(ctx: Context, output: JobOutput, rows: JobInput):
    texts = [first.type.value, build.jobs[0].status.value, history.BRANCH, "labkit.workspace.ports"]
    output.write_table(pl.DataFrame({{"text": texts}}))

ws.publish(held)
ws.close()
os.environ["LABKIT_HOME"] = "attempts"
for unit in (5, 6, 7):
    labkit.open_unit(unit).close()
"""


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    (folder / "program.py").write_text(PROGRAM, encoding="utf-8")
    released.python("program.py", cwd=folder)
    return folder


@pytest.fixture
def folder(written, tmp_path):
    return shutil.copytree(written / "workspace", tmp_path / "old")


def store(folder, code):
    with closing(sqlite3.connect(folder / "catalog.sqlite")) as catalog, catalog:
        catalog.execute("UPDATE specs SET code = ?", [code])


def test_every_kind_of_expectation_is_still_tested(folder):
    with Workspace(folder) as ws:
        assert ws.build("checked", force=True).jobs[0].report.warnings == []
        ws.write("raw", pl.DataFrame({"id": [1, 1, 20], "name": ["a", None, "b"], "most": [5] * 3, "new": [0] * 3}))
        warnings = ws.build("checked").jobs[0].report.warnings
    assert [warning.split("'")[1] for warning in warnings] == [f"number {at}" for at in range(len(EXPECTATIONS))]


def test_classes_and_modules_are_followed_and_the_users_text_stays(folder):
    with Workspace(folder) as ws:
        ws.build("held")
        assert ws.read("held")["text"].to_list() == ["SNAPSHOT", "SUCCEEDED", "master", "labkit.workspace.ports"]


def test_what_the_units_published_in_kept_attempts_still_builds(written):
    built = set()
    for folder in written.glob("attempts/unit-*/attempt-*/workspace"):
        with Workspace(folder, datetime(2028, 1, 1, tzinfo=UTC)) as ws:
            assert ws.project == "Supply Chain"
            for spec in ws.all_published():
                assert ws.specs.load(spec).name == spec.name
                built.add(spec.name)
            if ws.published("open_orders"):
                assert ws.build("open_orders", force=True).jobs[0].rows_written["open_orders"] > 0
    assert {"unshipped", "count_rows", "top_suppliers"} <= built


def test_opening_runs_none_of_the_stored_code(folder, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    store(folder, pickle.dumps(MakesAFolder()))
    Workspace(folder).close()
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("code", [b"", b"\x80\x05\x8c\x40cut short", b"\x80\x05h\x07\x93."])
def test_damaged_code_fails_only_its_own_build(folder, code):
    store(folder, code)
    with Workspace(folder) as ws:
        assert ws.read("checked").height == 1
        with pytest.raises(LabkitError, match="Publish it again"):
            ws.build("held")


def test_every_new_home_exists():
    for module in format1.MODULES.values():
        assert import_module(module)
    for module, name in format1.NAMES.values():
        assert hasattr(import_module(module), name)
