"""Why a column is wrong, where one change to the formula of the right values gives all of the learner's."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice, product

import numpy as np

from labkit.checks.diagnosis import advice
from labkit.checks.diagnosis.comparison import Comparison
from labkit.checks.diagnosis.conditions import RowCondition, Trait, is_nearly_unique
from labkit.checks.diagnosis.fields import Holds, Mask
from labkit.checks.diagnosis.formulas import COUNTS, Aggregate, Formula, Target, Term, formulas_of, measures_of
from labkit.checks.diagnosis.groupings import Grouping
from labkit.checks.diagnosis.slips import WRONG_COLUMN, Slip

MAX_FORMULAS = 3  # for each grouping; more are the same sum in other words
OF_FLAGS = (Aggregate.ANY, Aggregate.ALL)
OF_NUMBERS = [aggregate for aggregate in Aggregate if aggregate not in (*OF_FLAGS, Aggregate.SHARE)]

Changes = Iterator[tuple[Formula, list[Slip]]]


class FormulaCauses:
    """The search for one column."""

    def __init__(self, comparison: Comparison, column: str, keys: Mask) -> None:
        self.comparison = comparison
        self.column = column
        self.yours = Target(comparison.yours(column), keys)
        self.right = Target(comparison.rights(column), comparison.is_right_key)
        self.wrong = comparison.wrong[column] & keys

    def find(self) -> list[Slip]:
        tried: list[Formula] = []
        for grouping in self.comparison.groupings():
            formulas = list(islice(self._right_formulas(grouping), MAX_FORMULAS))
            if any(map(self.yours.fits, formulas)):  # it is the right formula, rounded in another way
                return []
            if slips := self._changed(formulas):
                return slips
            tried += formulas
        return self._own_formula(tried) if self.wrong.sum() >= 3 else []

    def _changed(self, formulas: list[Formula]) -> list[Slip]:
        slips = self._search(formulas, self._rows_counted, self._aggregates, self._operands) or self._picked(formulas)
        # Among hundreds of filters, one would fit a count that is a little off by chance.
        if not slips and (self.wrong.sum() >= 3 or not self.right.field.is_whole):
            return self._search(formulas, self._filters, self._two_changes)
        return slips

    def _search(self, formulas: list[Formula], *searches: Callable[[Formula], Changes]) -> list[Slip]:
        changes = (change for search, formula in product(searches, formulas) for change in search(formula))
        return next((slips for changed, slips in changes if self.yours.fits(changed)), [])

    def _own_formula(self, right_formulas: list[Formula]) -> list[Slip]:
        """What the learner's values are, though more than one change lies between that and the right ones."""
        for grouping in self.comparison.by_key:
            yours = None if grouping.is_one_to_one else next(formulas_of(self.comparison, grouping, self.yours), None)
            if yours is None or self.right.fits(yours):
                continue
            if yours.aggregate not in (Aggregate.SUM, *COUNTS) and all(
                self.yours.fits(replace(yours, aggregate=end)) for end in (Aggregate.MIN, Aggregate.MAX)
            ):
                continue  # each group has one value, so nothing shows that it was aggregated
            feed = grouping.source.name
            for right in right_formulas:
                if right.aggregate is not yours.aggregate:
                    fact = f"{self.column} is {yours.words} in {feed}"
                    return [Slip("wrong aggregate", fact + self._rather(right.words))]
            if not yours.filters:
                fact = f"{self.column} is {yours.words} over all its rows in {feed}, with none left out or changed."
                return [Slip("plain aggregate", f"{fact} The task asks for something else.")]
        return []

    def _right_formulas(self, grouping: Grouping) -> Iterator[Formula]:
        for formula in formulas_of(self.comparison, grouping, self.right):
            used = [*formula.measure.fields, *(field for one in formula.filters for field in one.fields)]
            if not any(field.is_column(self.column) for field in used):
                yield formula

    def _rather(self, right: str) -> str:
        return f", where it should be {right}." if self.comparison.reveal else ", which is not what the task asks for."

    def _rows_counted(self, formula: Formula) -> Changes:
        """Rows that count twice, or not at all, because of a trap in the data."""
        source = formula.grouping.source
        library = self.comparison.library
        join = advice.phrase("join", library)
        for link in () if formula.grouping.is_one_to_one else source.links:
            if link.found[1].max() > 1:
                fact = f"{self.column} counts each row of {source.name} once for each match of its {link.on}"
                how = f"A {join} multiplied the rows before they were aggregated."
                cure = "Aggregate first, or bring that feed to one row for each."
                slips = [Slip(f"fan-out from {link.feed}", f"{fact} in {link.feed}. {how} {cure}")]
                after_left = link.matches.clip(min=1)
                yield replace(formula, copies=after_left.astype(float)), slips
                for copies in (link.matches, link.found[1].clip(min=1)):
                    if (copies != after_left).any():
                        yield replace(formula, copies=copies.astype(float)), slips
        for condition in formula.filters:
            others = tuple(one for one in formula.filters if one is not condition)
            yield replace(formula, filters=others), [self._unfiltered(formula, condition)]
        if not formula.grouping.is_one_to_one:
            for flaw in self.comparison.flaws(source):
                if flaw.trait is not Trait.TIED:
                    slip = advice.left_out(f"{self.column} leaves out the rows of {source.name}", flaw, library)
                    if flaw.trait in (Trait.NULL, Trait.UNMATCHED):
                        skips = "count() of such a column skips them too, as does a sum of anything made from it."
                        slip = replace(slip, cause=f"{slip.cause} A {skips}")
                    yield replace(formula, filters=(*formula.filters, flaw.negated())), [slip]

    def _unfiltered(self, formula: Formula, condition: RowCondition) -> Slip:
        if condition.is_negated:
            return advice.kept(f"{self.column} counts the rows", condition, self.comparison.library)
        rows = f"every row of {formula.grouping.source.name or 'the table'}"
        only = (
            f"those where {condition.words}" if self.comparison.reveal else f"some, going by {condition.fields[0].name}"
        )
        return Slip("condition left out", f"{self.column} takes in {rows}, and should take only {only}.")

    def _aggregates(self, formula: Formula) -> Changes:
        if formula.grouping.is_one_to_one:
            return
        feed = formula.grouping.source.name
        if formula.aggregate in OF_FLAGS:
            other = Aggregate.ALL if formula.aggregate is Aggregate.ANY else Aggregate.ANY
            fact = f"{self.column} asks whether {other.name.lower()} of its rows in {feed} meet the condition"
            fact += self._rather(formula.aggregate.name.lower())
            yield replace(formula, aggregate=other), [Slip("wrong aggregate", fact)]
            return
        changes = [replace(formula, aggregate=one, measure=Term()) for one in (Aggregate.COUNT, Aggregate.SHARE)]
        if formula.measure.fields:
            changes += [replace(formula, aggregate=aggregate) for aggregate in OF_NUMBERS]
        if formula.aggregate in COUNTS:
            changes += [
                replace(formula, aggregate=aggregate, measure=Term((field,)))
                for field in formula.grouping.source.fields
                for aggregate in COUNTS[1:]
            ]
            changes += [
                replace(formula, aggregate=Aggregate.SUM, measure=one)
                for one in measures_of(formula.grouping)
                if len(one.fields) == 1
            ]
        for changed in changes:
            fact = f"{self.column} is {changed.words} in {feed}"
            if changed.aggregate in COUNTS and any(map(is_nearly_unique, changed.measure.fields)):
                fact += ", as a count of its rows would be"
            yield changed, [Slip("wrong aggregate", fact + self._rather(formula.words))]

    def _picked(self, formulas: list[Formula]) -> list[Slip]:
        """The slip of values that are each one row's, where all the rows should count."""
        for formula in formulas:
            grouping = formula.grouping
            if not grouping.is_one_to_one and len(formula.measure.fields) == 1:
                field = formula.measure.fields[0]
                if (
                    grouping.offers(field, self.yours.field)[self.yours.keys & (grouping.counts > 0)].all()
                    and grouping.counts[self.wrong].all()
                ):
                    unique = advice.phrase("unique", self.comparison.library)
                    fact = f"{self.column} is the {field.name} of just one of several rows in {grouping.source.name}"
                    how = f"Taking the first or last does that, and so does {unique} after a fan-out."
                    return [Slip("one row of several", f"{fact}{self._rather(formula.words)} {how}")]
        return []

    def _operands(self, formula: Formula) -> Changes:
        """Another column in the place of one that is measured, compared or grouped by."""
        used = set(formula.measure.fields)
        if used and formula.aggregate not in COUNTS:
            for measure in measures_of(formula.grouping):
                is_near = len(measure.fields) == 1 or used & set(measure.fields)
                if measure.fields and is_near and not any(field.is_column(self.column) for field in measure.fields):
                    rather = self._rather(f"from {formula.measure.words}")
                    slip = Slip(WRONG_COLUMN, f"{self.column} is worked out from {measure.words}{rather}")
                    yield replace(formula, measure=measure), [slip]
        for grouping in self.comparison.by_key:
            if grouping.source is formula.grouping.source and grouping is not formula.grouping:
                fact = f"{self.column} is grouped by {grouping.words}" + self._rather(f"by {formula.grouping.words}")
                yield replace(formula, grouping=grouping), [Slip(WRONG_COLUMN, fact)]

    def _filters(self, formula: Formula) -> Changes:
        source = formula.grouping.source
        candidates = [one for one in self.comparison.filters(source) if not one.reads(self.column)]
        for old in formula.filters:
            others = tuple(one for one in formula.filters if one is not old)
            near = [new for new in candidates if set(new.fields) & set(old.fields) and not old.is_negated]
            for new in sorted(near, key=lambda new: new.fields != old.fields):
                yield replace(formula, filters=(*others, new)), [self._other_filter(old, new)]
        if not formula.grouping.is_one_to_one:
            for new in candidates:
                fact = f"{self.column} takes in only the rows of {source.name} where {new.words}."
                slip = Slip("rows filtered out", f"{fact} Look for a filter that removes the others.")
                yield replace(formula, filters=(*formula.filters, new)), [slip]

    def _other_filter(self, old: RowCondition, new: RowCondition) -> Slip:
        if old.fields == new.fields and old.fields[0].holds is not Holds.TEXT:
            one, *other = old.fields
            is_tied = np.equal(one.numbers, other[0].numbers if other else 0)
            if ((old.test() != new.test()) == is_tied).all():
                where = f"{one.name} equals {other[0].name if other else 0}"
                return Slip("boundary", f"{self.column} goes wrong only on the rows where {where}. {advice.BOUNDARY}")
        return Slip(
            "wrong condition", f"{self.column} goes by whether {new.words}" + self._rather(f"by whether {old.words}")
        )

    def _two_changes(self, formula: Formula) -> Changes:
        for once, first in self._rows_counted(formula):
            if not np.array_equal(once.values(), formula.values(), equal_nan=True):
                for twice, second in self._rows_counted(once):
                    if first != second:
                        yield twice, first + second
