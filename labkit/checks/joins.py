"""What a join would do to its left table, counted from the keys alone so that a bad one costs nothing."""

import json
from dataclasses import dataclass

import polars as pl

from labkit.errors import LabkitError

JOIN_TYPES = ("inner", "left", "full")
MATCHES = "rows it meets"


@dataclass(frozen=True)
class JoinPreview:
    """How many rows a join would give, and how many of the left table it would match, miss and multiply."""

    left_key: str
    right_key: str
    how: str
    clean: bool
    left_rows: int
    rows: int
    matched: int
    unmatched: int
    multiplied: int
    right_unmatched: int
    examples: dict[str, pl.DataFrame]

    @property
    def dropped(self) -> int:
        return self.unmatched if self.how == "inner" else 0

    def code(self, left: str, right: str) -> str:
        """The join in polars, between two variables of these names."""
        keys = [json.dumps(key, ensure_ascii=False) for key in (self.left_key, self.right_key)]
        if self.clean:
            keys = [f"pl.col({key}).str.strip_chars().str.to_uppercase()" for key in keys]
        on = f"on={keys[0]}" if keys[0] == keys[1] else f"left_on={keys[0]}, right_on={keys[1]}"
        return f'{left}.join({right}, {on}, how="{self.how}")'


def preview_join(
    left: pl.DataFrame, right: pl.DataFrame, left_key: str, right_key: str, how: str, *, clean: bool = False
) -> JoinPreview:
    """Counts what a join would do. With `clean`, text keys are trimmed and put in upper case first.

    Raises LabkitError if the keys differ in type.
    """
    ours = left[left_key]
    theirs = right[right_key]
    if ours.dtype != theirs.dtype and not (ours.dtype.is_integer() and theirs.dtype.is_integer()):
        raise LabkitError(
            f"{left_key} is {ours.dtype} and {right_key} is {theirs.dtype}. Keys must have the same type."
        )
    clean = clean and ours.dtype == pl.String
    if clean:
        ours, theirs = (key.str.strip_chars().str.to_uppercase() for key in (ours, theirs))
    counts = theirs.to_frame("key").group_by("key").agg(pl.len().cast(pl.Int64).alias(MATCHES))
    matches = ours.to_frame("key").join(counts, on="key", how="left", maintain_order="left")[MATCHES].fill_null(0)
    right_unmatched = theirs.to_frame("key").join(ours.to_frame("key"), on="key", how="anti").height
    unmatched = int((matches == 0).sum())
    rows = int(matches.sum())
    if how != "inner":
        rows += unmatched
    if how == "full":
        rows += right_unmatched
    shown = left.select(*dict.fromkeys([left_key, *left.columns[:3]]), matches)
    examples = {"No match": shown.filter(matches == 0), "Multiplied": shown.filter(matches > 1)}
    return JoinPreview(
        left_key=left_key,
        right_key=right_key,
        how=how,
        clean=clean,
        left_rows=left.height,
        rows=rows,
        matched=left.height - unmatched,
        unmatched=unmatched,
        multiplied=int((matches > 1).sum()),
        right_unmatched=right_unmatched,
        examples=examples,
    )
