"""Finding rows that add up other rows. Landed as data, they would count twice."""

from typing import Any, Literal, NoReturn

import polars as pl

from labkit.errors import Refused
from labkit.workspace.datasets.landing.layout import PART_OF_TOTAL, TOTAL, Table, refuse_last_row
from labkit.workspace.datasets.landing.options import Options

SUBTOTAL = r"(?i)\b(sub[ -]?total|zwischensumme)\b"
ROUNDING = 1e-4  # how far, as a share, a total may be from the sum of rounded fractions


def refuse_sums(rows: pl.DataFrame, table: Table, options: Options) -> None:
    """`rows` are the table's, typed. A word alone proves nothing, since a supplier may be called Total."""
    amounts = [column for column in rows if column.dtype.is_numeric()]
    texts = [column for column in rows if column.dtype == pl.String]
    has_word = rows.select(pl.col(pl.String).str.join("\n").str.contains(PART_OF_TOTAL.pattern))
    suspects = [_labelled_sums(column, rows, amounts) for column in texts if has_word[0, column.name]]
    suspects += [_unlabelled_sums(column, amounts) for column in rows if _has_gaps(column)]
    if found := [index for indexes in suspects for index in indexes.head(1)]:
        if min(found) == rows.height - 1 and options.footer is None:
            refuse_last_row(table)
        _refuse_subtotal(table, min(found))
    if texts and options.footer is None and _is_a_sum(-1, amounts):
        refuse_last_row(table)
    if texts and _is_a_sum(0, amounts):
        _refuse_subtotal(table, 0)


def _refuse_subtotal(table: Table, index: int) -> NoReturn:
    raise Refused(
        f"There is a subtotal on {table.place(index)}, which would count twice: {table.shown(index)}. "
        "Export the rows without subtotals, or pass footer=0 to keep every row."
    )


def _has_gaps(column: pl.Series) -> bool:
    """One gap among the rows is too little to go on, unless it is in the last."""
    return column.null_count() > 1 or column.tail(1).has_nulls()


def _labelled_sums(labels: pl.Series, rows: pl.DataFrame, amounts: list[pl.Series]) -> pl.Series:
    """The rows with a word for a total, if most with that label add up their neighbours or lack what others have."""
    marked = labels.str.contains(TOTAL).fill_null(False)
    if not marked.any() or marked.all():
        return pl.Series(dtype=pl.UInt32)
    signs = [labels.filter(marked).str.contains(SUBTOTAL)]
    signs += [column.filter(marked).is_null() for column in rows if not column.filter(~marked).has_nulls()]
    signs += [_add_up(column, marked) for column in amounts]
    signs += [_add_up(column.reverse(), marked.reverse()).reverse() for column in amounts]  # totals on top
    is_sum = pl.any_horizontal(pl.lit(sign).mean().over("label") > 0.5 for sign in signs)
    return pl.DataFrame({"index": marked.arg_true(), "label": labels.filter(marked)}).filter(is_sum)["index"]


def _unlabelled_sums(labels: pl.Series, amounts: list[pl.Series]) -> pl.Series:
    """The rows that leave this column empty, if most add up the rows above them. This holds in any language."""
    marked = labels.is_null()
    if marked.sum() <= labels.count():
        for column in amounts:
            if (sums := _add_up(column, marked)).sum() > len(sums) / 2:
                return marked.arg_true().filter(sums)
    return pl.Series(dtype=pl.UInt32)


def _add_up(amounts: pl.Series, marked: pl.Series) -> pl.Series:
    """For each marked row, whether it is the sum of the rows since the last."""
    values = amounts.cast(pl.Float64).fill_null(0)
    terms = values * ~marked

    def since_last(parts: pl.Series) -> pl.Series:
        running = parts.cum_sum().filter(marked)
        return running - running.shift(fill_value=0)

    matches: pl.Series = _are_equal(values.filter(marked), since_last(terms), amounts.dtype)
    has_terms = (matches & (since_last((terms != 0).cast(pl.Int64)) > 1)).any()
    # A row may repeat the one before it by chance, so that counts only if all do, and with different values.
    all_repeat = matches.all() and values.filter(marked).n_unique() > 1
    return matches & (has_terms or all_repeat)


def _is_a_sum(end: Literal[0, -1], amounts: list[pl.Series]) -> bool:
    """Whether the first or last row adds up its columns, with too many terms for chance. A fraction may be a mean."""
    filled = [column for column in amounts if len(column) > 1 and column[end] is not None]
    terms = 0
    for column in filled:
        values = column.cast(pl.Float64)
        own = values[end]
        others = values.head(-1) if end else values.tail(-1)
        if _are_equal(own, others.sum(), column.dtype):
            terms += int((others != 0).sum()) - 1
        elif column.dtype.is_integer() or not _lies_among(own, others):
            return False
    return terms > 1


def _lies_among(value: float, others: pl.Series) -> bool:
    return bool((others <= value).any() and (others >= value).any())


def _are_equal(totals: Any, sums: Any, dtype: pl.DataType) -> Any:
    """For two numbers, or for each pair in two series."""
    tolerance = 0 if dtype.is_integer() else ROUNDING
    return (totals != 0) & (abs(totals - sums) <= abs(totals) * tolerance)
