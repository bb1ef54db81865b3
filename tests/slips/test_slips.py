"""The diagnosis on slips that were written without sight of its code. `labels.WORDS` follows its wording."""

import pytest

from labkit.checks.verdict import Status
from tests.slips.labels import Label, label
from tests.slips.measure import CASES, EXERCISES

# The slips whose cause the diagnosis need not find.
UNNAMED = {
    "early days count as late days",
    "Air Charter counted as Air",
    "one sitting kept for each student",
    "price not multiplied by units",
    "unique on the customer",
    "both copies of a re-sent sale dropped",
    "percentage not divided by 100",
    "manual readings stacked twice",
}

# Known faults: the diagnosis gives these a false cause.
MISNAMED = {
    "late lines filtered before grouping",
    "best sitting kept, not the last",
    "outer join to sittings",
    "mean of the sittings",
    "discount left out",
    "manual readings left out",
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
    if slip.cause in MISNAMED and found != Label.TRUE:
        pytest.xfail(verdict.cause)
    assert found != Label.FALSE, verdict.cause
    assert found == Label.TRUE or slip.cause in UNNAMED, verdict.cause
