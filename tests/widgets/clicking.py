"""Reads and operates a widget with no browser."""

import html
import re


def parts(widget):
    yield widget
    for child in getattr(widget, "children", ()):
        yield from parts(child)


def control(widget, label):
    return next(part for part in parts(widget) if getattr(part, "description", None) == label)


def press(widget, *labels):
    for label in labels:
        control(widget, label).click()


def text(widget):
    """The HTML that it shows."""
    shown = (part.value for part in parts(widget) if type(part).__name__ == "HTML")
    return " ".join(value for value in shown if "<style>" not in value)


def code(widget):
    """The code that it shows."""
    [shown] = re.findall(r"<pre[^>]*>(.*?)</pre>", text(widget), re.DOTALL)
    return html.unescape(shown)
