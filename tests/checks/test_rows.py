from decimal import Decimal
from math import inf, nan

import polars as pl
import pytest

from labkit.checks.rows import same_rows


def agree(found, right, **options):
    tables = (pl.DataFrame({"value": values}).with_row_index("id") for values in (found, right))
    return same_rows(*tables, ["id"], **options).status == "passed"


@pytest.mark.parametrize(
    ("found", "right"),
    [
        ([0.1 + 0.2], [0.3]),
        ([0.1 + 0.2 - 0.3, 5.0], [0.0, 5.0]),
        ([nan, inf, None], [nan, inf, None]),
        ([3.0], [3]),
        ([Decimal("3.00")], [3]),
        (pl.Series([0.1], dtype=pl.Float32), [0.1]),
        ([0.1], pl.Series([0.1], dtype=pl.Float32)),
    ],
)
def test_the_noise_of_arithmetic_and_the_width_of_a_type_do_not_matter(found, right):
    assert agree(found, right)


@pytest.mark.parametrize(
    ("found", "right"),
    [
        ([0.0014], [0.0003]),
        ([2e-20], [1e-20]),
        ([123456789012345678], [123456789012345679]),
        ([Decimal("1.001")], [Decimal("1.002")]),
        ([[1]], [1]),
    ],
)
def test_any_other_difference_does(found, right):
    assert not agree(found, right)


@pytest.mark.parametrize("money", [[], ["value"]])
@pytest.mark.parametrize("special", [nan, inf, None])
def test_no_number_matches_what_is_not_one(special, money):
    assert not agree([7.0, 1.0], [special, 1.0], money=money)
    assert not agree([special, 1.0], [7.0, 1.0], money=money)


def test_only_money_may_be_rounded_to_the_cent():
    assert agree([1.23], [1.234], money=["value"])
    assert not agree([1.24], [1.234], money=["value"])
    assert not agree([1.23], [1.234])
