"""The review notebook's three views: marking, overrides and the class."""

from pathlib import Path
from typing import Any

from labkit.grading import pages, reports
from labkit.grading.insight import insight
from labkit.grading.scores import figure, learner_label
from labkit.review.review import Review, Work
from labkit.widgets.view import Panel, View, text_table

TEMPLATES = Path(__file__).parent / "templates"
STYLE = pages.STYLE + (TEMPLATES / "review.css").read_text(encoding="utf-8")
_templates = pages.environment(TEMPLATES)


def marking(review: Review) -> View:
    """One written step across the class, an answer at a time, with no names."""
    rows = [
        {"step": f"{step} {title}", "answers": len(answers), "to mark": sum(not a.scored.mark for a in answers)}
        for step, title in review.written_steps().items()
        for answers in [review.answers(step)]
    ]
    if not rows:
        return View("Nobody has handed in a written answer.")
    return View(text_table(rows), lambda: _Marking(review).widget)


def overrides(review: Review) -> View:
    """Any learner's score for any step, to be changed with a reason."""
    if not any(each.counts for each in review.scores()):
        return View("No notebook has been graded yet.")
    return View(text_table(_overridden(review)) or "No score is overridden.", lambda: _Overrides(review).widget)


def class_view(review: Review) -> View:
    """Pass rates, the spread of scores, and the commonest mistakes."""

    def build() -> Any:
        panel = Panel()
        page = panel.html()

        def show() -> None:
            scores = review.scores()
            notes = reports.policy_notes(review.folder, scores)
            page.value = _render("insight.html", units=insight(scores), policy_notes=notes)

        def refresh() -> None:
            review.reload()
            show()

        show()
        review.reports.listeners.append(panel.guarded(show))
        return _frame(panel, page, panel.row(panel.button("Refresh", refresh)))

    rows = [
        {"step": f"{step.number} {step.title}", "passed": f"{step.outcomes['passed']} of {unit.learners}"}
        for unit in insight(review.scores())
        for step in unit.steps
    ]
    return View(text_table(rows), build)


class _Marking:
    def __init__(self, review: Review) -> None:
        self.review, self.panel = review, Panel()
        panel, ui = self.panel, self.panel.ui
        steps = [(f"{number} {title}", number) for number, title in review.written_steps().items()]
        self.step = ui.Dropdown(description="Step", options=steps).add_class("lk-grow")
        self.page, self.rubric = panel.html(), ui.VBox()
        self.comment = ui.Textarea(placeholder="A comment for the learner (optional)", rows=2).add_class("lk-comment")
        self.save = panel.button("", lambda: self._mark(self._ticked()), primary=True)
        self.boxes: dict[str, Any] = {}
        panel.on_change(self._open_step, self.step)
        self._open_step()
        moves = panel.row(
            self.step,
            panel.button("Previous", lambda: self._show(self.place - 1)),
            panel.button("Next", lambda: self._show(self.place + 1)),
            panel.button("Next unmarked", lambda: self._show(self._next_unmarked(self.place + 1))),
        )
        verdicts = panel.row(self.save, panel.button("No points", lambda: self._mark([])))
        self.widget = _frame(panel, moves, self.page, self.rubric, self.comment, verdicts, _trouble(panel, review))

    def _open_step(self) -> None:
        panel, self.answers = self.panel, self.review.answers(self.step.value)
        self.boxes = {
            line: panel.ui.Checkbox(True, description=line.replace("`", ""), indent=False)
            for line in self.answers[0].rubric
        }
        panel.on_change(self._show_points, *self.boxes.values())
        self.rubric.children = [self._rubric_row(line) for line in self.boxes]
        self._show(self._next_unmarked(0))

    def _rubric_row(self, line: str) -> Any:
        only = self.panel.button("Only this", lambda: self._mark([line]))
        only.tooltip = "Save with only this line met, and go on"
        return self.panel.row(self.boxes[line], only).add_class("lk-rubric")

    def _ticked(self) -> list[str]:
        return [line for line, box in self.boxes.items() if box.value]

    def _mark(self, met: list[str]) -> None:
        self.review.mark(self.answers[self.place], met, self.comment.value)
        # The mark may have put another of the learner's files ahead, with another answer or none.
        self.answers = self.review.answers(self.step.value) or self.answers
        self._show(self._next_unmarked(self.place))

    def _next_unmarked(self, start: int) -> int:
        places = [*range(start, len(self.answers)), *range(min(start, len(self.answers)))]
        return next((place for place in places if not self.answers[place].scored.mark), start)

    def _show(self, place: int) -> None:
        self.place = place % len(self.answers)
        scored = self.answers[self.place].scored
        mark = scored.mark or scored.outdated
        for line, box in self.boxes.items():
            box.value = mark.rubric.get(line, True) if mark else True
        self.comment.value = mark.comment if mark else ""
        self._show_points()
        marked = sum(answer.scored.mark is not None for answer in self.answers)
        self.page.value = _render("answer.html", each=scored, place=self.place + 1, of=len(self.answers), marked=marked)

    def _show_points(self) -> None:
        most = self.answers[self.place].scored.max_points
        points = round(most * len(self._ticked()) / len(self.boxes), 2)
        self.save.description = f"Give {figure(points)} of {figure(most)} and go on"


class _Overrides:
    def __init__(self, review: Review) -> None:
        self.review, panel = review, Panel()
        learners = dict.fromkeys(each.result.learner for each in review.scores() if each.counts)
        options = [("Choose a learner", ""), *((learner_label(learner), learner.key) for learner in learners)]
        self.learner = panel.ui.Dropdown(description="Learner", options=options)
        self.step = panel.ui.Dropdown(description="Step").add_class("lk-grow")
        self.points = panel.ui.FloatText(description="Points", step=0.5, layout={"width": "140px"})
        self.reason = panel.ui.Text(placeholder="The reason, which the learner reads").add_class("lk-grow")
        self.page, self.listed = panel.html(), panel.html()
        save, clear = panel.button("Override", self._save, primary=True), panel.button("Remove", self._clear)
        self.form = panel.row(self.points, self.reason, save, clear)
        panel.on_change(self._open_learner, self.learner)
        panel.on_change(self._show, self.step)
        self._show()
        choice = panel.row(self.learner, self.step)
        self.widget = _frame(panel, choice, self.page, self.form, self.listed, _trouble(panel, review))

    def _open_learner(self) -> None:
        before = self.step.value
        steps = {f"{work.step} {work.scored.step.title}": work.step for work in self.review.work(self.learner.value)}
        self.step.options = list(steps.items())
        self.step.value = before if before in steps.values() else next(iter(steps.values()), None)
        self._show()

    def _work(self) -> Work | None:
        return next((work for work in self.review.work(self.learner.value) if work.step == self.step.value), None)

    def _show(self) -> None:
        work = self._work()
        self.form.layout.display = None if work else "none"
        self.page.value = _render("override.html", each=work.scored) if work else ""
        self.listed.value = _render("overridden.html", rows=_overridden(self.review))
        if work:
            mark = work.scored.mark or work.scored.outdated
            self.points.value = work.scored.points
            self.reason.value = mark.comment if mark and mark.is_override else ""

    def _save(self) -> None:
        if work := self._work():
            self.review.override(work, self.points.value, self.reason.value)
        self._show()

    def _clear(self) -> None:
        if work := self._work():
            self.review.clear(work)
        self._show()


def _overridden(review: Review) -> list[dict[str, str]]:
    return [
        {
            "Learner": learner_label(each.result.learner),
            "Step": scored.step.number,
            "Points": "Look again: the result has changed" if scored.outdated else figure(scored.points),
            "Reason": mark.comment,
        }
        for each in review.scores()
        if each.counts
        for scored in each.steps
        if (mark := scored.mark or scored.outdated) and mark.is_override
    ]


def _trouble(panel: Panel, review: Review) -> Any:
    """Says so when the reports could not follow a change."""
    line = panel.html()
    review.reports.listeners.append(lambda problem: setattr(line, "value", _render("stale.html", problem=problem)))
    return line


def _frame(panel: Panel, *children: Any) -> Any:
    style = panel.ui.HTML(f"<style>{STYLE}</style>", layout={"display": "none"})
    return panel.frame(style, *children).add_class("tex2jax_ignore")


def _render(template: str, **values: object) -> str:
    # A lone surrogate in an answer could not be sent to the browser.
    return _templates.get_template(template).render(values).encode("utf-8", "replace").decode()
