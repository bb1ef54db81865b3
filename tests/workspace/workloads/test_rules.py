"""What `save` refuses, and that it says what to do."""

import pytest

from labkit.errors import Refused
from labkit.transforms import Input, Output, transform_polars
from tests.workspace.workloads.dock import DESTINATION, SOURCE, batch, ids, incremental, rows, source, task

TWO_TASKS = [task(), task(destination="out/other")]
REFUSALS = {
    "two tasks": (incremental(tasks=TWO_TASKS), "exactly one SQL task.*workload of its own"),
    "a dependency": (incremental(tasks=[task(depends_on=["load"])]), "no dependencies.*Join the steps"),
    "a view": (incremental("FROM raw.recent", incremental_source=source("recent")), "is a view.*Name the table"),
    "an inline WITH": (
        incremental("WITH fresh AS (FROM raw.dock) FROM fresh", incremental_source=source("fresh", namespace=[])),
        "inline WITH.*Name the table",
    ),
    "a WITH that hides the source": (incremental("WITH dock AS (SELECT 1 AS id) FROM dock"), "inline WITH"),
    "the source through a view": (incremental("FROM raw.recent", tables=["raw/recent"]), "Read it directly"),
    "a source that is not read": (incremental("FROM ref.codes", tables=["ref/codes"]), "never reads.*Select FROM"),
    "no such table": (incremental(incremental_source=source("dok")), "Did you mean 'raw/dock'"),
    "no such catalog": (incremental(incremental_source=source(catalog_id="Lab")), "A catalog is a project"),
    "another branch": (incremental(incremental_source=source(branch="master")), 'Write "branch": "main"'),
    "no default": (incremental("FROM dock WHERE id > $n", parameters={"n": None}), "no fixed default.*Give it"),
    "a run value as default": (incremental("SELECT $d FROM dock", parameters={"d": "$run_date"}), "fixed value"),
    "the run's date": (incremental("SELECT *, $run_date FROM dock"), r"\$run_date changes.*Take it out"),
    "the run's id": (incremental("SELECT *, $run_id FROM dock"), r"\$run_id changes"),
    "the clock": (incremental("SELECT *, CURRENT_DATE FROM dock"), "current_date changes"),
    "the clock in a WITH": (incremental("WITH t AS (SELECT now() AS n) FROM dock, t"), r"now\(\) changes"),
    "chance": (incremental("FROM dock WHERE random() < 0.5"), r"random\(\) changes"),
    "allow": (incremental(overlap="Allow"), 'break its order. Use "wait".*"skip"'),
    "replace": (incremental(tasks=[task(publish="replace")]), "only the newest batch"),
    "a window too": (incremental(window={"column": "day"}), "not both"),
    "merge with no key": (incremental(tasks=[task(publish="merge")]), "go together"),
    "an undeclared parameter": (batch("SELECT $n"), 'Add "parameters"'),
    "a quoted parameter": (batch("SELECT '$n'", parameters={"n": 1}), "without quotes"),
    "a template": (batch("SELECT {{ ds }}"), r"written \$name"),
    "a list as parameter": (batch("SELECT $n", parameters={"n": [1]}), "not a list"),
    "no window": (batch("SELECT $window_start"), "Add a `window`"),
    "its own destination": ({"tasks": [task("FROM out.dock", tables=[DESTINATION])]}, "made from itself"),
    "an unknown dependency": ({"tasks": [task("SELECT 1", depends_on=["x"])]}, "none has the `name` 'x'"),
    "an ambiguous name": ({"tasks": [task("FROM dock", tables=[SOURCE, "old/dock"])]}, "Write its folders"),
    "a misspelt setting": ({"task": [task()]}, r"config\['task'\] is no setting"),
    "a source as text": (incremental(incremental_source=SOURCE), "should be a dict"),
    "no configuration": (None, "config should be a dict"),
    "an endless number": (batch("SELECT $n", parameters={"n": float("inf")}), "finite"),
    "an open PIVOT": (batch("PIVOT raw.dock ON id"), "list its values"),
    "too long": (batch("SELECT 1" + " " * 200_000), "at most 200,000"),
    "too deep for DuckDB": (batch("SELECT " + "1 + " * 200 + "1"), "nested too deeply"),
    "too deep": (batch("SELECT " + "1 + " * 900 + "1"), "nested too deeply"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_refused_configuration_says_why_and_leaves_nothing(ws, case):
    config, message = REFUSALS[case]
    ws.write("old/dock", rows(9))
    ws.workloads.save_view("raw/recent", "FROM raw.dock", [SOURCE])
    with pytest.raises(Refused, match=message):
        ws.workloads.save("w", config)
    assert (ws.workloads.all(), ws.schedules(), ws.resources.find(DESTINATION)) == ([], [], None)


@pytest.mark.parametrize(
    "sql",
    [
        "FROM ref.codes",
        "FROM raw.dock WHERE id IN (FROM ref.codes)",
        "FROM read_csv('{file}')",
        "FROM '{file}'",
        "FROM query_table('ref.codes')",
        "FROM duckdb_settings()",
        "FROM information_schema.tables",
        "WITH duckdb_tables AS (FROM duckdb_tables) FROM duckdb_tables",
        "SELECT current_setting('temp_directory')",
        "SHOW TABLES",
        "FROM raw.dock; FROM raw.dock",
        "COPY (FROM raw.dock) TO '{file}'",
        "SET threads = 1",
        "DELETE FROM raw.dock",
        "WITH gone AS (DELETE FROM raw.dock RETURNING *) FROM gone",
        "",
    ],
)
def test_the_sql_is_one_select_of_its_declared_tables(ws, tmp_path, sql):
    (file := tmp_path / "own.csv").write_text("id\n7\n", encoding="utf-8")
    with pytest.raises(Refused, match=r"declared tables|one SELECT|only selects"):
        ws.workloads.save("w", batch(sql.format(file=file)))


@pytest.mark.parametrize(
    ("sql", "culprit"),
    [
        ("SELECT count(*) FROM dock", r"count\(\)"),
        ("SELECT id FROM dock GROUP BY ALL", "GROUP BY"),
        ("SELECT DISTINCT id FROM dock", "DISTINCT"),
        ("FROM dock LIMIT 1", "LIMIT"),
        ("FROM dock USING SAMPLE 1", "a sample"),
        ("SELECT row_number() OVER () FROM dock", "row_number.. OVER"),
        ("WITH a AS (SELECT max(id) AS id FROM dock), b AS (FROM a) FROM b", r"max\(\)"),
        ("FROM dock a JOIN dock b USING (id)", "a join to itself"),
        ("FROM codes LEFT JOIN dock USING (id)", "a join that the source does not drive"),
        ("FROM dock FULL JOIN codes USING (id)", "a join that the source does not drive"),
        ("FROM codes WHERE id IN (FROM dock)", "a subquery"),
        ("FROM dock UNION ALL FROM codes", "a UNION ALL with rows from elsewhere"),
        ("FROM dock UNION FROM dock", "UNION"),
    ],
)
def test_incremental_sql_cannot_depend_on_how_rows_were_batched(ws, sql, culprit):
    with pytest.raises(Refused, match=f"with {culprit} the result would depend.*batch workload"):
        ws.workloads.save("w", incremental(sql, tables=["ref/codes"]))


@pytest.mark.parametrize(
    "sql",
    [
        'FROM "Supply Chain".raw.dock',
        "select Dock.ID as id from RAW.Dock order by 1 desc; -- a comment",
        "WITH dock AS (FROM raw.dock WHERE id > 1) FROM dock",
        "FROM dock LEFT JOIN (SELECT id, count(*) AS n FROM codes GROUP BY id) USING (id)",
        "WITH top AS (SELECT max(id) AS most FROM codes) SELECT id FROM top, dock WHERE id < most",
        "SELECT dock.id FROM codes RIGHT JOIN dock ON codes.id = dock.id",
        "FROM dock WHERE id IN (SELECT DISTINCT id FROM codes) AND id < (SELECT max(id) FROM codes)",
        "FROM dock UNION ALL SELECT -id AS id FROM dock",
        "SELECT id FROM dock, unnest([id, id])",
        "SELECT id FROM dock, LATERAL (SELECT max(codes.id) FROM codes WHERE codes.id < dock.id)",
    ],
)
def test_sql_that_is_accepted_gives_what_one_batch_would(ws, sql):
    workload = ws.workloads.save("w", incremental(sql, tables=["ref/codes"]))
    workload.run()
    ws.write(SOURCE, rows(3, 7), "APPEND")
    assert workload.run().status == "Succeeded"
    whole = task(sql, tables=[SOURCE, "ref/codes"], destination="out/whole")
    ws.workloads.save("whole", {"tasks": [whole]}).run()
    assert ids(ws) == ids(ws, "out/whole") != []


def test_a_catalog_is_any_project_by_name_or_rid(ws):
    ws.write("/Lab/Port/gate/in/dock", rows(5))
    table = source(catalog_id=ws.resources.find("/Lab/Port").rid, namespace=["gate", "in"])
    ws.workloads.save("w", incremental('FROM port.gate."in".dock', incremental_source=table)).run()
    assert ids(ws) == [5]


def test_a_folder_may_have_a_name_that_duckdb_keeps_and_a_table_any_letters(ws):
    ws.write("temp/Übersicht", rows(5))
    with pytest.raises(Refused, match=r'Write "Supply Chain"\.temp'):
        ws.workloads.save("w", {"tasks": [task("FROM temp.Übersicht", tables=["temp/Übersicht"])]})
    ws.workloads.save("w", {"tasks": [task('FROM "Supply Chain".temp.Übersicht', tables=["temp/Übersicht"])]}).run()
    assert ids(ws) == [5]


def test_a_destination_has_one_producer(ws):
    workload = ws.workloads.save("w", incremental())
    with pytest.raises(Refused, match="w already builds out/dock"):
        ws.workloads.save("other", incremental())
    ws.publish(transform_polars(Output(DESTINATION), dock=Input(SOURCE))(lambda dock: dock))
    with pytest.raises(Refused, match="something else was published"):
        workload.run()
