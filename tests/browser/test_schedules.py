"""The lineage graph, the schedule timeline and the schedule browser, clicked in JupyterLab."""

from playwright.sync_api import expect

OPEN = "import labkit\nfrom labkit import widgets\nws = labkit.open_unit(5).workspace"


def press(panel, label):
    panel.get_by_role("button", name=label, exact=True).click()


def test_the_three_widgets_operate_a_copy_and_leave_the_workspace_alone(jupyterlab):
    jupyterlab.open_cells(
        OPEN,
        'widgets.lineage(ws, "open_orders")',
        'widgets.schedule_timeline(ws, "port-queues")',
        "widgets.schedule_browser(ws)",
        "# afterwards",
    )
    jupyterlab.run_all()
    operate_from_the_lineage(jupyterlab.panel("Lineage"))
    move_the_clock(jupyterlab.panel("Schedule port-queues"))
    search(jupyterlab.panel("Schedule browser"))
    jupyterlab.rewrite_cell("# afterwards", 'print("paused:", ws.schedule("open-orders").paused, ws.clock.now)')
    expect(jupyterlab.page.get_by_text("paused: True 2027-10-25 08:00")).to_be_visible()


def operate_from_the_lineage(panel):
    node = panel.locator('[data-dataset="open_orders"]')
    expect(node).to_have_attribute("data-freshness", "stale")
    press(panel, "Resume")
    press(panel, "Run now")
    expect(node).to_have_attribute("data-freshness", "building")
    press(panel, "+10 min")
    expect(node).to_have_attribute("data-freshness", "up to date")
    press(panel, "Edit")
    for code, shown in [('cron("0 25 * * *")', "not a cron expression"), ('cron("0 7 * * *")', "at 07:00 every day")]:
        panel.get_by_label("Trigger", exact=True).fill(code)
        press(panel, "Save")
        expect(panel).to_contain_text(shown)
    expect(panel.locator("pre")).to_contain_text('ws.schedule("open-orders").edit(trigger=cron("0 7 * * *", "UTC")')
    press(panel, "Start again")
    expect(node).to_have_attribute("data-freshness", "stale")


def move_the_clock(panel):
    expect(panel.locator("[data-run]")).to_have_count(28)
    expect(panel.locator('[data-build="FAILED"]')).to_have_count(1)
    press(panel, "Resume")
    press(panel, "+1 day")
    expect(panel.locator("[data-run]")).to_have_count(32)
    panel.get_by_label("Try a cron").fill("30 2 * * 0")
    panel.get_by_label("Zone").fill("Europe/Amsterdam")
    expect(panel.get_by_text("Sun 31 Oct 2027, 02:30")).to_have_count(2)


def search(panel):
    query, found = panel.get_by_label("Query"), panel.locator("[data-found]")
    expect(query).to_have_value("editor=learner")
    panel.get_by_label("Last editor").select_option("any")
    panel.get_by_label("State").select_option("paused")
    expect(query).to_have_value("paused=true")
    expect(found).to_have_attribute("data-found", "8")
    query.fill("'editor=logistics&editor=procurement&name=queues'")
    query.press("Enter")
    expect(found).to_have_attribute("data-found", "1")
    expect(panel.get_by_label("Last editor")).to_have_value("logistics or procurement")
    expect(panel.get_by_label("State")).to_have_value("either")
