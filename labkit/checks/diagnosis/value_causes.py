"""Why a table that has a right row holds a wrong value in it."""

from collections.abc import Collection, Iterator

import numpy as np
import polars as pl

from labkit.checks.diagnosis import advice
from labkit.checks.diagnosis.comparison import ODDS_FOR_A_FILTER, Comparison
from labkit.checks.diagnosis.conditions import RowCondition, Trait
from labkit.checks.diagnosis.fields import Field, Holds, Mask, Numbers, distinct, is_repeat
from labkit.checks.diagnosis.formula_causes import FormulaCauses
from labkit.checks.diagnosis.row_causes import respelt_keys
from labkit.checks.diagnosis.slips import CONSTANT, STALE, WRONG_COLUMN, Slip, the_same

MAX_COLUMNS = 4  # that get a diagnosis of their own


@np.errstate(all="ignore")  # the mean of no rows is NaN, as it should be
def value_causes(comparison: Comparison, settled: Collection[str]) -> list[Slip]:
    """The cause of each wrong column, where one is proved. A column that is wrong only where another is gets none."""
    keys = comparison.is_shared & (comparison.times == 1) & ~respelt_keys(comparison)
    wrong = {column: mask & keys for column, mask in comparison.wrong.items() if (mask & keys).any()}
    explained = np.zeros(len(keys), bool)
    found: dict[str, Slip] = {}
    columns = (column for column in wrong if column not in settled)
    for column in sorted(columns, key=lambda column: -wrong[column].sum())[:MAX_COLUMNS]:
        if (wrong[column] & ~explained).any() and (slips := ColumnCauses(comparison, column, keys).find()):
            found |= {slip.mistake: slip for slip in slips if slip.mistake not in found}
            if wrong[column].sum() * 2 < keys.sum():  # a column that is mostly wrong would cover any other by chance
                explained |= wrong[column]
    return list(found.values())


class ColumnCauses:
    """The search for one column, over the keys that both tables have once."""

    def __init__(self, comparison: Comparison, column: str, keys: Mask) -> None:
        self.comparison = comparison
        self.column = column
        self.keys = keys
        self.yours = comparison.yours(column)
        self.right = comparison.rights(column)
        self.wrong = comparison.wrong[column] & keys
        self.are_numbers = Holds.TEXT not in (self.yours.holds, self.right.holds)

    def find(self) -> list[Slip]:
        if slip := self._nulls() or self._respelt() or self._retyped() or self._constant():
            return [slip]
        if self.are_numbers and (slips := FormulaCauses(self.comparison, self.column, self.keys).find()):
            return slips
        slip = self._copied() or self._reckoned()
        # Whatever took away or added whole groups has changed the others too, in ways that only look like slips.
        if not (self.comparison.is_aggregate and not self.comparison.is_shared.all()):
            slip = slip or self._picked() or self._relabelled() or self._placed()
        return [slip] if slip else []

    def _is_one_value(self, field: Field) -> bool:
        return len(distinct(field.exact[self.wrong])) == 1

    def _value(self, field: Field) -> str:
        return field.shown(int(self.wrong.argmax()))

    def _place(self, among: Mask) -> list[RowCondition]:
        """Where the wrong values are, among the keys in which the slip would show."""
        return self.comparison.where(self.wrong, among | self.wrong, wholly=False, column=self.column)

    def _nulls(self) -> Slip | None:
        if self.right.is_null[self.wrong].all() and self._is_one_value(self.yours):
            fact = f"{self.column} is {self._value(self.yours)} in rows that have no value"
            if place := self._place(self.keys):
                fact += f",{_words(place)}"
            return Slip("nulls filled in", f"{fact}. It should stay null there.")
        if not self.yours.is_null[self.wrong].all():
            return None
        library = self.comparison.library
        if self.yours.is_null[self.keys].all():
            return Slip(CONSTANT, the_same(self.column, "null"))
        place = self._place(self.keys & ~self.right.is_null)
        traits = {condition.trait for condition in place}
        fact = f"{self.column} is null{_words(place)}."
        if Trait.NEW in traits:
            return STALE
        if Trait.UNCLEAN in traits:
            return Slip("keys not cleaned", f"{fact} {advice.cleaning(library)}")
        if traits & {Trait.VALUE, Trait.LIMIT, Trait.TIED}:
            return Slip("a case not covered", f"{fact} {advice.phrase('makes nulls', library)}")
        fill = advice.phrase("fill", library)
        if self._is_one_value(self.right) and (place or self.right.numbers[self.wrong.argmax()] == 0):
            fact = fact if place else f"{self.column} is null only in rows that should all have one value."
            value = self._value(self.right) if self.comparison.reveal else "…"
            value = value.title() if self.right.holds is Holds.FLAG else value
            return Slip("nulls not filled", f"{fact} Nothing fills those nulls: use {fill}({value}).")
        if place:
            how = (
                f"A null spreads to all that is worked out from it. Give these rows their value first, as with {fill}."
            )
            return Slip("nulls not filled", f"{fact} {how}")
        return None

    def _respelt(self) -> Slip | None:
        if self.right.holds is Holds.TEXT and (self.yours.clean == self.right.clean)[self.wrong].all():
            if (self.yours.exact != self.right.exact)[self.wrong].all():
                return Slip("text not cleaned", f"{self.column} differs only by case or stray spaces.")
            return Slip("wrong column type", f"{self.column} has the right values in another type.")
        return None

    def _retyped(self) -> Slip | None:
        if self.yours.holds is self.right.holds or self.right.dtype == pl.Null:
            return None
        fact = f"{self.column} is {self.yours.dtype.base_type()}, not {self.right.dtype.base_type()}."
        return Slip("wrong column type", f"{fact} A conversion is missing, or it is the wrong column or aggregate.")

    def _constant(self) -> Slip | None:
        yours, right = (len(distinct(one.exact[self.keys & ~self.right.is_null])) for one in (self.yours, self.right))
        if self.keys.sum() >= 5 and yours == 1 < right:
            return Slip(CONSTANT, the_same(self.column))
        return None

    def _copied(self) -> Slip | None:
        """The slip of a column that holds another's values."""
        if self.wrong.sum() < 3:
            return None
        for grouping in (*self.comparison.by_key, self.comparison.itself):
            if grouping.is_one_to_one and grouping.counts[self.keys].all():
                for field in grouping.source.fields:
                    if (field.exact[grouping.first] == self.yours.exact)[self.keys].all():
                        origin = f"{field.name} of {field.feed}" if field.feed else f"what {field.name} should hold"
                        fact = f"{self.column} is just {origin}, unchanged."
                        how = "It is the wrong column or aggregate, or a step or condition is missing or misplaced."
                        return Slip(WRONG_COLUMN, f"{fact} {how}")
        return None

    def _reckoned(self) -> Slip | None:
        """The slip of values that follow from the right ones by arithmetic."""
        if not self.are_numbers or self.wrong.sum() < 2:
            return None
        for mistake, fact, values in self._reckonings():
            is_same = np.isclose(values, self.yours.numbers, rtol=1e-9, atol=1e-9, equal_nan=True)
            if mistake == "wrong scale":  # either side may have been rounded
                is_same |= np.isclose(values - self.right.numbers, self.yours.numbers - self.right.numbers, rtol=1e-3)
            if is_same[self.keys].all():
                return Slip(mistake, f"{self.column} {fact}.")
            may_be_partial = mistake in ("wrong scale", "wrong offset", "wrong sign")
            if may_be_partial and is_same[self.wrong].all() and (place := self._place(self.keys & ~is_same)):
                return Slip(mistake, f"{self.column} {fact},{_words(place)}.{_hint(place, self.comparison.library)}")
        return None

    def _reckonings(self) -> Iterator[tuple[str, str, Numbers]]:
        right = self.right.numbers
        if self.right.holds is Holds.FLAG:
            yield "condition reversed", "is the opposite of what it should be", 1 - right
            return
        row = int(np.where(self.wrong, np.nan_to_num(np.abs(right)), -1).argmax())
        offset = self.yours.numbers[row] - right[row]
        ratio = self.yours.numbers[row] / right[row]
        reveal = self.comparison.reveal
        days = " day" if abs(offset) == 1 else " days"
        unit = days if self.right.holds is Holds.TIME else ""
        if self.right.holds is Holds.TIME:
            time = self.right.values.dt
            swapped = time.strftime("%Y-%d-%m").str.to_date("%Y-%m-%d", strict=False)
            for dates in (swapped, swapped.fill_null(time.date())):  # a day above 12 is lost, or read rightly
                yield "day and month swapped", "has its day and month swapped", Field("", "", dates).numbers
            yield "time dropped", "has lost its time of day", np.floor(right)
        else:
            yield "wrong sign", "has the wrong sign, as when a subtraction is the wrong way round", -right
            yield "wrong sign", "has lost its sign", np.abs(right)
            yield "wrong sign", "is 0 where it should be negative", right.clip(min=0)
            for cut in (np.trunc, np.floor):
                yield "fraction lost", "has lost its fraction, as in a division or a cast to whole numbers", cut(right)
            for places in range(4):
                yield "rounded", f"is rounded to {places} decimal places, which is too few", right.round(places)
                if np.allclose(
                    self.yours.numbers.round(places)[self.keys], right[self.keys], rtol=1e-12, equal_nan=True
                ):
                    yield "not rounded", "is not rounded as the task asks", self.yours.numbers
            yield "ratio inverted", "is upside down, as when a division is the wrong way round", 1 / right
            yield "complement", "is the share of the other rows, 1 minus what it should be", 1 - right
            if len(distinct(self.right.exact[self.wrong])) > 1 and ratio:
                factor = f"{ratio:.4g} times" if reveal else "a fixed multiple of"
                yield "wrong scale", f"is {factor} what it should be", right * ratio
        amount = f"{abs(offset):.6g}{unit}" if reveal else "a fixed amount"
        yield "wrong offset", f"is too {'high' if offset > 0 else 'low'} by {amount}", right + offset

    def _picked(self) -> Slip | None:
        """The slip of a value from the wrong one of several rows."""
        for grouping in (*self.comparison.by_key, *self.comparison.by_join):
            if self.wrong.sum() < 2 or grouping.counts[self.wrong].min() < 2:
                continue
            has_rows = self.keys & (grouping.counts > 0)
            for field in grouping.source.own:
                # A group that holds every value of a field would offer any answer.
                offered = grouping.total(~is_repeat(grouping.with_group(field.exact)))[has_rows]
                is_telling = np.log(len(field.distinct) / offered).sum() > np.log(ODDS_FOR_A_FILTER)
                if is_telling and all(grouping.offers(field, one)[has_rows].all() for one in (self.yours, self.right)):
                    fact = f"{field.feed} has several rows for one {grouping.words}"
                    cure = "Check their order, which is kept (first, last, least or greatest), and any filter or key."
                    return Slip("wrong row of several", f"{fact}, and {self.column} comes from the wrong one. {cure}")
        return None

    def _placed(self) -> Slip | None:
        """Where the values are wrong, though not how."""
        is_one_value = self._is_one_value(self.yours) and not self.yours.is_null[self.wrong].any()
        place = self._place(self.keys & ~self.right.is_null)
        if not place and is_one_value:
            place = self._place(self.keys & (self.yours.exact != self.yours.exact[self.wrong.argmax()]))
        if not place:
            return None
        trait = place[0].trait
        if trait is Trait.VALUE and self.comparison.is_aggregate:
            return None  # which groups a slip reaches says little of it
        if trait is Trait.NEW:
            return STALE
        is_one_for_none = (self.yours.numbers[self.wrong] == 1).all() and not self.right.numbers[self.wrong].any()
        if trait is Trait.UNMATCHED and self.right.holds is Holds.NUMBER and is_one_for_none:
            how = "A left join leaves one row of nulls there. Count a column of that feed, not the rows."
            return Slip("unmatched row counted", f"{self.column} is 1{_words(place)}. {how}")
        mistakes = {Trait.TIED: "boundary", Trait.LIMIT: "boundary", Trait.UNCLEAN: "keys not cleaned"}
        fact = f"{self.column} is wrongly {self._value(self.yours)}" if is_one_value else f"{self.column} is wrong"
        return Slip(
            mistakes.get(trait, "one case wrong"), f"{fact}{_words(place)}.{_hint(place, self.comparison.library)}"
        )

    def _relabelled(self) -> Slip | None:
        """The slip of text that has one value wherever it should have a certain other."""
        should = self.keys & np.isin(self.right.exact, self.right.exact[self.wrong])
        is_all = self.wrong.sum() >= 3 and (should == self.wrong).all()
        if self.right.holds is Holds.TEXT and is_all and all(map(self._is_one_value, (self.yours, self.right))):
            value = self._value(self.right) if self.comparison.reveal else "a certain other value"
            fact = f"{self.column} is {self._value(self.yours)} in all the rows that should have {value}."
            return Slip("one case wrong", f"{fact} The label is wrong, or its case is missing or never reached.")
        return None


def _words(place: list[RowCondition]) -> str:
    return f" just where {' or '.join(condition.words for condition in place)}" if place else ""


def _hint(place: list[RowCondition], library: str) -> str:
    match place[0].trait:
        case Trait.LIMIT if place[0].fields[0].holds is Holds.TIME:
            return f" {advice.BOUNDARY} Or a window, shift or fill runs on from one group into the next there."
        case Trait.TIED | Trait.LIMIT:
            return f" {advice.BOUNDARY}"
        case Trait.UNCLEAN:
            return f" {advice.cleaning(library)}"
        case Trait.VALUE if place[0].fields[0].holds in (Holds.NUMBER, Holds.TIME):
            return " Check the threshold or condition that sets those rows apart, and the value that they get."
    return " Look at how your code treats those rows."
