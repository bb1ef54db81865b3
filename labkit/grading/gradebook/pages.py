"""The templates of the grader's web pages."""

import functools
from datetime import datetime
from pathlib import Path

import jinja2

from labkit.course.points import figure
from labkit.widgets import html

TEMPLATES = Path(__file__).parent / "templates"
STYLE = (TEMPLATES / "reports.css").read_text(encoding="utf-8")


def render(template: str, *folders: Path, **values: object) -> str:
    """A page, from a template of the gradebook's or in one of these folders."""
    return encodable(_environment(*folders).get_template(template).render(values))


def encodable(text: str) -> str:
    """The text without lone surrogates, which a learner's words may hold and UTF-8 cannot."""
    return text.encode("utf-8", "replace").decode()


@functools.cache
def _environment(*folders: Path) -> jinja2.Environment:
    """The templates of grading, and the cards' own, so that a verdict looks as it does in JupyterLab."""
    templates = html.environment.overlay(
        loader=jinja2.FileSystemLoader([*folders, TEMPLATES, html.TEMPLATES]), auto_reload=False
    )
    templates.filters = templates.filters | {"figure": figure, "moment": _moment}
    templates.globals = templates.globals | {
        "card_style": (html.TEMPLATES / "base.css").read_text(encoding="utf-8"),
        "report_style": STYLE,
    }
    return templates


def _moment(time: datetime | None) -> str:
    return time.isoformat(" ", "minutes") if time else ""
