import re

from playwright.sync_api import expect

from tests.course.taking import solution_cells

FORM = 'widgets.action_form(lab.workspace, "escalate-order", user="buyer", order=worst_order("APAC"), min_score=70)'


def open_form(jupyterlab, *then):
    """Unit 6's solution as far as the criteria, with no card, and then the form."""
    cells = solution_cells(6, {"display(": "("})
    cells = [cell for cell in cells[: cells.index('lab.step("6.4")')] if not cell.startswith("lab.step")]
    jupyterlab.open_cells("%%capture\n" + "\n".join(cells), FORM, *then)
    jupyterlab.run_all()
    return jupyterlab.panel("Action: escalate-order")


def test_the_edit_shows_while_the_build_runs_and_the_link_follows_it(jupyterlab):
    form = open_form(jupyterlab, 'print("nothing")')
    apply, details = form.get_by_role("button", name="Apply"), form.locator(".lk-run-details")
    edited = form.locator(".lk-tr").filter(has_text=re.compile("Escalated"))

    form.get_by_label("Apply as").select_option(label="intern")
    apply.click()
    expect(form).to_contain_text("nothing changed and nothing started. Only buyers escalate orders.")
    expect(edited).to_have_count(0)

    form.get_by_label("Apply as").select_option(label="buyer")
    apply.dblclick()
    expect(edited).to_contain_text(re.compile(r"▶ Running\s*Escalated\s*buyer"))
    edited.get_by_role("button").click()
    expect(details).to_contain_text("region=APAC")
    expect(edited).to_contain_text("✓ Succeeded")
    expect(details).to_contain_text("watchlist: SUCCEEDED")
    expect(form).to_contain_text("ws.as_user('buyer').ontology.apply('escalate-order', order='PO-")

    apply.click()
    edited.get_by_role("button", name="○ Ignored").click()
    expect(details).to_contain_text("Nothing was stale")

    form.get_by_label("min_score").fill("101")
    apply.click()
    edited.get_by_role("button", name="✗ Failed").click()
    expect(details).to_contain_text("the watchlist is not empty")
    expect(details).to_contain_text("Succeeded, which means only that a build started")

    chosen = form.get_by_label("order", exact=True).input_value()
    form.get_by_label("min_score").fill("60")
    form.get_by_placeholder("Search Order").fill("EMEA")
    apply.click()
    expect(form).to_contain_text(f"order='{chosen}', min_score=60")
    expect(form.get_by_label("order", exact=True)).to_have_value(chosen)

    jupyterlab.rewrite_cell('print("nothing")', 'print("edits:", ontology.objects("Order")["status"].count())')
    expect(jupyterlab.page.locator(".jp-OutputArea").last).to_contain_text("edits: 0")
