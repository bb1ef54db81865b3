"""What the template does once, so that no stage has to.

Nothing here may compute with polars or start a thread: a forked child would wait for threads that it does not have.
"""

import gc
import importlib
import io
from typing import Any

import httpx

from labkit.api import create_app
from labkit.course import Course
from labkit.grading.sandbox import guards

MODULES = """
    labkit.grading.run.data_folder labkit.grading.run.kernel labkit.course.judging labkit.lab
    labkit.transforms labkit.triggers labkit.widgets.joins
    ipykernel.debugger ipywidgets tornado.platform.asyncio IPython.extensions.storemagic
    IPython.core.completerlib IPython.core.debugger IPython.core.logger IPython.core.oinspect IPython.core.pylabtools
    pandas pyarrow.parquet matplotlib.pyplot
"""


def warm_up(course: Course | None) -> None:
    for module in MODULES.split():
        importlib.import_module(module)
    if course:
        course.import_all()  # a confined stage could not, unless the course lies among the installed software
    else:
        importlib.import_module("labkit.course.planned.units")  # which reads a sealed course
    _draw_a_chart()
    _compile_the_routes()
    if not guards.obstacle():
        from labkit.grading.sandbox import syscalls

        guards.readable()
        syscalls.allowed()
    gc.freeze()  # or each child's first collection would copy every page
    gc.set_threshold(50_000)


def _draw_a_chart() -> None:
    """Loads backends, fonts and image plugins. It avoids pyplot, whose backend must wait for a kernel."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(2, 1), dpi=20)
    figure.subplots().barh(["a"], [1])
    figure.savefig(io.BytesIO(), format="png", bbox_inches="tight")


def _compile_the_routes() -> None:
    no_workspace: Any = None
    with httpx.Client(transport=httpx.WSGITransport(create_app(no_workspace, "warm")), trust_env=False) as http:
        http.get("http://labkit/nothing", headers={"Authorization": "Bearer warm"})
