import itertools
import json

import pytest

from labkit.errors import LabkitError
from labkit.grading.copies.reports import write_similar
from labkit.grading.gradebook.records import Learner
from labkit.grading.gradebook.scores import score_folder
from tests.grading.copies.authors import (
    HONEST,
    SHIPPED,
    SOLVED,
    answer_of,
    answering,
    compared,
    hand_in,
    pairs,
    renamed,
    reordered,
    reworded,
)
from tests.review.classes import COURSE, UNIT

DISGUISES = {
    "none": lambda cells: cells,
    "renamed": renamed,
    "reworded": reworded,
    "renamed and reworded": lambda cells: renamed(reworded(cells)),
    "renamed and reordered": lambda cells: renamed(reordered(cells)),
}
FRESH = "I joined the tables as the notebook suggests, and it worked."
OTHER = "Nothing is dropped or repeated by these three joins of mine."


def test_no_honest_pair_is_reported(tmp_path):
    assert len(HONEST) == 33
    assert compared(tmp_path, HONEST) == []
    assert (tmp_path / "similar.csv").read_text(encoding="utf-8") == "unit,learner,other,kind,evidence\n"
    assert "No work is more alike" in (tmp_path / "similar.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("names", [("a1", "b2"), ("a0", "b0"), ("a1", "b1"), ("a5", "b3"), ("a1", "c2")])
def test_the_closest_honest_pairs_pass_with_no_class_to_show_what_is_common(tmp_path, names):
    assert compared(tmp_path, {name: HONEST[name] for name in names}) == []


@pytest.mark.parametrize("disguise", DISGUISES.values(), ids=DISGUISES)
def test_a_copy_of_each_learner_is_reported_and_nothing_else(tmp_path, disguise):
    copies = {f"{name} copy": disguise(cells) for name, cells in HONEST.items()}
    assert pairs(compared(tmp_path, HONEST | copies)) == {(name, f"{name} copy") for name in HONEST}


def test_each_part_of_a_notebook_is_evidence_by_itself(tmp_path):
    sentence = "Inventory is the sneaky one: same SKU in several warehouses, so the dollars would get counted two or"
    comments = "\n".join(
        line[line.index("#") :] for line in "\n".join(HONEST["b4"].values()).split("\n") if "#" in line
    )
    work = {
        "answer": answering(SOLVED, answer_of(reworded(HONEST["a4"]))),
        "code": answering(renamed(HONEST["a6"]), FRESH),
        "comments": answering(SOLVED, OTHER) | {"cell-05": comments},
        "sentence": answering(SOLVED, f"{sentence} more times. " + " ".join(map(str, range(80)))),
    }
    found = compared(tmp_path, HONEST | work)
    assert {(row["learner"], row["other"], row["kind"]) for row in found if "comments" not in row.values()} == {
        ("a4", "answer", "answer"),
        ("a6", "code", "code"),
        ("a2", "sentence", "answer"),
    }
    assert ["Comments:" in row["evidence"] for row in found if row["other"] == "comments"] == [True]


def test_those_who_took_the_solution_are_paired_with_it_and_not_with_each_other(tmp_path):
    work = {"as it is": SHIPPED, "markers only": SHIPPED | answering({}, FRESH), "unmarked": SOLVED}
    work |= {f"reworded {seed}": renamed(reworded(SOLVED, seed)) for seed in range(12)}
    found = compared(tmp_path, HONEST | work)
    assert pairs(found) == {(name, "solution") for name in work}
    assert [row["kind"] for row in found if row["learner"] == "as it is"] == ["answer", "code"]


def test_what_the_course_showed_proves_nothing(tmp_path):
    shown = " ".join([*UNIT.step("2.1").hints, *UNIT.step("2.1").rubric])
    quoting = answering(SOLVED, shown) | {"cell-05": f"# {UNIT.step('2.6').hints[1]} {UNIT.step('2.5').hints[1]}"}
    assert compared(tmp_path, {"ann": quoting, "bo": quoting}) == []


def test_identical_files_are_reported_unless_they_are_the_starter(tmp_path):
    one_line = {"cell-22": SOLVED["cell-22"]}
    same = [hand_in(tmp_path, name, one_line, by="ann") for name in ("ann", "bo")]
    untouched = [hand_in(tmp_path, name, {}, by="nobody") for name in ("cy", "di")]
    [row] = compared(tmp_path, {"ed": one_line}, *same, *untouched)
    assert list(row.values()) == ["2", "ann", "bo", "code", "The two files are identical, byte for byte."]


def test_own_resubmissions_are_no_copies_and_hide_none(tmp_path):
    again = [hand_in(tmp_path, "a2", reworded(HONEST["a2"], n), file=f"try-{n}.ipynb") for n in range(8)]
    assert compared(tmp_path, HONEST, *again) == []
    first_try = hand_in(tmp_path, "b2", HONEST["a2"], file="a-first-try.ipynb")
    assert [(row["other"], row["kind"]) for row in compared(tmp_path, {}, first_try)] == [
        ("b2", "answer"),
        ("b2", "code"),
    ]


def test_one_person_under_two_ids_is_no_pair_and_namesakes_are_told_apart(tmp_path):
    ids = [Learner("Ann Lee", "canvas", "1"), Learner("Ann Lee", "canvas", "2")]
    found = compared(tmp_path / "two", {}, *(hand_in(tmp_path / "two", each, HONEST["a2"]) for each in ids))
    assert pairs(found) == {("Ann Lee (1)", "Ann Lee (2)")}
    (tmp_path / "roster.csv").write_text("name,id\nAnn Lee,1\n", encoding="utf-8")
    one = [ids[0], Learner("Ann Lee", "moodle", "77")]
    assert compared(tmp_path, {}, *(hand_in(tmp_path, each, HONEST["a2"]) for each in one)) == []


@pytest.mark.parametrize("size", [4, 40])
def test_everybody_in_a_group_is_reported_with_a_few_of_the_others(tmp_path, size):
    group = {f"group {n:02}": reworded(HONEST["a0"], n, every=25) for n in range(size)}
    others = {name: cells for name, cells in HONEST.items() if name != "a0"}
    found = pairs(compared(tmp_path, others | group))
    assert set(itertools.chain(*found)) == set(group)
    assert 6 <= len(found) <= 4 * size


def test_learners_words_stay_text(tmp_path):
    cells = answering(
        {"cell-05": "%%time\n'''<img src=x>\ndef ("}, f"<script>alert(1)</script> {answer_of(HONEST['a2'])}"
    )
    [row, *_] = compared(tmp_path, {"=1+1": cells, "<b>bo": cells})
    assert "'=1+1" in row.values()
    page = (tmp_path / "similar.html").read_text(encoding="utf-8")
    assert "<mark>" in page
    assert not any(tag in page for tag in ("<script", "<img", "<b>bo"))


def test_the_order_of_the_files_changes_nothing(tmp_path):
    work = HONEST | {f"copy {n}": reworded(HONEST["a2"], n) for n in range(6)}
    assert compared(tmp_path / "one", work) == compared(tmp_path / "other", dict(reversed(work.items())))


def test_a_file_that_cannot_be_written_is_named(tmp_path):
    compared(tmp_path, {"ann": HONEST["a0"]})
    (tmp_path / "similar.csv").unlink()
    (tmp_path / "similar.csv").mkdir()
    with pytest.raises(LabkitError, match=r"similar\.csv.*The grades are written"):
        write_similar(tmp_path, COURSE, score_folder(tmp_path))
    assert json.loads((tmp_path / "similar.json").read_bytes())["pairs"] == []
