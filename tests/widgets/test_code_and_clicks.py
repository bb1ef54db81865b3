"""The code that each of the course's views shows runs in its notebook, and does what the clicks did."""

import ast
import asyncio

import pytest

from labkit import Workspace
from labkit.widgets import actions
from tests.course.taking import run_cells, solution_cells
from tests.widgets.clicking import code, control, parts, press, text


@pytest.fixture
def copies(monkeypatch):
    """The scratch copies that views have made, oldest first."""
    made = []
    make = Workspace.scratch_copy
    monkeypatch.setattr(Workspace, "scratch_copy", lambda self: made.append(make(self)) or made[-1])
    return made


@pytest.fixture
def names(tmp_path, monkeypatch):
    """A notebook's variables."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("labkit.lab.is_being_graded", lambda: True)  # so that the cards run no checks
    variables = {"__name__": "__main__"}
    yield variables
    variables["lab"].close()


def views(number, names):
    """Runs a solution, and stops at each view that it shows to yield its widget."""
    shown = []
    names["display"] = shown.append
    for cell in solution_cells(number):
        last = ast.parse(cell).body[-1]
        if isinstance(last, ast.Expr) and "widgets." in ast.unparse(last):
            cell = "\n".join([*cell.splitlines()[: last.lineno - 1], f"display({ast.unparse(last)})"])
        run_cells([cell], names)
        while shown:
            yield shown.pop().widget


def state(ws):
    """What clicks can change, without the ids, which differ in a copy."""
    datasets = sorted(node.name for node in ws.lineage() if ws.exists(node.name))
    return {
        "transactions": {name: [(one.type, one.status) for one in ws.transactions(name)] for name in datasets},
        "rows": {name: ws.read(name).hash_rows().sum() for name in datasets if ws.head(name)},
        "schedules": [(repr(one), one.paused, one.definition.retrigger) for one in ws.schedules()],
        "runs": [[run.result for run in one.pending() + one.runs()] for one in ws.schedules()],
        "workloads": [(repr(one), repr(one.runs())) for one in ws.workloads.all()],
    }


def replayed(widget, names):
    """A copy of the notebook's workspace, after the widget's code has run on it among the notebook's variables."""
    assert 'role="alert"' not in text(widget)
    ws = names["ws"].scratch_copy()
    run_cells([code(widget)], names | {"ws": ws})
    return ws


def press_every_button(widget):
    for part in parts(widget):
        label = getattr(part, "description", "")
        if label == "Trigger":
            part.value = 'job_succeeded("open_orders") | (new_logic("open_orders") & cron("0 7 * * *"))'
        elif type(part).__name__ == "Button" and label not in ("Refresh", "Start again"):
            part.click()


@pytest.mark.parametrize(("number", "count"), [(4, 1), (5, 5)])
def test_timelines_and_lineages(number, count, names, copies):
    tried = 0
    for widget in views(number, names):
        if "Run now" in [getattr(part, "description", "") for part in parts(widget)]:
            clicked = copies[-1]
            press_every_button(widget)
            press(widget, "+10 min", "+10 min")
            with replayed(widget, names) as ws:
                assert (ws.clock.now, state(ws)) == (clicked.clock.now, state(clicked))
            tried += 1
    assert tried == count


def test_workloads(names, copies):
    decisions = [(), ("Keep progress",)]
    for widget, decision in zip(views(7, names), decisions, strict=True):
        clicked = copies[-1]
        press(widget, *decision)
        menu = control(widget, "Next commit")
        for fault in menu.options:
            press(widget, "Land a batch" if menu.disabled and fault != menu.options[-1] else "Reset progress")
            menu.value = fault
            press(widget, "Run again")
        assert "Uncertain" in text(widget) and "Failed" in text(widget)
        with replayed(widget, names) as ws:
            assert state(ws) == state(clicked) != state(names["ws"])


def test_action_forms(names, copies, monkeypatch):
    monkeypatch.setattr(actions, "BEAT_SECONDS", 0)

    async def apply(widget):
        control(widget, "Apply as").value = "buyer"
        press(widget, "Apply")
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

    def escalated(ws):
        return ws.ontology.objects("Order").drop_nulls("status").select("po_id", "escalated_by").sort("po_id").rows()

    for widget, _ in zip(views(6, names), range(2), strict=True):
        clicked = copies[-1]
        asyncio.run(apply(widget))
        with replayed(widget, names) as ws:
            assert (state(ws), escalated(ws)) == (state(clicked), escalated(clicked))
            assert escalated(ws) != escalated(names["ws"])


def test_the_join_inspector_opens_on_each_joins_keys(names):
    inspector = next(views(2, names))
    joins = {
        ("shipments", "orders"): 'left_on="po_number", right_on="po_id"',
        ("orders", "suppliers"): 'on="supplier_id"',
        ("orders", "inventory"): 'on="sku"',
    }
    for (left, right), on in joins.items():
        control(inspector, "Left").value = left
        control(inspector, "Right").value = right
        assert code(inspector) == f'{left}.join({right}, {on}, how="inner")'
        assert f"<b>{len(eval(code(inspector), names)):,}</b>result rows" in text(inspector)
