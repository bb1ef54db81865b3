from playwright.sync_api import expect

SETUP = """
import labkit
from labkit import widgets
lab = labkit.open_unit(7)
widgets.workload_view(lab.workspace.workloads.get("alerts"))
"""


def test_an_uncertain_run_shows_beside_the_commit_that_it_made(jupyterlab):
    jupyterlab.open_cells(SETUP)
    jupyterlab.run_all()
    view = jupyterlab.panel("incremental SQL workload")
    expect(view.locator(".lk-read")).to_have_count(1)
    view.get_by_label("Next commit").select_option(label="loses its reply")
    view.get_by_role("button", name="Run again").click()
    expect(view).to_contain_text("Uncertain")
    expect(view.locator(".lk-read")).to_have_count(2)
    expect(view).to_contain_text('ws.workloads.get("alerts").run(fault="lost reply")')
    view.get_by_role("button", name="Start again").click()
    expect(view.locator(".lk-read")).to_have_count(1)
