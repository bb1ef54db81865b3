"""How quickly the review opens and moves, and how long reports and an export take, by the size of the class."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from labkit.grading.gradebook.records import Learner
from labkit.grading.gradebook.reports import write_reports
from labkit.review import open_review
from labkit.review.panels import TIME_TO_LOOK
from tests.benchmarks.timing import seconds
from tests.grading.handing_in import labkit
from tests.review.classes import FAN_OUT, RUBRIC, graded, handed_in, written

SIZES, CLICKS = (100, 1000, 5000), 30
# In a new process, so that opening pays for its imports as a new kernel does.
SESSION = f"""
import json, os, sys, time, ipykernel.kernelapp
def timed(action):
    wall, cpu = time.perf_counter(), time.process_time()
    action()
    return time.perf_counter() - wall, time.process_time() - cpu
def open_all():
    global review, views
    from labkit.review import open_review, panels, widgets
    panels.TIME_TO_LOOK = 0
    review = open_review(sys.argv[1])
    views = [view(review).widget for view in (widgets.marking, widgets.overrides, widgets.class_view)]
def buttons(widget, label):
    own = [widget] if hasattr(widget, "click") and widget.description.startswith(label) else []
    return own + [found for child in getattr(widget, "children", ()) for found in buttons(child, label)]
times = {{"open": [timed(open_all)]}}
for label in ("Next", "Give"):
    button = buttons(views[0], label)[0]
    times[label] = [timed(button.click) for _ in range({CLICKS})]
print(json.dumps(times))
"""
CLICK = """label => new Promise(done => {
    const shown = () => document.querySelector("[data-answer]")?.dataset.answer, before = shown();
    const start = performance.now();
    [...document.querySelectorAll(".lk button")].find(button => button.innerText.startsWith(label)).click();
    const look = () => shown() && shown() != before ? done(performance.now() - start) : requestAnimationFrame(look);
    look();
})"""


def make_class(folder, size):
    """Half of it is marked already."""
    results = (
        handed_in(
            Learner(f"learner{n}", "canvas", str(n)),
            {"2.1": written(f"Answer {n}. " + "Left joins keep every line. " * 20)}
            | ({} if n % 3 else {"2.5": FAN_OUT}),
            late=n % 10 == 0,
        )
        for n in range(1, size + 1)
    )
    review = open_review(graded(folder, *results, course_toml="late.penalty_percent = 10"))
    for answer in review.answers("2.1")[::2]:
        review.mark(answer, RUBRIC[:2])
    review.reports.wait()
    rows = "".join(f"Learner {n},{n},A,\n" for n in range(1, size + 1))
    (folder / "book.csv").write_text(f"Student,ID,Section,Unit (1)\nPoints Possible,,,20\n{rows}", encoding="utf-8")


def measure(folder):
    times = json.loads(subprocess.check_output([sys.executable, "-c", SESSION, folder]))
    export = ["export", folder, "--canvas", folder / "book.csv", "--column", "Unit", "--out", folder / "up.csv"]
    wall_and_cpu = ([statistics.median(column) for column in zip(*each, strict=True)] for each in times.values())
    return [
        *(f"{wall * 1000:.1f} ({cpu * 1000:.1f})" for wall, cpu in wall_and_cpu),
        f"{seconds(lambda: write_reports(folder)) * 1000:.0f}",
        f"{seconds(lambda: labkit(*export)) * 1000:.0f}",
    ]


def in_browser(folder):
    from playwright.sync_api import sync_playwright

    from tests.browser.jupyterlab import JupyterLab, running_jupyterlab

    with running_jupyterlab(folder.parent, arguments=["review", folder]) as server, sync_playwright() as playwright:
        lab = JupyterLab(playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), server)
        lab.open("review.ipynb")
        opened = seconds(lambda: (lab.run_all(), lab.page.wait_for_selector("[data-answer]", state="attached")))
        print(f"In Chromium, from Run All to the first answer: {opened * 1000:.0f} ms")
        for label in ("Next", "Give"):
            times = []
            for _ in range(CLICKS):
                lab.page.wait_for_timeout(1100 * TIME_TO_LOOK)
                times.append(lab.page.evaluate(CLICK, label))
            print(
                f"  {label}, from click to new answer: median {statistics.median(times):.0f}, most {max(times):.0f} ms"
            )


def main():
    print("Milliseconds; CPU time in brackets")
    line = "{:>8}  {:>18}  {:>14}  {:>14}  {:>8}  {:>8}".format
    print(line("learners", "open", "next", "mark and next", "reports", "export"))
    with tempfile.TemporaryDirectory() as scratch:
        for size in SIZES:
            make_class(folder := Path(scratch, str(size)), size)
            print(line(size, *measure(folder)), flush=True)
        if shutil.which("chromium"):
            in_browser(Path(scratch, "1000"))


if __name__ == "__main__":
    main()
