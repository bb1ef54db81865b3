import pytest

from labkit import LabkitError, Workspace, widgets
from tests.workspace.workloads.dock import NOW, SOURCE, batch, ids, incremental, rows


@pytest.fixture
def ws(tmp_path):
    with Workspace(tmp_path, NOW, scratch="test") as workspace:
        workspace.write(SOURCE, rows(1, 2))
        yield workspace


def page(view):
    return "".join(getattr(child, "value", "") for child in view.widget.children[1:])


def click(view, label):
    next(one for one in view.widget.children[2].children if one.description == label).click()


def test_buttons_act_on_a_copy_and_show_their_code(ws):
    ws.workloads.save("w", incremental()).run()
    workload = ws.workloads.save("w", incremental("FROM dock WHERE id > 1"))
    view = widgets.workload_view(workload)
    click(view, "Reset progress")
    click(view, "Run again")
    assert "workload.migrate(&#34;reset&#34;)\nworkload.run()" in page(view)
    assert "run 2" in page(view) and "migration to decide" not in page(view)
    assert (workload.changes, len(workload.runs()), ids(ws)) == (["SQL"], 1, [1, 2])
    click(view, "Drop the copy")
    assert "run 2" not in page(view) and "migration to decide" in page(view)


def test_a_batch_run_shows_its_parameters_as_text(ws):
    (workload := ws.workloads.save("<i>w", batch("SELECT $tag AS tag", parameters={"tag": "<u>"}))).run()
    shown = page(widgets.workload_view(workload))
    assert "tag = &lt;u&gt;" in shown and "<i>" not in shown


def test_it_asks_for_a_workload(ws):
    with pytest.raises(LabkitError, match="Pass a workload"):
        widgets.workload_view(ws)
