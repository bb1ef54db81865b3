"""Each view, clicked in JupyterLab. The tests share a kernel, and each opens its own unit in it."""

import json
import re
import zipfile

from playwright.sync_api import expect

from labkit.checks.verdict import Status, Verdict
from labkit.course import checklist, load_course
from tests.course.taking import solution_cells

IMPORTS = "import labkit\nfrom labkit import widgets\n"
FORM = 'widgets.action_form(lab.workspace, "escalate-order", user="buyer", order=worst_order("APAC"), min_score=70)'
CONTRAST = """badge => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    const paint = colour => {
        canvas.fillStyle = colour;
        canvas.fillRect(0, 0, 1, 1);
        const linear = [...canvas.getImageData(0, 0, 1, 1).data].map(
            byte => byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05;
    };
    const layers = [];
    for (let node = badge; node; node = node.parentElement) layers.unshift(getComputedStyle(node).backgroundColor);
    const behind = layers.map(paint).at(-1);
    const text = paint(getComputedStyle(badge).color);
    return Math.max(text / behind, behind / text);
}"""


def quietly(cells, until):
    """One cell with all of a solution's that come before a step's card, less the other cards."""
    cells = cells[: cells.index(f'lab.step("{until}")')]
    return "%%capture\n" + "\n".join(cell for cell in cells if not cell.startswith("lab.step"))


def press(panel, label):
    panel.get_by_role("button", name=label, exact=True).click()


def test_the_edit_shows_while_the_build_runs_and_the_link_follows_it(jupyterlab):
    jupyterlab.run_cells(quietly(solution_cells(6, {"display(": "("}), until="6.4"), FORM, "# afterwards")
    form = jupyterlab.panel("Action: escalate-order")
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
    jupyterlab.rewrite_cell(
        "# afterwards", "from labkit.widgets import actions; actions.BEAT_SECONDS = 0.01  # afterwards"
    )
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

    jupyterlab.rewrite_cell("# afterwards", 'print("edits:", ontology.objects("Order")["status"].count())')
    expect(jupyterlab.page.locator(".jp-OutputArea").last).to_contain_text("edits: 0")


def test_the_schedule_views_operate_a_copy_and_leave_the_workspace_alone(jupyterlab):
    jupyterlab.run_cells(
        IMPORTS + "ws = labkit.open_unit(5).workspace",
        'widgets.lineage(ws, "open_orders")',
        'widgets.schedule_timeline(ws, "port-queues")',
        "widgets.schedule_browser(ws)",
        "# afterwards",
    )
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


def test_an_uncertain_run_shows_beside_the_commit_that_it_made(jupyterlab):
    jupyterlab.run_cells(IMPORTS + 'widgets.workload_view(labkit.open_unit(7).workspace.workloads.get("alerts"))')
    view = jupyterlab.panel("incremental SQL workload")
    expect(view.locator(".lk-read")).to_have_count(1)
    view.get_by_label("Next commit").select_option(label="loses its reply")
    view.get_by_role("button", name="Run again").click()
    expect(view).to_contain_text("Uncertain")
    expect(view.locator(".lk-read")).to_have_count(2)
    expect(view).to_contain_text('ws.workloads.get("alerts").run(fault="lost reply")')
    view.get_by_role("button", name="Start again").click()
    expect(view.locator(".lk-read")).to_have_count(1)


def test_the_card_shows_each_planted_bug_in_a_table(jupyterlab):
    cells = solution_cells(10, {"    test_no_stock_is_zero,\n": ""})
    jupyterlab.run_cells(quietly(cells, until="10.2"), 'lab.step("10.2")')
    card = jupyterlab.card("10.2")
    expect(card).to_contain_text("Your tests caught 6 of 7 planted bugs.")
    expect(card.locator("tr")).to_have_count(1 + 6)
    expect(card.locator(".lk-part")).to_contain_text("No stock gives null, not 0")
    expect(card.locator(".lk-part")).to_contain_text("Write one with a shipped SKU that no warehouse holds.")


def test_markup_in_a_learners_data_stays_text(jupyterlab):
    frames = "a = pl.DataFrame({'<i>k</i>': ['<img src=x>', '$x$ and $y$']}); b = a.clear()"
    jupyterlab.run_cells(f"{IMPORTS}import polars as pl\n{frames}\nwidgets.inspect_join(a=a, b=b)")
    inspector = jupyterlab.panel("Join inspector")
    expect(inspector).to_contain_text("<img src=x>")
    expect(inspector).to_contain_text("$x$ and $y$")
    expect(inspector.locator(".lk-html img, .lk-html i")).to_have_count(0)


def test_the_file_to_upload_holds_the_data_and_the_check_names_a_crashed_cell(jupyterlab):
    (jupyterlab.server.folder / "sales.csv").write_text("id\n1\n", encoding="utf-8")
    jupyterlab.run_cells(
        "import labkit; lab = labkit.open_unit(8); lab.workspace.land('raw/sales', 'sales.csv');",
        "lab.summary()",
        "1 / 0",
    )
    summary = jupyterlab.panel("Check all again")
    press(summary, "Check and hand in")
    expect(summary).to_contain_text("Save the notebook now")
    jupyterlab.page.keyboard.press("ControlOrMeta+s")
    expect(summary).to_contain_text(re.compile("[Rr]eady to hand in|That did not work"), timeout=180_000)
    assert "Not ready" in summary.inner_text()
    expect(summary).to_contain_text("which begins 1 / 0, crashed")
    with jupyterlab.page.expect_download() as download:
        summary.get_by_role("link", name="Download").click()
    with zipfile.ZipFile(download.value.path()) as upload:
        assert upload.read("sales.csv") == (jupyterlab.server.folder / "sales.csv").read_bytes()
        assert len(json.loads(upload.read(upload.namelist()[0]))["cells"]) == 3


def test_views_keep_their_keys_and_their_contrast_and_say_when_their_attempt_is_over(jupyterlab):
    jupyterlab.run_cells(
        IMPORTS + "lab = labkit.open_unit(2)",
        "widgets.inspect_join(orders=lab.read('raw/orders'), suppliers=lab.read('raw/suppliers'))",
        "labkit.course_map()",
        "pass",
    )
    inspector = jupyterlab.panel("Join inspector")
    kind = inspector.get_by_role("combobox", name="Type")
    before = kind.input_value()
    kind.press("ArrowDown")
    expect(kind).not_to_have_value(before)
    for key in "dd":
        kind.press(key)
    expect(jupyterlab.page.locator(".jp-CodeCell")).to_have_count(4)

    stored = {"2.1": "attested", "2.2": "passed", "2.3": "failed", "2.4": "unknown"}
    checklist.save(
        jupyterlab.server.folder, load_course().name, {step: Verdict(Status(stored[step]), "") for step in stored}
    )
    progress = jupyterlab.panel("Your progress")
    expect(progress).to_contain_text("? 2.4")
    for theme in ("Dark", "Light"):
        jupyterlab.theme(theme)
        assert min(badge.evaluate(CONTRAST) for badge in progress.locator(".lk-badge", has_text="2.").all()) >= 4.5

    jupyterlab.rewrite_cell("pass", "lab = labkit.open_unit(2)")
    expect(inspector).to_contain_text("This shows an earlier attempt")
    jupyterlab.page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(jupyterlab.page.locator(".lk-saved:visible")).to_have_count(2)
    expect(inspector).to_be_hidden()
