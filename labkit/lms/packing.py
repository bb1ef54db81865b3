"""Feedback as the files that an LMS takes back."""

import io
import json
import re
import textwrap
import warnings
import zipfile
from collections.abc import Iterable
from pathlib import PurePosixPath

from labkit.lms.records import Page

PLAIN_TEXT = ("", ".txt", ".md", ".csv", ".tsv")
DRAWN = (".pdf", ".png", ".jpg", ".jpeg")


def web_pages(prefix: str, pages: list[Page]) -> dict[str, bytes]:
    """A web page for each handed-in file, for a system that keeps the names that they are given."""
    files = {}
    for page in pages:
        name = f"{prefix}{PurePosixPath(page.file).stem.removeprefix(prefix)}-feedback.html"
        files[f"{prefix}{page.id}.html" if name in files else name] = page.html.encode()
    return files


def pack(pages: list[Page], suffix: str) -> bytes | None:
    """A file that opens as one with this suffix should, or None for a type that cannot be written."""
    text = "\n\n".join(page.text for page in pages)
    if suffix in (".ipynb", ".json"):
        return _notebook(pages)
    if suffix == ".zip":
        return zipped((f"feedback-{page.id}.html", page.html.encode()) for page in pages)
    if suffix in (".html", ".htm"):
        return "\n".join(page.html for page in pages).encode()
    if suffix == ".py":
        return textwrap.indent(text, "# ").encode()
    if suffix in PLAIN_TEXT:
        return text.encode()
    if suffix in DRAWN:
        return _drawn(text, suffix)
    return None


def zipped(files: Iterable[tuple[str | zipfile.ZipInfo, bytes]]) -> bytes:
    """A zip of the files with these names and contents."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files:
            archive.writestr(name, content)
    return buffer.getvalue()


def _notebook(pages: list[Page]) -> bytes:
    """A notebook with the pages as outputs, since a text cell would read a learner's words as Markdown."""
    cells = [
        {
            "cell_type": "code",
            "id": f"feedback-{place}",
            "metadata": {"editable": False},
            "execution_count": None,
            "source": "# Feedback on your work. Read it below; there is nothing to run.",
            "outputs": [
                {
                    "output_type": "display_data",
                    "metadata": {},
                    "data": {"text/html": _body(page), "text/plain": page.text},
                }
            ],
        }
        for place, page in enumerate(pages)
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": kernel}, "cells": cells}).encode()


def _body(page: Page) -> str:
    """A page without the styles in its head, which would apply to all of JupyterLab. Rules part the sections."""
    return re.sub(r"(?s)^.*?<body[^>]*>|</body>.*", "", page.html).replace("<section", "<hr><section")


def _drawn(text: str, suffix: str) -> bytes:
    from matplotlib.figure import Figure  # slow to import, and seldom needed

    figure = Figure()
    figure.text(0, 0, "\n".join(textwrap.fill(line, 90) for line in text.splitlines()), parse_math=False)
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the font lacks the letters of some names
        figure.savefig(buffer, format=suffix.removeprefix("."), bbox_inches="tight", pad_inches=0.5)
    return buffer.getvalue()
