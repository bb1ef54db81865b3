"""The panel in which any learner's score for any step is changed, with a reason."""

from labkit.course.points import figure
from labkit.grading.gradebook.marks import Disputed
from labkit.grading.gradebook.scores import StepScore, learner_label
from labkit.review.panels import Gate, frame, render, stale_reports
from labkit.review.review import Review, Work
from labkit.widgets.view import Panel, show_if


class Overrides:
    def __init__(self, review: Review) -> None:
        self.review = review
        self.shown: Work | None = None
        panel = Panel()
        self.gate = Gate(panel)
        ui = panel.ui
        learners = dict.fromkeys(each.result.learner for each in review.scores() if each.counts)
        options = [("Choose a learner", ""), *((learner_label(learner), learner.key) for learner in learners)]
        self.learner = ui.Dropdown(description="Learner", options=options)
        self.step = ui.Dropdown(description="Step").add_class("lk-grow")
        self.points = ui.FloatText(description="Points", step=0.5, layout={"width": "140px"})
        self.reason = ui.Text(placeholder="The reason, which the learner reads", continuous_update=False)
        self.reason.add_class("lk-grow")
        self.page = panel.html()
        self.history = panel.html()
        self.listed = panel.html()
        self.remove = self.gate.button("Remove override", self._remove)
        save = self.gate.button("Override", self._save, primary=True)
        self.form = panel.row(self.points, self.reason, save, self.remove)
        panel.on_change(self._open_learner, self.learner)
        panel.on_change(self._open_step, self.step)
        self._redraw()
        review.listeners.append(self._redraw)
        choice = panel.row(self.learner, self.step)
        self.widget = frame(
            panel, choice, self.page, self.form, self.history, self.listed, stale_reports(panel, review)
        )

    def _open_learner(self) -> None:
        before = self.step.value
        steps = {f"{work.step} {work.scored.step.title}": work.step for work in self.review.work(self.learner.value)}
        self.step.options = list(steps.items())
        self.step.value = before if before in steps.values() else next(iter(steps.values()), None)
        self._open_step()

    def _open_step(self) -> None:
        self.review.catch_up()
        self.shown = None
        self._redraw()
        self._fill()

    def _redraw(self) -> None:
        """Shows the chosen step as it now stands, and leaves alone what is typed in the form."""
        work = next((work for work in self.review.work(self.learner.value) if work.step == self.step.value), None)
        if self.shown and work != self.shown:
            self.gate.close()
        self.shown = work
        show_if(work, self.form)
        show_if(work and work.override, self.remove)
        self.page.value = render("override.html", each=work.scored, turn=self.gate.turn) if work else ""
        self.history.value = render("history.html", work=work) if work else ""
        self.listed.value = render("overridden.html", rows=overridden(self.review))

    def _fill(self) -> None:
        if work := self.shown:
            self.points.value = work.scored.points
            self.reason.value = work.override.comment if work.override else ""

    def _save(self) -> None:
        if self.shown:
            self.review.override(self.shown, self.points.value, self.reason.value)

    def _remove(self) -> None:
        if self.shown:
            self.review.clear(self.shown)
            self._fill()


def overridden(review: Review) -> list[dict[str, str]]:
    """A row for each override that counts or needs another look."""
    return [
        {
            "Learner": learner_label(each.result.learner),
            "Step": scored.step.number,
            "Points": _points(scored),
            "Reason": mark.comment,
        }
        for each in review.scores()
        if each.counts
        for scored in each.steps
        if (mark := scored.mark or scored.outdated) and mark.is_override
    ]


def _points(scored: StepScore) -> str:
    if isinstance(scored.outdated, Disputed):
        return "Look again: the overrides disagree"
    return "Look again: the result has changed" if scored.outdated else figure(scored.points)
