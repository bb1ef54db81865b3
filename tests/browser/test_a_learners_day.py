"""A whole unit with no pointer: half of it, a shutdown, the rest, and handing in."""

import nbformat
from nbconvert import HTMLExporter
from playwright.sync_api import expect

from labkit.widgets.view import RESULTS_TYPE
from tests.browser.jupyterlab import JupyterLab, running_jupyterlab
from tests.course.taking import solution_cells

FIRST_PAGE = "00-start-here.ipynb"
UNIT = "02-join-the-backbone.ipynb"
FAN_OUT = "stock = inventory  # as it is"
ACTIVE_CELL = "jupyterapp.shell.currentWidget.content.activeCell.model.sharedModel.source"


def go_to(page, start, key="ArrowDown"):
    """Moves from cell to cell, as far as the one that starts so."""
    page.keyboard.press("Escape")
    for _ in range(60):
        if page.evaluate(ACTIVE_CELL).startswith(start):
            return
        page.keyboard.press(key)
    raise AssertionError(f"{key} does not lead to {start}")


def tab_to(page, label):
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.innerText").strip().startswith(label):
            return
    raise AssertionError(f"Tab does not lead to {label}")


def run_all(jupyterlab):
    page = jupyterlab.page
    page.keyboard.press("ControlOrMeta+Shift+c")
    expect(page.locator(".lm-CommandPalette-input")).to_be_focused()
    page.keyboard.insert_text("Run All Cells")
    expect(page.locator(".lm-CommandPalette-item.lm-mod-active")).to_have_attribute(
        "data-command", "notebook:run-all-cells"
    )
    page.keyboard.press("Enter")


def solved(start):
    return next(cell for cell in solution_cells(2) if f"\n{start}" in f"\n{cell}")


def write(page, start, source=None):
    """Types a source, by default the solution's, over the next cell that starts so, and runs it."""
    go_to(page, start)
    page.keyboard.press("Enter")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(source or solved(start))
    page.keyboard.press("Shift+Enter")


def press(page, label):
    tab_to(page, label)
    page.keyboard.press("Enter")


def test_half_a_unit_is_there_after_a_shutdown_and_is_finished_and_handed_in_by_keyboard(chromium, jupyterlab):
    """The morning has a server of its own, on the folder and the settings of the one that serves the afternoon."""
    folder = jupyterlab.server.folder
    with running_jupyterlab(folder.parent, arguments=["start"], cwd=folder) as server:
        morning = JupyterLab(chromium.new_page(), server)
        total = solve_half(morning)
        morning.open(FIRST_PAGE)
        morning.run_all()
        expect(morning.panel("Your progress")).to_contain_text("✓ 2.3")
        morning.command("docmanager:save")
        morning.shut_down()
    assert not (folder / "workbook").exists()
    read_the_file(folder / UNIT, total)
    come_back(jupyterlab, total)
    finish(jupyterlab)


def solve_half(jupyterlab):
    page = jupyterlab.page
    jupyterlab.open(UNIT)
    run_all(jupyterlab)
    summary, card = jupyterlab.panel("Check all again"), jupyterlab.card("2.5")
    expect(summary).to_contain_text("0 of 20")
    expect(card).to_contain_text("Not started")
    expect(page.locator(".lk-failed, [data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)

    go_to(page, "lab.declare_grain(", "ArrowUp")
    for start in ("lab.declare_grain(", "clean_shipments = ", "stock = ", "lines = ", "backbone = "):
        write(page, start, FAN_OUT if start == "stock = " else None)
    go_to(page, 'lab.step("2.3")')
    press(page, "Run check")
    expect(jupyterlab.card("2.3")).to_contain_text("Passed")
    go_to(page, 'lab.step("2.5")')
    press(page, "Run check")
    expect(card).to_contain_text("appears once per warehouse; exposure is overstated by $")
    expect(card.locator("tr")).to_have_count(1 + 5)

    tab_to(page, "Hint 1")
    for hint in ("Hint 1. Look at the frame's len after", "Hint 2.", "Hint 3."):
        expect(card.get_by_role("button", name="Show solution")).to_be_hidden()
        page.keyboard.press("Enter")
        expect(card).to_contain_text(hint)
    tab_to(page, "Show solution")
    page.keyboard.press("Space")
    expect(card.locator("pre")).to_contain_text('inventory.group_by("sku")')

    go_to(page, "lab.summary()")
    press(page, "Check all again")
    expect(summary).to_contain_text("Passed")
    total = summary.locator("[data-summary] b").inner_text()
    expect(page.locator(".lk-saved [data-summary]")).to_contain_text(total)
    expect(page.locator(".lk-saved:visible")).to_have_count(0)
    jupyterlab.command("docmanager:save")
    return total


def read_the_file(path, total):
    saved = nbformat.read(path, 4)
    forms = [output.get("data", {}) for cell in saved.cells for output in cell.get("outputs", [])]
    last = [form for form in forms if RESULTS_TYPE in form][-1]
    assert total in last["text/plain"]
    assert last[RESULTS_TYPE]["steps"]["2.3"]["status"] == "passed"
    exported, _ = HTMLExporter().from_notebook_node(saved)
    assert total in exported
    assert "widget-view+json" not in exported.partition("<body")[2]


def come_back(jupyterlab, total):
    page = jupyterlab.page
    jupyterlab.open(FIRST_PAGE)
    expect(page.locator(".lk-saved:visible").filter(has_text="Your progress").first).to_contain_text("✓ 2.3")
    jupyterlab.open(UNIT)
    pictures = page.locator(".lk-saved:visible")
    expect(pictures.filter(has_text="2.3 ").first).to_contain_text("Passed")
    expect(pictures.filter(has_text="Hint 1.")).to_have_count(1)
    expect(pictures.last).to_contain_text(total)
    expect(pictures.last).to_contain_text("Run All Cells")
    expect(page.get_by_text("model not found").last).to_be_hidden()
    jupyterlab.rewrite_cell('lab.step("2.3")', 'lab.step("2.3")')
    expect(page.get_by_text("labkit: If a cell above makes `lab`")).to_be_visible()


def finish(jupyterlab):
    page = jupyterlab.page
    run_all(jupyterlab)
    summary, inspector = jupyterlab.panel("Check all again"), jupyterlab.panel("Join inspector")
    expect(summary).to_be_visible()
    expect(inspector).to_contain_text("405dropped")
    inspector.get_by_role("checkbox").press("Space")
    expect(inspector).to_contain_text("0dropped")

    go_to(page, "widgets.inspect_join", "ArrowUp")
    for start in ("stock = ", "lines = ", "backbone = "):
        write(page, start)
    go_to(page, 'lab.step("2.5")')
    press(page, "Run check")
    expect(jupyterlab.card("2.5")).to_contain_text("Passed")

    go_to(page, "lab.summary()")
    press(page, "Check and hand in")
    expect(summary).to_contain_text("Save the notebook now")
    page.keyboard.press("ControlOrMeta+s")
    expect(summary).to_contain_text("Ready to hand in.", timeout=180_000)
    expect(summary.get_by_role("link")).to_be_visible()
    with page.expect_download() as download:
        press(page, "Download")
    assert download.value.suggested_filename == UNIT
    assert FAN_OUT not in download.value.path().read_text(encoding="utf-8")
