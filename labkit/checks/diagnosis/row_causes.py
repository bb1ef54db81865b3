"""Why a table repeats rows, lacks them, or has some that it should not."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from labkit.checks.diagnosis import advice
from labkit.checks.diagnosis.comparison import Comparison
from labkit.checks.diagnosis.conditions import Trait
from labkit.checks.diagnosis.fields import Field, Mask, Numbers, distinct, find, is_repeat, together
from labkit.checks.diagnosis.groupings import Grouping
from labkit.checks.diagnosis.slips import Slip


def row_causes(comparison: Comparison) -> list[Slip]:
    """The cause of each way in which the rows are wrong, where one is proved."""
    slips: list[Slip] = []
    if comparison.table.is_empty():
        return slips
    if (comparison.times > 1).any():
        slips += _repeated(comparison)
    respelt = respelt_keys(comparison)
    if respelt.any():
        slips.append(_respelt(comparison, respelt))
    lost = comparison.is_lost & ~respelt
    extra = ~comparison.is_right_key & ~respelt
    if (lost | extra).any() and (moved := _moved(comparison, lost, extra)):
        return [*slips, moved]
    if lost.any():
        slips += _lost(comparison, lost)
    if extra.any():
        slips += _extra(comparison, extra)
    return slips


def respelt_keys(comparison: Comparison) -> Mask:
    """The table's keys that are a right one but for case or spaces, and those right ones."""
    codes = together(field.clean for field in comparison.key_fields)
    is_right = comparison.is_right_key
    return np.where(is_right, find(codes, codes[~is_right])[1], find(codes, codes[is_right])[1]) > 0


def _respelt(comparison: Comparison, respelt: Mask) -> Slip:
    fields = [
        field
        for field in comparison.key_fields
        if len(distinct(field.exact[respelt])) > len(distinct(field.clean[respelt]))
    ]
    named = " and ".join(field.name for field in fields or comparison.key_fields)
    fact = f"Some values of {named} differ from the right ones only by case or stray spaces."
    if not comparison.is_shared.any():
        fact = f"Every value of {named} differs from the right one only by case or stray spaces."
        return Slip("keys respelt", f"{fact} The table must keep the spelling that the task asks for.")
    return Slip(
        "keys not cleaned", f"{fact} Bring them to the spelling that the task asks for before you join or group."
    )


def _moved(comparison: Comparison, lost: Mask, extra: Mask) -> Slip | None:
    """The slip of a table whose keys are wrong while a total is right, so that nothing was dropped or added."""
    for column in comparison.right.columns:
        if (
            column in comparison.key
            or column not in comparison.table
            or not comparison.right[column].dtype.is_numeric()
        ):
            continue
        yours, right = (np.nan_to_num(field.numbers) for field in (comparison.yours(column), comparison.rights(column)))
        at_stake = np.abs(right[lost]).sum() + np.abs(yours[extra]).sum()
        is_total = comparison.rights(column).is_whole or column in comparison.money  # shares add up whatever is lost
        if is_total and at_stake > 1 and right.min() >= 0 and abs(yours.sum() - right.sum()) < at_stake * 1e-6:
            found = comparison.where(lost, comparison.is_right_key, wholly=True) if lost.any() else []
            rows = f"the rows where {found[0].words}" if len(found) == 1 else "some rows"
            fact = f"The total of {column} is right, but {rows} are under another key than they should be."
            return Slip(
                "rows under another key", f"{fact} Check the column, join or rule that gives the key its values."
            )
    return None


def _repeated(comparison: Comparison) -> Iterator[Slip]:
    has = comparison.times > 0
    times = comparison.times[has]
    library = comparison.library
    if times.min() == times.max():
        for name, rows in comparison.feeds.items():
            if rows.height == times[0] > 2:
                yield Slip("cross join", f"Every row appears once for each row of {name}, as after a join with no key.")
                return
    candidates = [(counts[has].clip(min=1), slip) for counts, slip in _multipliers(comparison)]
    for counts, slip in candidates:
        if (counts == times).all():
            yield slip
            return
    divisors = [(counts, slip) for counts, slip in candidates if counts.max() > 1 and not (times % counts).any()]
    for (one, first), (other, second) in combinations(divisors, 2):
        if (one * other == times).all():
            yield from (first, second)
            return
    copies = comparison.table.select(column for column in comparison.right.columns if column in comparison.table)
    if times.min() == times.max() and copies.n_unique() == len(times):
        fact = f"Every row appears {times[0]} times, with the same values, as when a table is added to itself"
        yield Slip("all rows repeated", f"{fact} or meets that many rows in a {advice.phrase('join', library)}.")


def _multipliers(comparison: Comparison) -> Iterator[tuple[Numbers, Slip]]:
    """How often each key would appear after each slip that multiplies rows."""
    library = comparison.library
    join = advice.phrase("join", library)
    for grouping in (*comparison.by_key, *comparison.by_join):
        if not grouping.is_one_to_one:
            yield grouping.counts, _fan_out(comparison, grouping)
    for grouping in comparison.by_key:
        for part, rows in grouping.source.parts.items():
            if not rows.all():
                yield (
                    grouping.counts + grouping.total(rows),
                    Slip("a feed stacked twice", f"Just the rows of {part} appear twice."),
                )
    for grouping in (comparison.itself, *comparison.by_key):
        for link in grouping.source.links:
            if grouping.is_one_to_one and (link.found[1] != link.matches).any():
                fact = f"Each row whose {link.on} is null appears once for each null in {link.feed}."
                cure = f"The {join} matched null with null. Drop the null keys from that feed first."
                yield grouping.total(link.found[1].astype(float)), Slip("null keys matched", f"{fact} {cure}")
    for grouping in comparison.by_key:
        if not grouping.is_one_to_one:
            for field in grouping.source.fields:
                yield grouping.total(~is_repeat(grouping.with_group(field.exact))), _too_fine(field.name, library)
            # The table may still have the column, which tells even if a filter has thinned its values.
            for name in sorted({field.name for field in grouping.source.fields} - set(comparison.right.columns)):
                if (
                    name in comparison.table
                    and not comparison.table.select(*comparison.key, name).is_duplicated().any()
                ):
                    yield comparison.times.astype(float), _too_fine(name, library)


def _too_fine(column: str, library: str) -> Slip:
    steps = f"{advice.phrase('group', library)} or {advice.phrase('unique', library)}"
    fact = f"Each key appears once for each of its values of {column}."
    return Slip("too fine a grain", f"{fact} Leave that column out of the {steps}.")


def _fan_out(comparison: Comparison, grouping: Grouping) -> Slip:
    feed = grouping.source.name
    library = comparison.library
    fact = f"Each row appears once for each row of {feed} with its {grouping.words}."
    is_copy = is_repeat(together(field.exact for field in grouping.source.own))
    if (grouping.total(~is_copy) <= 1).all():
        cure = f"That feed repeats whole rows. Drop the repeats first, with {advice.phrase('unique', library)}."
        return Slip("repeats kept", f"{fact} {cure}")
    cure = "Bring that feed to one row for each first, by aggregating it or choosing among its rows"
    if not grouping.is_by_key:
        cure += f", or {advice.phrase('join', library)} on all of its key"
    return Slip(f"fan-out from {feed}", f"{fact} {cure}.")


def _lost(comparison: Comparison, lost: Mask) -> Iterator[Slip]:
    among = lost | comparison.is_shared
    found = comparison.where(lost, among, wholly=True)
    cut = None
    if not found or any(condition.trait in (Trait.VALUE, Trait.LIMIT) for condition in found):
        cut = _one_of_each(comparison) or _cut_short(comparison, lost)
    if cut and found:
        yield Slip(
            cut.mistake,
            f"{cut.cause} Or a filter did it: they are just those where {' or '.join(one.words for one in found)}.",
        )
    elif cut:
        yield cut
    else:
        subject = "The missing rows are just those" if len(found) == 1 else "It lacks all the rows"
        yield from (advice.left_out(subject, condition, comparison.library) for condition in found)


def _one_of_each(comparison: Comparison) -> Slip | None:
    """The slip of a table that keeps one row for each value of a column that is not its key."""
    for grouping in (comparison.itself, *comparison.by_key):
        if not (grouping.is_one_to_one and grouping.counts[comparison.is_right_key].all()):
            continue
        fields: list[tuple[Field, ...]] = [(field,) for field in grouping.source.fields]
        if grouping is comparison.itself:
            fields += combinations(grouping.source.own, 2)
        for some in fields:
            codes = together(field.exact for field in some)[grouping.first]
            kept = codes[comparison.is_shared]
            if 1 < len(kept) == len(distinct(kept)) == len(distinct(codes[comparison.is_right_key])):
                named = " and ".join(field.name for field in some)
                fact = f"It keeps just one row for each {named}, though several belong."
                how = f"{advice.phrase('unique', comparison.library)} or a {advice.phrase('group', comparison.library)}"
                return Slip("too coarse a grain", f"{fact} {how} on too few columns does that.")
    return None


def _cut_short(comparison: Comparison, lost: Mask) -> Slip | None:
    """The slip of a table that has only the start or the end of a feed."""
    for grouping in comparison.by_key:
        gone = grouping.first[lost]
        kept = grouping.first[comparison.is_shared]
        if len(gone) < 3 or len(kept) < 10 or min(gone.min(), kept.min()) < 0:
            continue
        feed = grouping.source.name
        if gone.min() > kept.max():
            how = "It was cut short, as by head() or a limit, or built before they landed."
            return Slip("the last rows lost", f"The missing rows are just the last ones of {feed}. {how}")
        if gone.max() < kept.min():
            how = "Only its end was read, such as the newest file or batch."
            return Slip("the first rows lost", f"The missing rows are just the first ones of {feed}. {how}")
    return None


def _extra(comparison: Comparison, extra: Mask) -> Iterator[Slip]:
    # A feed that the table has whole, though it lacks some right keys, was joined on the wrong side.
    drivers = {one.source for one in comparison.by_key if one.counts[comparison.is_right_key].all()}
    whole = [one for one in comparison.by_key if one.behind(comparison.times > 0).all()]
    if not any(one.source in drivers for one in whole):
        for feed in (one.source.name for one in whole if one.counts[extra].all()):
            fact = f"The rows that do not belong are just those that only {feed} should have."
            join = advice.phrase("join", comparison.library)
            yield Slip("unmatched rows kept", f"{fact} An outer or right {join} to that feed brings them in.")
            return
    found = comparison.where(extra, extra | comparison.is_right_key, wholly=True)
    if any(one.trait is Trait.NULL and one.reads(column) for one in found for column in comparison.right.columns):
        return  # the nulls may only follow from what brought these rows in
    subject = "The rows that do not belong are those" if len(found) == 1 else "It should not have the rows"
    yield from (advice.kept(subject, condition, comparison.library) for condition in found)
