import pytest

from labkit import LabkitError, Workspace, widgets
from tests.widgets.clicking import code, control, press, text
from tests.workspace.workloads.dock import NOW, SOURCE, batch, ids, incremental, rows


@pytest.fixture
def ws(tmp_path):
    with Workspace(tmp_path, NOW, scratch="test") as workspace:
        workspace.write(SOURCE, rows(1, 2))
        yield workspace


def test_buttons_act_on_a_copy_and_show_their_code(ws):
    ws.workloads.save("w", incremental()).run()
    workload = ws.workloads.save("w", incremental("FROM dock WHERE id > 1"))
    view = widgets.workload_view(workload).widget
    press(view, "Reset progress", "Run again")
    assert code(view) == 'ws.workloads.get("w").migrate("reset")\nws.workloads.get("w").run()'
    assert "run 2" in text(view) and "migration to decide" not in text(view)
    assert (workload.changes, len(workload.runs()), ids(ws)) == (["SQL"], 1, [1, 2])
    press(view, "Start again")
    assert "run 2" not in text(view) and "migration to decide" in text(view)


def test_a_landed_batch_meets_the_chosen_fault_and_then_reaches_the_destination(ws):
    ws.write("later", rows(771, 772))
    workload = ws.workloads.save("w", incremental())
    workload.run()
    view = widgets.workload_view(workload, inbox="later").widget
    menu = control(view, "Next commit")
    assert menu.disabled
    press(view, "Land a batch")
    menu.value = "is rejected"
    press(view, "Run again")
    assert "Failed" in text(view) and "<td>772</td>" not in text(view)
    press(view, "Run again", "Land a batch")
    assert text(view).count("<td>772</td>") == 1
    assert "Every row of later has landed" in text(view)


def test_a_batch_run_shows_its_parameters_as_text(ws):
    (workload := ws.workloads.save("<i>w", batch("SELECT $tag AS tag", parameters={"tag": "<u>"}))).run()
    shown = text(widgets.workload_view(workload).widget)
    assert "tag = &lt;u&gt;" in shown and "<i>" not in shown


def test_it_asks_for_a_workload(ws):
    with pytest.raises(LabkitError, match="Pass a workload"):
        widgets.workload_view(ws)
