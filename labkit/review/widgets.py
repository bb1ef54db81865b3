"""The review notebook's three views: marking, overrides and the class."""

from typing import Any

from labkit.grading.gradebook import reports
from labkit.grading.gradebook.insight import insight
from labkit.review.marking import Marking
from labkit.review.overrides import Overrides, overridden
from labkit.review.panels import frame, render
from labkit.review.review import Review
from labkit.widgets.view import Panel, View, text_table


def marking(review: Review) -> View:
    """One written step across the class, an answer at a time, with no names."""
    rows = []
    for step, title in review.written_steps().items():
        answers = review.answers(step)
        unmarked = sum(not each.scored.mark for each in answers)
        rows.append({"step": f"{step} {title}", "answers": len(answers), "to mark": unmarked})
    if not rows:
        return View("Nobody has handed in a written answer.")
    return View(text_table(rows), lambda: Marking(review).widget)


def overrides(review: Review) -> View:
    """Any learner's score for any step, to be changed with a reason."""
    if not any(each.counts for each in review.scores()):
        return View("No notebook has been graded yet.")
    return View(text_table(overridden(review)) or "No score is overridden.", lambda: Overrides(review).widget)


def class_view(review: Review) -> View:
    """Pass rates, the spread of scores, and the commonest mistakes."""

    def build() -> Any:
        panel = Panel()
        page = panel.html()

        def show() -> None:
            scores = review.scores()
            notes = reports.policy_notes(review.folder, scores)
            page.value = render("insight.html", units=insight(scores), policy_notes=notes)

        def refresh() -> None:
            review.reload()
            show()

        show()
        review.reports.listeners.append(panel.guarded(show))
        return frame(panel, page, panel.row(panel.button("Refresh", refresh)))

    rows = [
        {"step": f"{step.number} {step.title}", "passed": f"{step.outcomes['passed']} of {unit.learners}"}
        for unit in insight(review.scores())
        for step in unit.steps
    ]
    return View(text_table(rows), build)
