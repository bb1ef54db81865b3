"""The diagnosis on slips that were written without sight of its code. `labels.WORDS` follows its wording."""

import pytest

from labkit.checks.verdict import Status
from tests.slips.labels import Label, label
from tests.slips.measure import CASES, EXERCISES

# The slips whose cause the diagnosis need not find, or need find only in part.
UNNAMED = {
    "Air Charter counted as Air",
    "one sitting kept for each student",
    "unique on the customer",
    "right join to doctors",
    "one payment kept for each visit",
    "the wrong threshold",
    "share of long waits for their count",
    "inner join to doctors + a wait of just 30 is long",
    "inner join to payments + median wait for the mean",
}


@pytest.mark.parametrize("library", ["polars", "pandas"])
@pytest.mark.parametrize("exercise", EXERCISES, ids=lambda exercise: exercise.name)
def test_a_right_solution_passes(exercise, library):
    assert exercise.verdict(library).status == Status.PASSED


@pytest.mark.parametrize("name", CASES)
def test_a_slip_gets_its_true_cause_and_no_other(name):
    exercise, library, slip = CASES[name]
    verdict = exercise.verdict(library, slip)
    assert verdict.status == Status.FAILED
    found = label(slip, verdict)
    assert found != Label.FALSE, verdict.cause
    assert found == Label.TRUE or slip.cause in UNNAMED, verdict.cause
