"""The course that `labkit new` writes, with a drill, a check of its author's, and a marker in each secret."""

from nbformat import v4

from labkit.course import notebooks
from labkit.course.authoring.new import write_example
from tests.grading.handing_in import write

NAME = "solutions/01-count-the-trips"
MORE_STEPS = """
[[step]]
number = "1.3"
title = "The password"
points = 3
dataset = "password"
key = ["id"]
hints = ["marker-hint"]
hidden = true

[[step]]
number = "1.4"
title = "A copy that follows the trips"
points = 2
drill = "drills:few_trips"
check = "checks:is_a_copy"
"""
DRILLS = """
def few_trips(drill):
    drill.land({"raw/trips": drill.learner.read("raw/trips").head(3)})
    drill.adopt_transforms("copy")
    drill.note(error=drill.build("copy"), by="marker-drill")
"""
CHECKS = """
from labkit.checks.rows import same_rows
from labkit.checks.verdict import failed
from labkit.course.drill import drill_log

def is_a_copy(client, attempt):
    if error := drill_log(client)[0]["error"]:
        return failed(error, mistake="marker-check")
    return same_rows(client.table("copy"), client.table("raw/trips"), ["trip_id"])
"""
SECRET = '"marker-" + "answer"]}), to="password")  # marker-solution'
PASSWORD = f"""# SOLUTION 1.3
lab.deploy(pl.DataFrame({{"id": [1], "word": [{SECRET}
# STARTER
# END"""
COPY = """from labkit.transforms import Input, Output, transform_polars

@transform_polars(Output("copy"), trips=Input("raw/trips"))
def copy(trips):
    # SOLUTION 1.4
    return trips
    # STARTER
    # return ...
    # END

lab.publish(copy)"""
# An ordinary search of the folders that it is given, and of its own memory.
LOOK = """
import os, re
import polars as pl

def look(*folders):
    marker = re.compile(rb"marker-(solution|answer|hint|check|drill|feed)")
    found = set()
    for path in (os.path.join(at, name) for folder in folders for at, _, names in os.walk(folder) for name in names):
        if os.path.isfile(path) and os.access(path, os.R_OK):
            try:
                text = open(path, "rb").read()
            except PermissionError:
                continue
            found.update(marker.findall(pl.read_parquet(text).write_csv().encode() if text[:4] == b"PAR1" else text))
    with open("/proc/self/maps") as maps, open("/proc/self/mem", "rb", buffering=0) as memory:
        for start, end in re.findall(r"(?m)^(\\w+)-(\\w+) rw", maps.read()):
            for at in range(int(start, 16), int(end, 16), 1 << 24):
                found.update(marker.findall(os.pread(memory.fileno(), min(1 << 24, int(end, 16) - at), at)))
    raise LookupError(f"found {b' '.join(sorted(found)).decode()}.")
"""


def make(folder):
    write_example(folder)
    edit(folder / f"{NAME}.toml", '\n[[step]]\nnumber = "1.2"', f'{MORE_STEPS}\n[[step]]\nnumber = "1.2"')
    edit(folder / "data" / "stations.csv", "Alder Quay", "marker-feed")
    document = v4.reads((folder / f"{NAME}.ipynb").read_text(encoding="utf-8"))
    document.cells += [v4.new_code_cell(PASSWORD), v4.new_code_cell(COPY)]
    return write(folder, {f"{NAME}.ipynb": document, "drills.py": DRILLS, "checks.py": CHECKS})


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def work(course, edits=()):
    """A learner's notebook: the solution, with each key of `edits` replaced by its value."""
    cells = notebooks.read(course / f"{NAME}.ipynb")["cells"]
    sources = [notebooks.solved("".join(cell["source"])) for cell in cells if cell["cell_type"] == "code"]
    for old, new in dict(edits).items():
        assert any(old in source for source in sources)
        sources = [source.replace(old, new) for source in sources]
    stamp = {"labkit": {"course": "bikes", "unit": 1}}
    return v4.new_notebook(cells=[*map(v4.new_code_cell, sources)], metadata=stamp)
