"""The form's less common shapes. tests/browser/test_views.py drives the course's own in Chromium."""

import asyncio
from datetime import date

from labkit import widgets
from labkit.actions import Parameter, create, delete, param
from labkit.widgets import actions
from tests.widgets.clicking import code, control, parts, press, text
from tests.workspace.ontology.docks import FORM, START, furnish


def test_objects_are_made_and_deleted_on_the_copy_and_their_text_stays_text(ws):
    ontology = furnish(ws).ontology
    ontology.create_object_type("Dock", "docks", "dock", edit_only={"open": "boolean", "days": "date[]"})
    parameters = {
        "old": Parameter("Dock[]"),
        "name": Parameter("string"),
        "open": Parameter("boolean"),
        "days": Parameter("date[]", required=False),
    }
    rules = [delete("old"), create("Dock", dock=param("name"), open=param("open"), days=param("days"))]
    ontology.create_action_type("merge", parameters=parameters, rules=rules)
    form = widgets.action_form(ws, "merge", old=["A", "B"], open=False, days=[date(2027, 5, 4)]).widget
    control(form, "Apply").click()
    assert "name needs a value" in text(form)
    control(form, "name").value = "<b>AB"
    control(form, "Apply").click()
    assert control(form, "old").options == ("<b>AB", "C")
    assert "&lt;b&gt;AB" in text(form) and "<b>AB" not in text(form)
    assert "open=False, days=[&#39;2027-05-04&#39;]" in text(form)
    assert ontology.objects("Dock")["dock"].to_list() == ["A", "B", "C"]


def test_a_run_that_no_property_holds_still_gets_a_live_link(ws, monkeypatch):
    monkeypatch.setattr(actions, "BEAT_SECONDS", 0)
    furnish(ws).ontology.create_action_type("survey", parameters=FORM, rules=[START])

    async def watch():
        form = widgets.action_form(ws, "survey", dock="C", least=1).widget
        control(form, "Apply").click()
        link = control(form, "▶ Running")
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        link.click()
        return link.description, text(form)

    status, shown = asyncio.run(watch())
    assert status == "✓ Succeeded"
    assert "port=Santos" in shown
    assert ws.schedule("survey").runs() == []


def test_a_search_never_changes_what_apply_acts_on(ws):
    ontology = furnish(ws).ontology
    ontology.create_action_type("remove", parameters={"dock": Parameter("Dock")}, rules=[delete("dock")])
    form = widgets.action_form(ws, "remove", dock="A").widget
    search = next(part for part in parts(form) if getattr(part, "placeholder", "") == "Search Dock objects")
    search.value = "<nowhere>"
    assert "No Dock matches “&lt;nowhere&gt;”" in text(form)
    search.value = "Santos"
    assert [key for _, key in control(form, "dock").options] == ["A", "C"]
    press(form, "Apply")
    assert code(form).endswith("apply('remove', dock='A')")
    assert search.value == ""


def test_a_double_click_starts_one_run(ws, monkeypatch):
    monkeypatch.setattr(actions, "BEAT_SECONDS", 0)
    furnish(ws).ontology.create_action_type("survey", parameters=FORM, rules=[START])

    async def click_twice_and_then_once():
        form = widgets.action_form(ws, "survey", dock="C", least=1).widget
        press(form, "Apply", "Apply")
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        link = control(form, "✓ Succeeded")
        press(form, "Apply")
        return link.description

    assert asyncio.run(click_twice_and_then_once()) == "○ Ignored"
