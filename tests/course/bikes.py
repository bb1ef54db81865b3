"""A tiny course in a folder, which shares nothing with the built-in one but the numbers of its unit and steps."""

from nbformat import v4

from tests.grading.handing_in import write

MANIFEST = """
name = "bikes"
project = "City Bikes"
data = "feeds:files"

[units]
2 = "trips"
"""
FEEDS = """
from labkit.course.scenario import ROW, among, numbered_rows

def handout(scenario):
    dock = among(("north", "south", "east"), scenario.draw("dock", 3))
    return {"raw/trips": numbered_rows(0, 50).select(trip=ROW, dock=dock).collect()}

def files(scenario):
    return {"trips.csv": handout(scenario)["raw/trips"]}
"""
UNIT = """
from labkit.checks.datasets import Column, require_table
from labkit.checks.rows import same_rows
from labkit.course import Step, Unit

from . import feeds

CONTRACT = {"dock": Column("text", "raw/trips"), "len": Column("number", "a count of rows")}

def counts_are_right(client, attempt):
    right = client.table("/Lab/City Bikes/raw/trips").group_by("dock").len()
    return same_rows(require_table(client, "counts", CONTRACT), right, ["dock"], "dock")

def few_trips(drill):
    drill.land({"raw/trips": feeds.handout(drill.scenario)["raw/trips"].head(7)})
    drill.adopt_transforms("counts")
    drill.build("counts")

UNIT = Unit(
    number=2,
    title="Count the trips",
    summary="One row a dock.",
    minutes=5,
    version=1,
    handout=feeds.handout,
    steps=(
        Step("2.1", "The counts are right", 6, counts_are_right, hints=("Group.",)),
        Step("2.2", "They follow the trips", 4, counts_are_right, hints=("Publish.",), drill=few_trips),
    ),
)
"""
OPENING = """import labkit
from labkit.transforms import Input, Output, transform_polars

lab = labkit.open_unit(2)"""
EXERCISE = """@transform_polars(Output("counts"), trips=Input("raw/trips"))
def counts(trips):
    # SOLUTION 2.1 2.2
    return trips.group_by("dock").len()
    # STARTER
    # return ...
    # END

lab.publish(counts)
lab.build("counts")"""
NOTEBOOK = "02-count-the-trips.ipynb"


def make(folder, **other_files):
    solution = v4.new_notebook(cells=[v4.new_code_cell(OPENING), v4.new_code_cell(EXERCISE)])
    files = {"course.toml": MANIFEST, "feeds.py": FEEDS, "trips.py": UNIT, f"solutions/{NOTEBOOK}": solution}
    return write(folder, files | other_files)
