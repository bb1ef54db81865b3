"""The panel that shows one written step across the class, an answer at a time, with no learner's name."""

from dataclasses import dataclass
from typing import Any

from labkit.course.points import figure
from labkit.errors import LabkitError
from labkit.grading.gradebook.marks import standing
from labkit.review.panels import Gate, frame, render, stale_reports
from labkit.review.review import Review, Work
from labkit.widgets.view import Panel, show_if

MATCHES_SHOWN = 3


@dataclass(frozen=True)
class MarkForm:
    """The ticked lines of the rubric, and the comment."""

    met: tuple[str, ...]
    comment: str = ""


class Marking:
    def __init__(self, review: Review) -> None:
        self.review = review
        self.panel = panel = Panel()
        self.gate = Gate(panel)
        self.drafts: dict[tuple[str, str], MarkForm] = {}  # what was entered but not given, by step and learner
        self.shown: Work | None = None
        self.boxes: dict[str, Any] = {}
        ui = panel.ui
        steps = [(f"{number} {title}", number) for number, title in review.written_steps().items()]
        self.step = ui.Dropdown(description="Step", options=steps).add_class("lk-grow")
        self.page = panel.html()
        self.rubric = ui.VBox()
        # Sent whole when the box is left. Sent key by key, its end could arrive after the click that follows.
        self.comment = ui.Textarea(placeholder="A comment for the learner (optional)", rows=2, continuous_update=False)
        self.comment.add_class("lk-comment")
        self.give = self.gate.button("", lambda: self._mark(self._form().met), primary=True)
        self.unmark = self.gate.button("Remove mark", self._unmark)
        self.discard = panel.button("Discard draft", self._discard)
        self.name = ui.Text(review.reviewer, description="Reviewer", continuous_update=False).add_class("lk-reviewer")
        self.notes = panel.html()
        self.similar = panel.html()  # below the buttons, which must stay where they are
        panel.on_change(self._open_step, self.step)
        panel.on_change(self._rename, self.name)
        self._open_step()
        review.listeners.append(self._redraw)
        moves = panel.row(
            self.step,
            panel.button("Previous", lambda: self._move(-1)),
            panel.button("Next", lambda: self._move(1)),
            panel.button("Next unmarked", lambda: self._lead(self.place + 1, or_claimed=True)),
        )
        nothing = self.gate.button("No points", lambda: self._mark(()))
        verdicts = panel.row(self.give, nothing, self.unmark, self.discard, self.name)
        form = self.page, self.rubric, self.comment, verdicts
        self.widget = frame(panel, moves, *form, self.notes, stale_reports(panel, review), self.similar)

    def _open_step(self) -> None:
        self._keep_draft()
        self.shown = None
        self.answers = self.review.answers(self.step.value)
        if not self.answers:
            raise LabkitError("No file that counts answers this step any more. Run all cells again.")
        self.place = 0
        self._lead(0, or_claimed=True)

    def _lay_out(self, rubric: tuple[str, ...]) -> None:
        """Shows a box for each line. Answers that were graded at different times may have different rubrics."""
        if rubric == tuple(self.boxes):
            return
        self.boxes = {
            line: self.panel.ui.Checkbox(True, description=line.replace("`", ""), indent=False) for line in rubric
        }
        self.panel.on_change(self._show_points, *self.boxes.values())
        self.rubric.children = [self._rubric_row(line) for line in self.boxes]

    def _rubric_row(self, line: str) -> Any:
        only = self.gate.button("Only this", lambda: self._mark((line,)))
        only.tooltip = "Save with only this line met, and go on"
        return self.panel.row(self.boxes[line], only).add_class("lk-rubric")

    def _rename(self) -> None:
        self.name.value = self.review.reviewer = self.name.value.strip() or self.review.reviewer

    def _mark(self, met: tuple[str, ...]) -> None:
        if not (work := self.shown):
            return
        self.drafts[_key(work)] = MarkForm(met, self.comment.value)
        self.shown = None  # nothing is drawn until it is known what comes next
        try:
            self.review.mark(work, met, self.comment.value)
            del self.drafts[_key(work)]
            self._lead(self.place, or_claimed=False)
        except LabkitError:
            self._show(self.place)
            raise

    def _unmark(self) -> None:
        if self.shown:
            self.review.unmark(self.shown)

    def _discard(self) -> None:
        if self.shown:
            self._fill(_saved(self.shown))
            self._show(self.place)

    def _move(self, by: int) -> None:
        self.review.catch_up()
        self._show((self.place + by) % len(self.answers))

    def _lead(self, start: int, *, or_claimed: bool) -> None:
        """Shows the first answer from `start` on that needs a mark and that nobody else has open, if there is one."""
        self._keep_draft()
        with self.review.claims.choosing():
            self.review.catch_up()
            claimed = self.review.claims.of_others(self.step.value)
            places = [*range(start, len(self.answers)), *range(start)]
            waiting = [place for place in places if self._waits(self.answers[place])]
            free = [place for place in waiting if self.answers[place].learner not in claimed]
            if or_claimed:
                free += waiting
            self._show(free[0] if free else self.place)

    def _waits(self, work: Work) -> bool:
        return not work.scored.mark or _key(work) in self.drafts

    def _redraw(self) -> None:
        # A mark may have put another of a learner's files ahead, with another answer or none.
        learner = self.answers[self.place].learner if self.answers else None
        self.answers = self.review.answers(self.step.value) or self.answers
        places = (place for place, work in enumerate(self.answers) if work.learner == learner)
        self.place = next(places, 0)
        if self.shown:
            self._show(self.place)

    def _show(self, place: int) -> None:
        self._keep_draft()
        work = self.answers[place]
        claimed = self.review.claims.of_others(work.step)
        self.review.claims.claim(work.step, work.learner, self.review.reviewer)
        is_new = work != self.shown
        self.place = place
        self.shown = work
        self._lay_out(work.rubric)
        self._fill(self.drafts.get(_key(work)) or _saved(work))
        self._show_points()
        show_if(any(not entry.mark.is_override for entry in work.standing), self.unmark)
        show_if(_key(work) in self.drafts, self.discard)
        unmarked = {answer.learner for answer in self.answers if not answer.scored.mark}
        if is_new:
            self.gate.close()
        pairs = self.review.similar(work)
        code = self.review.code(work)
        self.similar.value = render("similar_work.html", work=work, pairs=pairs, most=MATCHES_SHOWN, code=code)
        self.page.value = render(
            "answer.html",
            work=work,
            place=place + 1,
            of=len(self.answers),
            marked=len(self.answers) - len(unmarked),
            with_others=len(unmarked & claimed.keys()),
            turn=self.gate.turn,
            pairs=pairs,
        )
        self.notes.value = render(
            "answer_notes.html",
            work=work,
            open_with=claimed.get(work.learner) if work.learner in unmarked else None,
            is_draft=_key(work) in self.drafts,
            draft_steps=[step for step, _ in self.drafts],
        )

    def _show_points(self) -> None:
        most = self.answers[self.place].scored.max_points
        points = round(most * len(self._form().met) / len(self.boxes), 2)
        self.give.description = f"Give {figure(points)} of {figure(most)} and go on"

    def _form(self) -> MarkForm:
        return MarkForm(tuple(line for line, box in self.boxes.items() if box.value), self.comment.value)

    def _fill(self, form: MarkForm) -> None:
        for line, box in self.boxes.items():
            box.value = line in form.met
        self.comment.value = form.comment

    def _keep_draft(self) -> None:
        if self.shown and self._form() != _saved(self.shown):
            self.drafts[_key(self.shown)] = self._form()
        elif self.shown:
            self.drafts.pop(_key(self.shown), None)


def _key(work: Work) -> tuple[str, str]:
    return work.step, work.learner


def _saved(work: Work) -> MarkForm:
    """The answer's mark by the rubric, or else that of the learner's earlier answer, or else every line ticked."""
    marks = [entry.mark for entry in (*standing(work.history), *work.standing)]
    for mark in (work.scored.mark, *reversed(marks)):
        if mark and not mark.is_override:
            return MarkForm(tuple(line for line in work.rubric if mark.rubric.get(line, True)), mark.comment)
    return MarkForm(work.rubric)
