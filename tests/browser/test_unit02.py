from playwright.sync_api import expect

from tests.course.taking import solution_cells

UNIT = "02-join-the-backbone.ipynb"


def solved(containing):
    return next(cell for cell in solution_cells(2) if containing in cell)


def test_a_wrong_join_is_diagnosed_and_passes_after_the_fix(jupyterlab):
    jupyterlab.open(UNIT)
    jupyterlab.run_all()
    card = jupyterlab.card("2.5")
    expect(card).to_contain_text("Not started")
    expect(jupyterlab.page.locator(".lk-failed, [data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)

    for blank in ("lab.declare_grain(", "clean_shipments = "):
        jupyterlab.rewrite_cell(blank, solved(blank))
    jupyterlab.rewrite_cell("stock = ...", "stock = inventory  # as it is")
    for blank in ("lines = ", "backbone = "):
        jupyterlab.rewrite_cell(blank, solved(blank))
    card.get_by_role("button", name="Run check").click()
    expect(card).to_contain_text("appears once per warehouse; exposure is overstated by $")
    expect(card.locator("tr")).to_have_count(1 + 5)

    card.get_by_role("button", name="Hint 1").click()
    expect(card).to_contain_text("Hint 1. Look at the frame's len after")
    expect(card.get_by_role("button", name="Show solution")).to_be_hidden()
    for hint in ("Hint 2", "Hint 3", "Show solution"):
        card.get_by_role("button", name=hint).click()
    expect(card.locator("pre")).to_contain_text('inventory.group_by("sku")')

    jupyterlab.rewrite_cell("as it is", solved("stock = inventory.group_by"))
    for cell in ("lines = ", "backbone = "):
        jupyterlab.rewrite_cell(cell, solved(cell))
    card.get_by_role("button", name="Run check").click()
    expect(card).to_contain_text("Passed")

    inspector = jupyterlab.panel("Join inspector")
    expect(inspector).to_contain_text("405dropped")
    inspector.get_by_role("checkbox").check()
    expect(inspector).to_contain_text("0dropped")

    jupyterlab.open("00-start-here.ipynb")
    jupyterlab.run_all()
    expect(jupyterlab.panel("Your progress")).to_contain_text("✓ 2.5")


def test_markup_in_a_learners_data_stays_text(jupyterlab):
    frames = "a = pl.DataFrame({'<i>k</i>': ['<img src=x>', '$x$ and $y$']}); b = a.clear()"
    jupyterlab.open_cells(f"import polars as pl; from labkit import widgets\n{frames}\nwidgets.inspect_join(a=a, b=b)")
    jupyterlab.run_all()
    inspector = jupyterlab.panel("Join inspector")
    expect(inspector).to_contain_text("<img src=x>")
    expect(inspector).to_contain_text("$x$ and $y$")
    expect(inspector.locator(".lk-html img, .lk-html i")).to_have_count(0)
