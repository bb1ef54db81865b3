from labkit.checks.verdict import Status, Verdict, failed, of_parts, passed, unknown
from labkit.course.points import Points, figure, step_points, total

WRITTEN = Verdict(Status.ATTESTED, "Recorded.")
A_THIRD = of_parts({"a": passed("Yes."), "b": failed("No."), "c": unknown("Perhaps.")}, "events")


def test_a_written_answer_awaits_review_until_it_is_marked():
    assert step_points(4, WRITTEN) == Points(most=4, earned=0, pending=4)
    assert step_points(4, WRITTEN, marked_share=0) == Points(most=4, earned=0, pending=0)
    assert step_points(4, failed("No."), marked_share=0.5).earned == 2


def test_points_are_rounded_only_when_they_are_written():
    points = total([step_points(1, A_THIRD), step_points(1, A_THIRD), step_points(4, WRITTEN)])
    assert [figure(each) for each in (points.earned, points.hoped_for, points.most, None)] == ["0.67", "4.67", "6", ""]
