"""What publishing sees of a transform's code."""

import sys

import pytest

from labkit import LabkitError
from labkit.workspace.logic import Reach
from tests.course.taking import run_cells
from tests.workspace.pipelines import ids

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
    assert Reach(names["answer"], "answer").has_blank is blank


@pytest.mark.parametrize(
    "helper",
    [
        "class Base:\n    N = 1\nclass Rule(Base): pass\ndef number(): return Rule.N",
        "class Rule:\n    __slots__ = 'n'\nrule = Rule()\nrule.n = 1\ndef number(): return rule.n",
        "rate = {'a': 1}.get\ndef number(): return rate('a')",
        "lists = [[0], [3], [5]]\nchosen = lists[1]\ndef number(): return len(lists) + chosen[0]",
        "def number(): return number.n\nnumber.n = 1",
    ],
)
def test_a_change_is_seen_however_the_code_reaches_it(ws, helper):
    publish(ws, helper)
    ws.build("out")
    publish(ws, helper)
    assert ws.staleness("out") is None
    publish(ws, helper.replace("1", "2"))
    assert ws.staleness("out") == "its logic changed"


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
