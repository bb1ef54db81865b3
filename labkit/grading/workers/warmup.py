"""What a template does once, so that no stage has to.

Nothing here may compute with polars or start a thread: a forked child would wait for threads that it does not have.
"""

import functools
import gc
import io
from importlib import import_module
from typing import Any

import httpx

from labkit.api import create_app
from labkit.course import Course
from labkit.grading.sandbox import guards
from labkit.workspace.core import formats

FOR_EVERY_STAGE = (
    "labkit.course.judging labkit.transforms labkit.triggers labkit.workspace.datasets.landing encodings.utf_8_sig"
)
FOR_KERNELS = """
    labkit.grading.run.kernel labkit.lab labkit.widgets.joins faulthandler
    ipykernel.debugger tornado.platform.asyncio IPython.extensions.storemagic
    IPython.core.completerlib IPython.core.debugger IPython.core.logger IPython.core.oinspect IPython.core.pylabtools
"""


def warm_up(course: Course | None) -> None:
    for module in FOR_EVERY_STAGE.split():
        import_module(module)
    if course:
        course.import_all()  # a confined stage could not, unless the course lies among the installed software
    else:
        import_module("labkit.course.planned.units")  # which reads a sealed course
    _compile_the_routes()
    formats.tables()
    _settle()


def warm_up_kernels() -> None:
    for module in FOR_KERNELS.split():
        import_module(module)
    _settle()


@functools.cache
def make_shell() -> None:
    from labkit.grading.run import kernel

    kernel.make_shell()
    _settle()


@functools.cache
def load_library(module: str) -> None:
    import_module(module)
    if module == "matplotlib.pyplot":
        _draw_a_chart()
    elif module == "labkit.workspace.workloads":
        import_module(module).prepare_for_forks()
    _settle()


def _settle() -> None:
    guards.prepare()
    gc.freeze()  # or each child's first collection would copy every page
    gc.set_threshold(50_000)


def _draw_a_chart() -> None:
    """Loads fonts, and whatever else a first chart needs. It avoids pyplot, whose backend must wait for a kernel."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(2, 1), dpi=20)
    figure.subplots().barh(["a"], [1])
    figure.savefig(io.BytesIO(), format="png")


def _compile_the_routes() -> None:
    no_workspace: Any = None
    with httpx.Client(transport=httpx.WSGITransport(create_app(no_workspace, "warm")), trust_env=False) as http:
        http.get("http://labkit/nothing", headers={"Authorization": "Bearer warm"})
