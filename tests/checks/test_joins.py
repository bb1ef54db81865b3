import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from labkit.checks.joins import JOIN_TYPES, preview_join

keys = st.lists(st.sampled_from(["a", "A", " a", "b", "c", None]), max_size=8)


@settings(max_examples=60)
@given(keys, keys, st.sampled_from(JOIN_TYPES), st.booleans())
def test_the_preview_counts_what_its_line_of_code_would_make(ours, theirs, how, clean):
    left, right = pl.DataFrame({"k": ours}, {"k": pl.String}), pl.DataFrame({"j": theirs}, {"j": pl.String})
    preview = preview_join(left, right, "k", "j", how, clean=clean)
    joined = eval(preview.code("left", "right"), {"pl": pl, "left": left.with_row_index(), "right": right})
    kept = joined["index"].drop_nulls()
    assert preview.rows == joined.height
    assert preview.dropped == left.height - kept.n_unique()
    assert preview.multiplied == kept.filter(kept.is_duplicated()).n_unique()
