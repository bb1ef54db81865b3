"""Copies of built-in units, changed in their solutions alone and judged with the author's test kit."""

import os

import pytest

from labkit.course import attempts, load_course
from labkit.course.authoring.audit import release_handout
from labkit.course.authoring.new import write_copy
from labkit.course.scenario import Scenario
from labkit.course.testing import take
from tests.course.authoring.writing import edit


def test_unit_3_with_60_points_for_high_risk(tmp_path):
    write_copy(tmp_path, load_course(), 3)
    edit(tmp_path / "solutions" / "03-score-it-in-code.ipynb", {"then(50)": "then(60)"})
    assert all(verdict.is_done for verdict in take(tmp_path, 3, {"then(60)": "then(30 + 30)"}).values())
    shipped = take(tmp_path, 3, {"then(60)": "then(50)"})
    assert [number for number, verdict in shipped.items() if not verdict.is_done] == ["3.2"]
    assert "risk_score" in shipped["3.2"].seen


@pytest.mark.parametrize("number", [2, 3])
def test_a_copy_has_the_units_steps_and_feeds_but_none_of_its_untrue_text(tmp_path, number):
    def outline(course):
        return [(step.number, step.points, step.hints, step.evidence) for step in course.unit(number).steps]

    def feeds(course):
        with attempts.start(tmp_path / course.name, course.unit(number), Scenario(), handout(course)) as workspace:
            return {name: workspace.read(name).to_dicts() for name in handout(course)}

    def handout(course):
        return course.unit(number).handout(Scenario())

    write_copy(tmp_path, load_course(), number)
    assert outline(load_course(tmp_path)) == outline(load_course())
    assert feeds(load_course(tmp_path)) == feeds(load_course())
    text = next(tmp_path.glob("solutions/*.ipynb")).read_text(encoding="utf-8")
    assert "One row per order**" not in text
    assert "**Next:**" not in text


@pytest.mark.skipif(not os.environ.get("LABKIT_TEST_SEEDS"), reason="slow; set LABKIT_TEST_SEEDS")
@pytest.mark.parametrize("number", [2, 3])
def test_a_copy_releases_as_it_stands(tmp_path, number):
    write_copy(tmp_path / "course", load_course(), number)
    release_handout(load_course(tmp_path / "course"), tmp_path / "handout")
    assert load_course(tmp_path / "handout").numbers == (number,)
