import pytest

from tests.course.taking import solution_cells, take, unfinished

ORDERS = 'ws.land("raw/orders", lab.data / "orders.csv")'
GAPS = 'ws.land("raw/inventory", lab.data / "inventory.csv", footer=1, day_first=True, nulls=["not counted"])'
MONDAY = 'ws.land("raw/shipments", lab.data / "monday.csv", "APPEND")'
CORRECTION = 'tx.land(lab.data / "tuesday-corrected.csv", "tuesday.parquet")'
TUESDAY = f'with ws.transaction("raw/shipments", "UPDATE") as tx:\n        {CORRECTION}'
WEDNESDAY = 'with ws.transaction("raw/shipments", "APPEND") as tx:\n        tx.land(morning)\n        tx.land(evening)'


def read(name):
    return f'pl.read_csv(lab.data / "{name}.csv", try_parse_dates=True)'


def rewritten(name, change):
    return {"lab.summary()": f'ws.write("raw/{name}", ws.read("raw/{name}").{change})'}


RIGHT = {
    "by other readers, and by delete and append": {
        ORDERS: 'import pandas as pd; ws.write("raw/orders", pd.read_csv(lab.data / "orders.csv", parse_dates=[6, 7]))',
        MONDAY: f'ws.write("raw/shipments", {read("monday")}, "APPEND")',
        TUESDAY: 'with ws.transaction("raw/shipments", "DELETE") as tx:\n        tx.delete("tuesday.parquet")\n'
        '    ws.land("raw/shipments", lab.data / "tuesday-corrected.csv", "APPEND")',
    },
    "one day on top of another, with a repair in code": {
        "    start_over()\n": "",
        CORRECTION: f'tx.write("tuesday.parquet", {read("tuesday")}.with_columns(pl.col("shipped_qty") // 100))',
        GAPS: 'ws.write("raw/inventory", ws.read("raw/inventory").cast({"units_on_hand": pl.Int32}, strict=False))',
    },
}

# The step, its part, the mistake, and words of the cause.
WRONG = {
    "another name": (
        {ORDERS: ORDERS.replace('"raw/orders"', '"raw/order"')},
        "1.1",
        "raw/orders",
        "built under another name",
        "raw/order.",
    ),
    "another file": (
        {ORDERS: ORDERS.replace("orders.csv", "shipments.csv")},
        "1.1",
        "raw/orders",
        "another file was landed",
        "orders.csv",
    ),
    "one row": (rewritten("orders", "head(1)"), "1.1", "raw/orders", "rows from other data", "whole"),
    "dates as text": (
        {ORDERS: 'ws.write("raw/orders", pl.read_csv(lab.data / "orders.csv"))'},
        "1.2",
        "raw/orders",
        "wrong column type",
        "order_date",
    ),
    "gaps dropped": (rewritten("inventory", "drop_nulls()"), "1.2", "raw/inventory", "missing rows", "every row"),
    "gaps as zero": (rewritten("inventory", "fill_null(0)"), "1.2", "raw/inventory", "wrong units_on_hand", "unknown"),
    "total kept": ({"footer=1": "footer=0"}, "1.2", "raw/inventory", "extra rows", "footer=1"),
    "a shelf cut off": ({"footer=1": "footer=2"}, "1.2", "raw/inventory", "missing rows", "footer="),
    "month first": ({"day_first=True": "day_first=False"}, "1.2", "raw/inventory", "wrong counted_on", "swapped"),
    "wrong encoding": ({'encoding="cp1252")': 'encoding="cp437")'}, "1.2", "raw/suppliers", "wrong country", "garbled"),
    "landed twice": (
        {ORDERS: f'{ORDERS}; ws.write("raw/orders", ws.read("raw/orders"), "APPEND")'},
        "1.2",
        "raw/orders",
        "repeated rows",
        "twice",
    ),
    "keys cleaned": (
        rewritten("shipments", 'head(-20).with_columns(pl.col("po_number").str.strip_chars())'),
        "1.2",
        "raw/shipments",
        "wrong po_number",
        "as it was sent",
    ),
    "one price changed": (
        rewritten("orders", 'with_columns(pl.col("unit_price_usd") + (pl.int_range(pl.len()) == 7))'),
        "1.2",
        "raw/orders",
        "wrong unit_price_usd",
        "as it is",
    ),
    "Monday as a snapshot": (
        {MONDAY: MONDAY.replace(', "APPEND"', "")},
        "1.3",
        "Monday",
        "a SNAPSHOT for one day's rows",
        "default",
    ),
    "Monday as an update": (
        {MONDAY: MONDAY.replace("APPEND", "UPDATE")},
        "1.3",
        "Monday",
        "an UPDATE for new rows",
        "only to add",
    ),
    "Monday twice": (
        {MONDAY: f'{MONDAY}; ws.write("raw/shipments", {read("monday")}, "APPEND")'},
        "1.3",
        "Monday",
        "appended twice",
        "twice",
    ),
    "Monday short of a row": (
        {MONDAY: f'ws.write("raw/shipments", {read("monday")}.head(9), "APPEND")'},
        "1.3",
        "Monday",
        "missing rows",
        "as it is",
    ),
    "correction under its own path": (
        {', "tuesday.parquet")': ")"},
        "1.3",
        "Tuesday",
        "the correction lies beside the bad file",
        "path",
    ),
    "no correction": (
        {'"tuesday-corrected.csv", ': '"tuesday.csv", '},
        "1.3",
        "Tuesday",
        "not corrected",
        "quantities",
    ),
    "nothing to correct": (
        {'ws.land("raw/shipments", lab.data / "tuesday.csv", "APPEND")': ""},
        "1.3",
        "Tuesday",
        "nothing was corrected",
        "first",
    ),
    "a commit for each file": (
        {WEDNESDAY: 'for file in morning, evening: ws.land("raw/shipments", file, "UPDATE")'},
        "1.3",
        "Wednesday",
        "half a load was committed",
        "one transaction",
    ),
    "the cut file padded": (
        {"tx.land(evening)": "tx.land(evening, pad=True)"},
        "1.3",
        "Wednesday",
        "the cut file was committed",
        "pad=True",
    ),
    "the error caught inside the block": (
        {"tx.land(evening)": "with __import__('contextlib').suppress(Exception): tx.land(evening)"},
        "1.3",
        "Wednesday",
        "half a load was committed",
        "without the evening",
    ),
    "no first try": ({'["wednesday-pm.csv", ': "["}, "1.3", "Wednesday", "nothing was aborted", "wednesday-pm.csv"),
}


@pytest.mark.parametrize("edits", RIGHT.values(), ids=RIGHT)
def test_other_right_answers_pass(edits):
    assert unfinished(take(1, edits)) == {}


@pytest.mark.parametrize(("edits", "step", "part", "mistake", "words"), WRONG.values(), ids=WRONG)
def test_a_wrong_answer_fails_its_own_part_with_its_own_cause(edits, step, part, mistake, words):
    verdicts = take(1, edits)
    faults = {name: one for name, one in verdicts[step].parts.items() if one.status != "passed"}
    assert verdicts[step].status == "failed"
    assert {name: one.mistake for name, one in faults.items()} == {part: mistake}
    assert words in faults[part].cause
    assert set(unfinished(verdicts)) == ({"1.1", "1.2"} if step == "1.1" else {step})


NO_CAUSE = {
    "a row lost in the middle": rewritten("inventory", "filter(pl.int_range(pl.len()) != 5)"),
    "a row made up": rewritten("inventory", 'pipe(lambda t: pl.concat([t, t.head(1).with_columns(sku=pl.lit("x"))]))'),
    "a row repeated": rewritten("inventory", "pipe(lambda t: pl.concat([t, t.head(1)]))"),
    "counts doubled": rewritten("inventory", 'with_columns(pl.col("units_on_hand") * 2)'),
    "dates moved": rewritten("inventory", 'with_columns(pl.col("counted_on").dt.offset_by("1d"))'),
    "countries cut short": rewritten("suppliers", 'with_columns(pl.col("country").str.head(3))'),
}


@pytest.mark.parametrize("edits", NO_CAUSE.values(), ids=NO_CAUSE)
def test_a_fault_that_only_resembles_a_known_one_is_not_given_its_cause(edits):
    causes = [part.cause for part in take(1, edits)["1.2"].parts.values() if part.status == "failed"]
    assert causes == ["A raw feed keeps every row of its file once. Land the file as it is."]


def test_two_files_at_one_path_are_refused_and_commit_nothing():
    one_path = {
        "tx.land(morning)": 'tx.land(morning, "w.parquet")',
        "tx.land(evening)": 'tx.land(evening, "w.parquet")',
    }
    assert take(1, one_path)["1.3"].parts["Wednesday"].status == "not started"


def test_the_other_feeds_count_only_once_the_gaps_are_nulls():
    verdict = take(1, rewritten("inventory", 'cast({"units_on_hand": pl.String})'))["1.2"]
    assert (verdict.share, verdict.mistake) == (0, "wrong column type")
    assert "nulls=" in verdict.cause


def test_a_right_try_makes_up_for_a_wrong_one():
    wrong = solution_cells(1, {MONDAY: MONDAY.replace(', "APPEND"', ""), ', "tuesday.parquet")': ")"})
    again = [cell for cell in solution_cells(1) if "start_over()\n" in cell]
    assert unfinished(take(1, cells=wrong + again)) == {}


def test_days_not_yet_tried_are_no_failure():
    cells = [cell for cell in solution_cells(1) if "correct_tuesday" not in cell and "load_day" not in cell]
    week = take(1, cells=cells)["1.3"]
    assert (week.status, week.share) == ("not started", pytest.approx(1 / 3))
