"""The templates and the style sheet. Whatever a template is given stays text."""

import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from labkit.course.points import figure

TEMPLATES = Path(__file__).parent / "templates"
STYLE = "".join(path.read_text(encoding="utf-8") for path in sorted(TEMPLATES.glob("*.css")))
AT_HAND_IN = "judged at hand-in"  # shown as the status of a hidden step
# Each status has a shape and a word, so that none relies on its colour.
ICONS = {"passed": "✓", "failed": "✗", "attested": "✎", "unknown": "?", "not started": "○", AT_HAND_IN: "◇"}


def _prose(text: str) -> Markup:
    """Backticks mark code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


environment = Environment(
    loader=FileSystemLoader(TEMPLATES), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
environment.filters |= {"prose": _prose, "points": figure}
environment.globals |= {"icons": ICONS, "at_hand_in": AT_HAND_IN}


def render(template: str, **values: object) -> str:
    return environment.get_template(template).render(values)
