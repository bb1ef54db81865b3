"""The engine, which knows no course: what a course and a unit are, and how an attempt is made, judged and scored."""

from labkit.course.course import COURSE_VARIABLE, FORMAT_1_COURSE, Course, Form, load_course
from labkit.course.unit import Step, Unit

__all__ = ["COURSE_VARIABLE", "FORMAT_1_COURSE", "Course", "Form", "Step", "Unit", "load_course"]
