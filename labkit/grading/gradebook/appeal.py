"""One page with all of a learner's files, scores and marks, for whoever hears an appeal."""

import re
from datetime import UTC, datetime
from pathlib import Path

from labkit.disk import write_atomically
from labkit.errors import LabkitError
from labkit.grading.gradebook import storage
from labkit.grading.gradebook.marks import Marks, standing
from labkit.grading.gradebook.pages import render
from labkit.grading.gradebook.records import Result
from labkit.grading.gradebook.reports import policy_notes
from labkit.grading.gradebook.results import handed_in_path, notebook_path
from labkit.grading.gradebook.scores import Term
from labkit.grading.gradebook.totals import Total, units_in


def write_appeal(out: Path, learner: str) -> Path:
    """Writes the page of the learner with this name or id into the grading folder, and returns its path."""
    term = Term.load(out)
    person = term.people.named(learner)
    if person is None:
        raise LabkitError(f"Nobody in {out} is called {learner!r}. {out / 'totals.csv'} lists the names.")
    marks = Marks.load(out)
    scores = term.scores(marks)
    theirs = [each for each in scores if person in (each.person, *term.people.credited(each.result))]
    total = Total(person, term.people.label(person), theirs)
    files = sorted(total.files, key=lambda each: (each.result.unit is None, each.result.unit, not each.counts))
    steps = {(term.keys_of(each.result), step.number) for each in files for step in each.result.steps}
    histories = [marks.joint_history(*step) for step in steps]
    entries = {entry.id: entry for history in histories for entry in history}
    stands = {entry.id for history in histories for entry in standing(history)}
    page = render(
        "appeal.html",
        total=total,
        units=units_in(scores),
        files=[(each, _links(out, each.result)) for each in files],
        entries=[
            (datetime.fromtimestamp(entry.mark.time, UTC), entry, entry.id in stands)
            for entry in sorted(entries.values(), key=lambda each: each.mark.time)
        ],
        policy_notes=policy_notes(out, scores),
    )
    slug = re.sub(r"\W+", "-", total.label).strip("-")[:80]
    path = out / "appeals" / f"learner-{slug}.html"
    with storage.writing(path):
        write_atomically(path, page.encode())
    return path


def _links(out: Path, result: Result) -> dict[str, str]:
    paths = {"as it was handed in": handed_in_path(out, result), "as it ran": notebook_path(out, result)}
    return {words: f"../{path.relative_to(out).as_posix()}" for words, path in paths.items() if path and path.exists()}
