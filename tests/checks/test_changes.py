import polars as pl

from labkit.checks.changes import changes, stamps

BUILD = pl.DataFrame({"id": [1, 1, 2], "mean": [0.12, 0.5, 3.0], "modes": ["air, sea", "rail", None]})


def test_order_never_matters_even_where_the_key_repeats_or_is_absent():
    assert not changes(BUILD, BUILD.reverse(), ["id"])
    assert not changes(BUILD, BUILD.reverse(), [])


def test_lost_and_added_rows_are_counted():
    moved = changes(BUILD, pl.concat([BUILD.head(2), BUILD.head(2)]), ["id"])
    assert (2 in moved.rows["id"], moved.added) == (True, 2)


def test_reordered_inputs_may_move_a_rounding_or_the_items_of_a_text_and_no_more():
    first = BUILD.with_row_index("n")
    other = first.with_columns(mean=pl.Series([0.13, 0.5, 3.0]), modes=pl.Series(["sea, air", "rail", None]))
    assert changes(first, other, ["n"]).columns == ["mean", "modes"]
    assert not changes(first, other, ["n"], reordered=True)
    assert changes(first, other.with_columns(pl.col("mean") + 0.02), ["n"], reordered=True).columns == ["mean"]


def test_a_stamp_shares_no_value_between_builds():
    first = BUILD.with_columns(at=1, blank=None)
    assert stamps(first, first.with_columns(at=2, mean=pl.col("mean").reverse())) == ["at"]
