import pytest

from labkit.errors import LabkitError
from labkit.review import widgets
from tests.grading.copies.authors import HONEST, SHIPPED, compared, hand_in, renamed, reworded
from tests.review.classes import reviewing
from tests.review.clicking import control, shown

CLASS = {"annika": HONEST["a2"], "boris": renamed(reworded(HONEST["a2"])), "chiara": SHIPPED, "dmitri": HONEST["a4"]}


def pages(folder):
    review = reviewing(folder)
    panel = widgets.marking(review).widget
    found = {}
    for work in review.answers("2.1"):
        found[work.learner] = shown(panel)
        control(panel, "Next").click()
    return found


def test_a_match_stands_beside_the_answer_and_names_nobody(tmp_path):
    compared(tmp_path, CLASS)
    seen = pages(tmp_path)
    assert [name for name, page in sorted(seen.items()) if "A classmate wrote" in page] == ["annika", "boris"]
    assert [name for name, page in seen.items() if "The solution says" in page] == ["chiara"]
    assert "Similar work" not in seen["dmitri"]
    assert "tabla1" in seen["dmitri"].partition("The learner’s code")[2]
    assert "tiny_orders" not in seen["dmitri"]
    assert not any(name in page for name in CLASS for page in seen.values())


def test_a_match_of_a_file_that_does_not_count_is_not_put_beside_another_answer(tmp_path):
    compared(tmp_path, {"annika": HONEST["a2"]}, hand_in(tmp_path, "annika", SHIPPED, file="first.ipynb"))
    page = pages(tmp_path)["annika"]
    assert "eye opener" in page
    assert "The solution says" not in page
    assert "in another file that they handed in" in page


def test_a_damaged_comparison_is_named_and_can_be_deleted(tmp_path):
    compared(tmp_path, CLASS)
    (tmp_path / "similar.json").write_text("{", encoding="utf-8")
    with pytest.raises(LabkitError, match=r"similar\.json is damaged\. Delete it"):
        reviewing(tmp_path)
    (tmp_path / "similar.json").unlink()
    assert len(pages(tmp_path)) == len(CLASS)
