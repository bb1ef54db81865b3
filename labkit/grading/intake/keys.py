"""kept/keys.txt: under which key each learner's marks are kept.

A learner keeps their first key, and so their marks, when a namesake comes and their name grows longer.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path

from labkit.grading.gradebook import storage
from labkit.grading.intake.files import Parts
from labkit.grading.intake.submissions import Submission


@dataclass(frozen=True)
class _Keys:
    by_place: dict[str, str]


def with_keys(
    out: Path, submissions: list[Submission], *, inherited: dict[Parts, str], by_id: Collection[Parts]
) -> list[Submission]:
    """The submissions with their learners' lasting keys, which are saved for the next run.

    `inherited` has the keys that some places had before files were kept. The places in `by_id` go by their LMS id
    alone, so that they share a key if they share an id.
    """
    path = out / "kept" / "keys.txt"
    remedy = "Restore it, or delete it, grade again and check the marks."
    keys = storage.read_record(path, _Keys, remedy=remedy).by_place if path.exists() else {}
    taken = set(keys.values())
    keyed = []
    for each in sorted(submissions, key=lambda each: (each.owned.place not in inherited, each.owned.place)):
        learner = each.row.learner
        place = "/".join(each.owned.place)
        is_renamed = each.owned.place in by_id and learner.key in taken
        if place not in keys and not each.owned.shared and not is_renamed:
            preferred = [inherited.get(each.owned.place, learner.key), learner.key]
            numbered = (f"{learner.key} #{number}" for number in count(2))
            keys[place] = next(key for key in chain(preferred, numbered) if key not in taken)
            taken.add(keys[place])
        key = learner.key if is_renamed else keys.get(place, learner.key)
        keyed.append(each if key == learner.key else each.of(replace(learner, known_as=key)))
    storage.write_record(path, {"by_place": keys})
    return keyed
