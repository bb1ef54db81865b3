"""What publishing sees of a transform's code."""

import json
import os
import subprocess
import sys

import polars as pl
import pytest

from labkit import LabkitError
from labkit.workspace.builds.logic.blanks import has_blank
from tests.course.taking import run_cells
from tests.workspace.pipelines import ids, rows

PUBLISH = """import polars as pl
from labkit.transforms import *
@transform_polars(Output("out"))
def made():
    return pl.DataFrame({"id": [number()]})
ws.publish(made)
"""


def publish(ws, helper):
    run_cells([helper, PUBLISH], {"ws": ws, "__name__": "__main__"})


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A folder on the path, as an editable install leaves it. Its package has no __init__.py."""
    (tmp_path / "harbour").mkdir()
    (tmp_path / "harbour" / "rules.py").write_text("def number():\n    return 1\n", encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path / "harbour" / "rules.py"
    forget_project()


def forget_project():
    for name in ("harbour", "harbour.rules"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("body", "blank"),
    [
        ("return x[..., 0]", False),
        ("x[..., len(x)] = 1", False),
        ("def inner(key: tuple[int, ...]): pass", False),
        ("return ...", True),
        ("return x[...]", True),
        ("return x[len(...), 0]", True),
        ("return x[..., 0] + ...", True),
        ("return x in (..., 1)", True),
        ("return lambda: x.filter(...)", True),
    ],
)
def test_dots_are_a_blank_except_as_one_of_several_subscripts(body, blank):
    run_cells([f"def answer(x):\n    {body}\n"], names := {"__name__": "__main__"})
    assert has_blank(names["answer"]) is blank


HELPERS = {
    "base class": "class Base:\n    N = 40\nclass Rule(Base): pass\ndef number(): return Rule.N",
    "slots": "class Rule:\n    __slots__ = 'n'\nrule = Rule()\nrule.n = 40\ndef number(): return rule.n",
    "bound method": "rate = {'a': 40}.get\ndef number(): return rate('a')",
    "shared list": "lists = [[0], [40]]\nchosen = lists[1]\ndef number(): return max(lists)[0] * (chosen in lists)",
    "attribute": "def number(): return number.n\nnumber.n = 40",
    "factory": "import collections\nrates = collections.defaultdict(lambda: 40)\ndef number(): return rates['a']",
    "enum method": "import enum\nclass Tier(enum.Enum):\n    A = 1\n    def rate(self): return 40\n"
    "tier = Tier.A\ndef number(): return tier.rate()",
    "str subclass": "class Code(str):\n    def rate(self): return 40\ncode = Code()\ndef number(): return code.rate()",
    "list subclass": "class Rates(list): pass\nrates = Rates()\nrates.n = 40\ndef number(): return rates.n",
    "setter": "class Rule:\n    n = property(None, lambda self, _: vars(self).update(m=40))\n"
    "def number():\n    rule = Rule()\n    rule.n = 0\n    return rule.m",
    "metaclass": "class Meta(type):\n    N = 40\nclass Rule(metaclass=Meta): pass\ndef number(): return Rule.N",
    "dunder": "class Rule:\n    __rate__ = 40\ndef number(): return Rule.__rate__",
    "wrapper": "import functools\nclass Plus:\n    def __init__(self, f, n):\n"
    "        functools.update_wrapper(self, f)\n        self.n = n\n"
    "plus = Plus(lambda: 0, 40)\ndef number(): return plus.n",
    "dataclass": "import abc, dataclasses as d\n@d.dataclass\nclass Rule(abc.ABC):\n"
    "    n: tuple[int, ...] = d.field(default_factory=lambda: (40,))\ndef number(): return Rule().n[0]",
    "pydantic": "import pydantic\nclass Rule(pydantic.BaseModel):\n    n: int = 40\ndef number(): return Rule().n",
    "namespace": "import types\nrule = types.SimpleNamespace(tags={'a', 'b', 'c', ('d', None)}, rate=lambda: 40)\n"
    "def number(): return rule.rate()",
    "library's values": "import datetime, logging, re, zoneinfo, numpy\nlog = logging.getLogger('a')\n"
    "kept = re.compile('a'), datetime.time(tzinfo=zoneinfo.ZoneInfo('UTC')), numpy.log, numpy.array([40])\n"
    "def number(): return log and int(kept[3][0])",
    "vectorize": "import numpy\nrate = numpy.vectorize(lambda _: 40)\ndef number(): return int(rate(0))",
    "expression": "import polars as pl\nrate = pl.lit(0).map_batches(lambda s: s + 40, pl.Int32)\n"
    "def number(): return pl.select(rate).item()",
    "fold": "import polars as pl\nrate = pl.fold(pl.lit(0), lambda a, b: a + 40, [pl.lit(0)])\n"
    "def number(): return pl.select(rate).item()",
}


@pytest.mark.parametrize("helper", HELPERS.values(), ids=HELPERS)
def test_a_change_is_seen_however_the_code_reaches_it(ws, helper):
    publish(ws, helper)
    ws.build("out")
    publish(ws, helper)
    assert ws.staleness("out") is None
    publish(ws, helper.replace("40", "500"))
    ws.build("out")
    assert ids(ws, "out") == [500]


def test_the_same_cells_in_a_new_process_are_no_change(tmp_path):
    program = """
import json, sys, uuid, labkit
ws, found = labkit.Workspace(sys.argv[1], scratch="test"), {}
for case, cell in json.load(sys.stdin).items():
    exec(compile(cell, f"<{uuid.uuid4()}>", "exec"), {"ws": ws, "__name__": "__main__"})
    found[case] = ws.specs.producer("out").fingerprint
print(json.dumps(found))
"""

    def fingerprints(seed):
        cells = {case: "\n" * seed + f"{helper}\n{PUBLISH}" for case, helper in HELPERS.items()}
        command = [sys.executable, "-c", program, tmp_path]
        environment = os.environ | {"PYTHONHASHSEED": str(seed)}
        return json.loads(subprocess.check_output(command, input=json.dumps(cells).encode(), env=environment))

    assert fingerprints(1) == fingerprints(2)


@pytest.mark.parametrize(
    "holder",
    [
        "import numpy\nrate = numpy.vectorize(helper)\ndef number(): return int(rate(0))",
        "import polars as pl\nrate = pl.lit(0).map_elements(helper, pl.Int64)\n"
        "def number(): return pl.select(rate).item()",
    ],
)
def test_a_modules_helper_inside_a_librarys_object_travels_and_its_edits_are_seen(ws, project, holder):
    for number in (40, 500):
        project.write_text(f"def helper(_):\n    return {number}\n", encoding="utf-8")
        publish(ws, f"from harbour.rules import helper\n{holder}")
        forget_project()
        project.unlink()
        ws.build("out")
        assert ids(ws, "out") == [number]


def test_a_build_leaves_the_notebooks_classes_as_they_are(ws):
    names = {"ws": ws, "__name__": "__main__"}
    rule = "class Rule:\n    def rate(self): return RATE\ndef number(): return Rule().rate()"
    run_cells(["RATE = 40", rule, PUBLISH, "ws.build('out')", "RATE = 500", PUBLISH, "ws.build('out')"], names)
    assert ids(ws, "out") == [500]


def test_what_cannot_be_told_counts_as_changed(ws, monkeypatch):
    monkeypatch.setattr(pl.Expr, "meta", None)
    publish(ws, HELPERS["expression"])
    ws.build("out")
    publish(ws, HELPERS["expression"])
    assert ws.staleness("out") == "its logic changed"


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("source.filter(True)", "is not a frame"),
        ("source['id']", "is not a frame"),
        ("pl.concat([source, source])", "is not a frame"),
        ("source.polars().join(source, on='id')", "is not a frame"),
        ("source.polars().join(source.polars(lazy=True), on='id')", "One frame is lazy"),
        ("pl.concat([source.polars(), source.polars(lazy=True)])", "One frame is lazy"),
    ],
)
def test_a_slip_with_an_input_gets_advice(ws, line, advice):
    ws.write("in", rows(1))
    cell = (
        f"@transform.using(out=Output('out'), source=Input('in'))\ndef made(out, source):\n    {line}\nws.publish(made)"
    )
    run_cells([PUBLISH, cell], {"ws": ws, "__name__": "__main__"})
    with pytest.raises(LabkitError, match=advice):
        ws.build("out")


def test_a_package_of_the_users_travels_with_the_code_and_its_edits_are_seen(ws, project):
    for number in (1, 2):
        project.write_text(f"def number():\n    return {number}\n", encoding="utf-8")
        publish(ws, "import harbour.rules\ndef number(): return harbour.rules.number()")
        forget_project()
        project.unlink()
        ws.build("out")
        assert ids(ws, "out") == [number]


def test_a_library_may_be_imported_inside_a_function_but_not_a_module_of_the_users(ws, project):
    publish(ws, "def number():\n    import math, numpy, labkit\n    return 1")
    with pytest.raises(LabkitError, match=r"number imports harbour\.rules.*top"):
        publish(ws, "def number():\n    from harbour.rules import number\n    return number()")


def test_a_cached_helper_travels_with_the_code(ws):
    publish(ws, "import functools\n@functools.cache\ndef number(n=3): return n and n + number(n - 1)")
    ws.build("out")
    assert ids(ws, "out") == [6]
