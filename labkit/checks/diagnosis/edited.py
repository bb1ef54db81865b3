"""The tables that slips in the solution give, and which of them a learner's table equals, whole or in part."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from labkit.checks.diagnosis.slips import WRONG_COLUMN, Slip, the_same
from labkit.checks.rows import comparable, differs

# Columns of labkit's own, named so that no table has them.
EDIT = " edit"
ROWS = " rows"  # how often a key appears. As a part of a table, it is which rows there are.
ONCE = pl.lit(1, pl.UInt32).alias(ROWS)
MAX_ALTERNATIVES = 4
SAMPLE = 5000  # rows
FEWEST_CELLS = 3  # that one column must share with an edit's, for that to be no accident
MOST_DENIED = 0.2  # of what an edit changes, that a second slip may have put right again

Slips = tuple[Slip, ...]  # made at once


@dataclass(frozen=True)
class Match:
    """Edits that each give these parts of a learner's table: its wrong columns, or `ROWS`."""

    edits: list[int]
    parts: list[str]
    is_constant: bool  # each is a column with one value, which any number of slips would give


@dataclass
class Edited:
    """A right table, and for each edit its slips and just the rows that differ, so that all are compared at once."""

    right: pl.DataFrame
    key: Sequence[str]
    money: Collection[str] = ()
    slips: list[Slips] = field(default_factory=list)
    changes: list[pl.DataFrame] = field(default_factory=list)
    cells: int = 0

    @property
    def columns(self) -> list[str]:
        return [name for name in self.right.columns if name not in self.key]

    @property
    def parts(self) -> list[str]:
        return [ROWS, *self.columns]

    @cached_property
    def _counted(self) -> pl.DataFrame:
        """The right table, with how often each key appears."""
        return self.right.with_columns(ONCE)

    def rows(self) -> pl.DataFrame:
        """All the changes, as one table."""
        self.changes = [pl.concat(self.changes, how="vertical_relaxed")]
        return self.changes[0]

    def is_right(self, table: pl.DataFrame) -> bool:
        fitted = self._fitted(table)
        return fitted is not None and not self._changes(fitted)[1]

    def add(self, slips: Slips, table: pl.DataFrame) -> list[str]:
        """Keeps the table that some slips give, and returns its wrong parts. One of another shape is not kept."""
        fitted = self._fitted(table)
        if fitted is None:
            return [EDIT]
        changes, counts = self._changes(fitted)
        if counts:
            self.changes.append(changes.with_columns(pl.lit(len(self.slips), pl.Int32).alias(EDIT)))
            self.slips.append(slips)
            self.cells += changes.height * changes.width
        return list(counts)

    def _fitted(self, table: pl.DataFrame) -> pl.DataFrame | None:
        """The table in the right one's types, or None if it cannot be. Any number of slips leave no rows."""
        if table.is_empty() or not set(self.right.columns) <= set(table.columns):
            return None
        if table.schema == self.right.schema:
            return table
        table = comparable(table[self.right.columns], self.right)
        casts = {}
        for (name, wanted), found in zip(self.right.schema.items(), table.dtypes, strict=True):
            are_numbers = found.is_numeric() and wanted.is_numeric() and name not in self.key
            is_text = wanted in (pl.String, pl.Categorical, pl.Enum) and not found.is_nested() and name not in self.key
            if not (are_numbers or is_text or found.base_type() in (wanted.base_type(), pl.Null)):
                return None
            if found not in (wanted, pl.Float32):
                casts[name] = pl.Float64() if are_numbers else wanted
        return table.cast(casts, strict=False)  # type: ignore[arg-type]

    def _once(self, table: pl.DataFrame) -> pl.DataFrame:
        """A row for each key, with how often it appears. Of several, the choice does not depend on their order."""
        if not table.select(self.key).is_duplicated().any():
            return table.with_columns(ONCE)
        order = [name for name in self.columns if not table.schema[name].is_nested()]
        counted = table.with_columns(pl.len().over(self.key).cast(pl.UInt32).alias(ROWS))
        return counted.sort(*self.key, *order).unique(self.key, keep="first", maintain_order=True)

    def _beside(self, rows: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
        """For each of some rows, the row of a table that has its key. `ROWS` is 0 where there is none."""
        found = rows.select(self.key).join(table, on=self.key, how="left", nulls_equal=True, maintain_order="left")
        return found.with_columns(pl.col(ROWS).fill_null(0))

    def _differences(self, ours: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
        """For two tables side by side, where each part differs. A value counts only if both have its row."""
        are_there = (ours[ROWS] > 0) & (theirs[ROWS] > 0)
        values = (differs(ours[name], theirs[name], is_money=name in self.money) & are_there for name in self.columns)
        return pl.DataFrame([ours[ROWS] != theirs[ROWS], *values], schema=[ROWS, *self.columns])

    def _paired(self, table: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """A table and the right one side by side, with a row for each key that either has."""
        if all(table[name].equals(self.right[name]) for name in self.key):  # as after most edits
            return table.with_columns(ONCE), self._counted
        rows = self._once(table)
        rights = self._beside(rows, self._counted)
        if rights[ROWS].sum() < self.right.height:
            lost = self._counted.join(rows, on=self.key, how="anti", nulls_equal=True)
            rights = pl.concat([rights, lost], how="diagonal")
            rows = pl.concat([rows, lost.with_columns(pl.col(ROWS) * 0)], how="vertical_relaxed")
        return rows, rights

    def _changes(self, table: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, int]]:
        """The keys for which a table is not the right one, and how many of them are wrong in each part."""
        rows, rights = self._paired(table)
        wrong = self._differences(rows, rights)
        counts = {part.name: count for part in wrong if (count := int(part.sum()))}
        return rows.filter(pl.any_horizontal(*wrong)), counts

    def table(self, edit: int) -> pl.DataFrame:
        """An edit's table, with each key once."""
        changes = self.rows().filter(pl.col(EDIT) == edit)
        same = self.right.join(changes, on=self.key, how="anti", nulls_equal=True)
        return pl.concat([same, changes.filter(pl.col(ROWS) > 0).select(same.columns)], how="vertical_relaxed")

    def matches(self, table: pl.DataFrame) -> tuple[list[Match], bool]:
        """The fewest edits that give the most of what is wrong with a table, and whether they give all of it."""
        fitted = self._fitted(table)
        if fitted is None or not self.slips:
            return [], False
        wrong = self._changes(fitted)[1]
        gives = self._gives(fitted, wrong)
        matches: list[Match] = []
        left = set(wrong)
        while gives:
            # The simplest account: most of what is left, then fewest slips, then least that is not borne out.
            ranks = {
                edit: (-len(parts & left), _count(self.slips[edit]), rest) for edit, (parts, rest) in gives.items()
            }
            best = min(ranks, key=ranks.__getitem__)
            parts = gives[best][0] & left
            if not parts:
                break
            left -= parts
            edits = [edit for edit in ranks if ranks[edit] == ranks[best] and gives[edit][0] >= parts]
            is_constant = all(part != ROWS and fitted[part].drop_nulls().n_unique() <= 1 for part in parts)
            matches.append(Match(edits, [part for part in wrong if part in parts], is_constant))
        if not left:
            return matches, bool(matches)
        # Beside a fault that no edit gives, a few equal values may be an accident.
        telling = (
            one for one in matches if ROWS in one.parts or sum(map(wrong.__getitem__, one.parts)) >= FEWEST_CELLS
        )
        return [match for match in telling if not match.is_constant], False

    def _gives(self, table: pl.DataFrame, wrong: dict[str, int]) -> dict[int, tuple[set[str], int]]:
        """For each edit that the table bears out, the wrong parts that it gives, and how many others it gets wrong."""
        edits = self.rows()
        if (step := edits.height // SAMPLE) > 1:  # most edits are ruled out by a few of their rows
            tallies = self._tallies(table, edits.gather_every(step))
            denied = [
                row[EDIT]
                for row in tallies
                if any(row[f"denied{part}"] > 2 + row[f"shown{part}"] / 2 for part in self.parts)
            ]
            edits = edits.filter(~pl.col(EDIT).is_in(denied))
        gives = {}
        for row in self._tallies(table, edits):
            exact = {part for part in wrong if row[f"shown{part}"] == wrong[part] and not row[f"missed{part}"]}
            if exact and all(row[f"denied{part}"] <= MOST_DENIED * row[f"shown{part}"] for part in self.parts):
                gives[row[EDIT]] = exact, sum(bool(row[f"missed{part}"]) for part in self.parts)
        return gives

    def _tallies(self, table: pl.DataFrame, edits: pl.DataFrame) -> list[dict[str, int]]:
        """For each edit and part, how many changes would show in the table, are not there, and are right there."""
        yours = self._beside(edits, self._once(table))
        rights = self._beside(edits, self._counted)
        changed, missed, spoilt = (
            self._differences(*pair) for pair in ((edits, rights), (yours, edits), (yours, rights))
        )
        sums: dict[str, pl.Series] = {}
        for part in changed.columns:
            shows = changed[part] if part == ROWS else changed[part] & (yours[ROWS] > 0)
            sums |= {f"shown{part}": shows, f"missed{part}": missed[part] & (shows | (part != ROWS))}
            sums[f"denied{part}"] = shows & ~spoilt[part]
        return pl.DataFrame(sums).group_by(edits[EDIT], maintain_order=True).sum().to_dicts()

    def slip(self, match: Match, *, is_whole: bool) -> Slip:
        """A match in words."""
        ways: list[Slips] = []
        for slips in sorted((self.slips[edit] for edit in match.edits), key=_oddness):
            # An odd edit is often a roundabout way to a slip that is already named.
            is_odd = slips[0].is_rare or len(slips) > 1
            is_named = any(slips[0].mistake in (way[0].mistake, WRONG_COLUMN) for way in ways)
            if slips not in ways and not (is_odd and is_named):
                ways.append(slips)
        phrases = [", together with ".join(dict.fromkeys(one.cause for one in way)) for way in ways[:MAX_ALTERNATIVES]]
        what = "table" if is_whole else _listed("rows" if part == ROWS else part for part in match.parts)
        cause = f"This gives exactly your {what}: {'. So does this: '.join(phrases)}."
        if match.is_constant:  # which proves none of the edits
            guesses = f"So would {'; or '.join(phrases)}, but the rows cannot tell which it was."
            return Slip(f"constant {match.parts[0]}", f"{the_same(match.parts[0])} {guesses}")
        return Slip(ways[0][0].mistake, cause, is_rare=ways[0][0].is_rare)


def _oddness(slips: Slips) -> tuple[bool, bool, int]:
    return any(slip.mistake == WRONG_COLUMN for slip in slips), any(slip.is_rare for slip in slips), len(slips)


def _count(slips: Slips) -> int:
    """One slip that is made in two places is no less likely than in one."""
    return len({slip.mistake for slip in slips})


def _listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
