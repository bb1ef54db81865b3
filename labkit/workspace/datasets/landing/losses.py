"""Refusing a type that would lose what tells two values apart, within a file or from the files before it."""

from typing import NoReturn, Protocol

import polars as pl

from labkit.workspace.datasets.landing.layout import Table
from labkit.workspace.datasets.landing.notation import Destination, Notation
from labkit.workspace.datasets.landing.spellings import PREFIXED, first_match

TENTHS = r"\.([1-9]0*)$"


class ColumnInHand(Protocol):
    """A column that is being given its type."""

    values: pl.Series
    table: Table
    destination: Destination
    wanted: pl.DataType | None
    is_chosen: bool
    currency: str

    def refuse(self, faults: pl.Series, problem: str) -> NoReturn: ...


def hold_number(column: ColumnInHand, plain: pl.Series, numbers: pl.Series) -> Notation:
    """Refuses numbers that lose something of `plain`, their digits. Returns what later files are to be held to."""
    name = column.values.name
    is_text = column.values.dtype == pl.String
    earlier = column.destination.notations.get(name, Notation())
    currency = column.currency
    if currency and earlier.currency not in ("", currency):
        column.refuse(
            column.values.str.contains(currency, literal=True),
            f"but the dataset's amounts are in {earlier.currency}. Convert them, or keep the signs: "
            f'land the dataset again as a SNAPSHOT with types={{"{name}": pl.String}}.',
        )
    if column.is_chosen:
        return Notation(currency, is_quantity=True)
    again = " in a SNAPSHOT of the whole dataset" if column.wanted else ""
    fix = (
        f'Pass types={{"{name}": pl.{numbers.dtype}}} if these are quantities, '
        f'or types={{"{name}": pl.String}}{again} if they are keys.'
    )
    if numbers.dtype.is_float() and not column.values.dtype.is_float():
        digits_held = 15 if numbers.dtype == pl.Float64 else 7
        if (long := plain.str.contains(rf"^[-+]?[0-9]{{{digits_held + 1}}}")).any():
            column.refuse(long, f"which has too many digits to stand beside fractions. {fix}")
    if is_text and column.wanted and (prefixed := column.values.str.contains(rf"^\s*({PREFIXED})\s*$")).any():
        column.refuse(prefixed, f"which would lose its first character as a number. {fix}")
    if currency or earlier.is_quantity or not is_text:
        return Notation(currency, is_quantity=bool(currency))
    if numbers.dtype.is_integer() and not (column.wanted and first_match(plain, "[.eE]")):
        return Notation()
    return Notation(tenths=_hold_fractions(column, plain, numbers, earlier, fix))


def _hold_fractions(
    column: ColumnInHand, plain: pl.Series, numbers: pl.Series, earlier: Notation, fix: str
) -> list[str]:
    """As keys, 1.1 and 1.10 are two values. Returns the ways in which the column writes tenths."""
    firsts = plain.arg_unique()
    distinct = plain.gather(firsts)
    if numbers.gather(firsts).n_unique() < len(distinct):
        # A plus says nothing, and nor does the minus that rounding leaves before a zero.
        refuse_merged(column, numbers, plain.str.replace(r"^\+|^-([0.]+)$", "$1"), fix)
    tens = distinct.filter(distinct.str.ends_with(".10"))
    if len(tens) and len(counted := tens.filter(tens.str.replace("10$", "9").is_in(distinct.implode()))):
        column.refuse(plain == counted[0], f"which may be the key that follows {counted[0][:-2]}9. {fix}")
    tenths = sorted(distinct.str.extract(TENTHS).drop_nulls().unique())
    if respelt := [new for new in tenths if any(old != new and old[0] == new[0] for old in earlier.tenths)]:
        is_known = numbers.is_in(column.destination.values(column.values.name).implode())
        if (rivals := is_known & plain.str.extract(TENTHS).is_in(respelt)).any():
            column.refuse(
                rivals, f"which would become the same as a value that an earlier file spells otherwise. {fix}"
            )
    return tenths


def refuse_merged(column: ColumnInHand, values: pl.Series, spellings: pl.Series, fix: str) -> None:
    """Refuses two spellings that would become one value."""
    if (rivals := spellings.is_first_distinct() & ~values.is_first_distinct()).any():
        first = (values == values.filter(rivals)[0]).arg_true()[0]
        place = column.table.place(first)
        column.refuse(rivals, f"which would become the same as {column.values[first]!r} on {place}. {fix}")
