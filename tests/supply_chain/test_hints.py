"""The code in every hint runs: as part of an answer that other tests run and judge, or else as it stands."""

import re

import pytest

from labkit.course import load_course, notebooks
from tests.course.taking import solution_cells, take
from tests.supply_chain.pandas_answers import ANSWERS

COURSE = load_course()
NAME = re.compile(r"[\w./]+(\(\))?")
# What a hint's code needs around it to run after the solution.
SETTINGS = {
    'tx.land(file, "tuesday.parquet")': """file = lab.data / "tuesday-corrected.csv"
with ws.transaction("raw/shipments", "UPDATE") as tx: {}""",
    "backbone.dtypes": "backbone = backbone.to_pandas(); {}",
    "with_columns(late_flag=…)": "lines.{}",
    "orders.polars(lazy=True)": """@transform.using(output=Output("hinted"), orders=Input("raw/orders"))
def hinted(output, orders):
    frame = {}""",
    "output.write_table(frame)": '    {}\nlab.publish(hinted); lab.workspace.build("hinted")',
    "rows.select(columns).is_duplicated().any()": "rows = lab.read(feeds[0]); columns = rows.columns[:1]; {}",
    "rows.duplicated(columns).any()": "rows = lab.pandas(feeds[0]); {}",
    "len(frame)": "frame = rows; {}",
    'sort_values("valid_from").drop_duplicates("carrier_code", keep="last")': "lab.pandas(feeds[1]).{}",
    "merge": "rows.{}(rows)",
    "groupby": "rows.{}(columns)",
    "dropna=False": "rows.groupby(columns, {})",
    ".pandas()": """@transform.using(output=Output("hinted"), lookup=Input(feeds[0]))
def hinted(output, lookup): output.write_table(lookup{})
lab.publish(hinted); ws.build("hinted")""",
    "@incremental(snapshot_inputs=[...])": """{}
@transform.using(output=Output("hinted"), lookup=Input(feeds[0]))
def hinted(output, lookup): pass""",
}
FILLED = {"=…": "=True", "[...]": '["lookup"]'}


def occurs(code, text):
    """Whether the text has the code, but for its spacing and for what an ellipsis stands for."""
    pieces = re.split(r"…|\.\.\.", "".join(code.split()))
    return re.search(".*".join(map(re.escape, pieces)), "".join(text.split())) is not None


def code_in_no_answer(unit):
    in_pandas = "\n".join(ANSWERS.get(unit.number, {}).values())
    whole = "\n".join(solution_cells(unit.number))
    for step in unit.steps:
        own = notebooks.solution_of(COURSE, unit, step)
        for code in re.findall("`(.+?)`", " ".join(step.hints)):
            # A phrase must be in this step's answer: SQL that is right in one query may fail in another.
            if not occurs(code, (whole if NAME.fullmatch(code) else own) + in_pandas):
                yield code


@pytest.mark.parametrize("unit", COURSE.units.values(), ids=lambda unit: f"unit{unit.number}")
def test_the_code_in_every_hint_runs(unit):
    if rest := [SETTINGS.get(code, "{}").format(code) for code in code_in_no_answer(unit)]:
        program = "\n".join(rest)
        for blank, value in FILLED.items():
            program = program.replace(blank, value)
        take(unit.number, then=program, steps=[])
