"""Follows the examples on every page of the docs, in order, in an empty folder, as a reader would.

A block is saved if the sentence before it ends in a file's name and a colon. Otherwise its language says what to do:

    python   Run it in the page's kernel.
    sh       Run each line, which is a labkit or pytest command. A server stays up until the page ends.
    text     Compare it with what the block before it printed, but for the spaces between words.
    toml     Parse it.
    none     Its labkit commands need the reader's own files, so they are only parsed.
"""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import nbformat
import pytest
import typer
from jupyter_client.manager import start_new_kernel

from labkit.cli import commands
from tests.api.serving import TOKEN, serving
from tests.course.authoring import writing
from tests.grading.handing_in import run

REPOSITORY = Path(__file__).parents[1]
PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:`([\w./-]+\.\w+)`:\n\n)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# Their examples need more than an empty folder.
FOLLOWED_ELSEWHERE = {
    "units-in-python.md": "tests/course/test_adding_a_unit.py",
    "writing-a-unit.md": "tests/course/authoring/test_handout.py",
    "windows.md": ".ci/windows",
}
ADDRESS = re.compile(r"127\.0\.0\.1:8470")  # stands for the server that the page has started, on a free port
SECONDS = 120

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


class Reader(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.environment = os.environ | {"LABKIT_TOKEN": TOKEN, "FOUNDRY_TOKEN": TOKEN}
        self.printed = ""

    @cached_property
    def kernel(self):
        manager, client = start_new_kernel(cwd=self.folder, env=self.environment)
        self.callback(manager.shutdown_kernel, now=True)
        self.callback(client.stop_channels)
        return client

    def python(self, code):
        code = ADDRESS.sub(lambda _: self.server.url.removeprefix("http://"), code)
        outputs = []
        reply = self.kernel.execute_interactive(code, timeout=SECONDS, output_hook=outputs.append)["content"]
        assert reply["status"] == "ok", "\n".join(reply["traceback"])
        self.printed = "".join(one["content"]["text"] for one in outputs if one["content"].get("name") == "stdout")

    def sh(self, lines):
        for line in lines.splitlines():
            match shlex.split(line, comments=True):
                case ["labkit", "serve", folder, *options]:
                    self.server = self.enter_context(serving(self.folder / folder, *options, "--port", "0"))
                case ["labkit", *arguments]:
                    self.printed = run(*arguments, cwd=self.folder)
                case ["pytest", *_] as words:
                    command = [sys.executable, "-m", *words]
                    plain = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}  # a reader has none of these tests'
                    done = subprocess.run(command, cwd=self.folder, env=plain, capture_output=True, text=True)
                    assert done.returncode == 0, done.stdout + done.stderr
                    self.printed = done.stdout
                case _:
                    pytest.fail(f"This test cannot run {line!r}.")

    def text(self, shown):
        assert self.printed.split() == shown.split()


@each_page
def test_the_examples_run_as_they_stand(page, tmp_path):
    if page.name in FOLLOWED_ELSEWHERE:
        pytest.skip(f"{FOLLOWED_ELSEWHERE[page.name]} follows it")
    with Reader(tmp_path) as reader:
        actions = {"python": reader.python, "sh": reader.sh, "text": reader.text, "toml": tomllib.loads}
        for file, language, content in BLOCK.findall(page.read_text(encoding="utf-8")):
            if file and language:
                (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / file).write_text(content, encoding="utf-8")
            elif language in actions:
                actions[language](content)


def test_an_authors_exercise_and_test_are_those_of_the_example_course(tmp_path):
    exercise, *_, test = writing.blocks("python")
    notebook = nbformat.read(writing.example(tmp_path / "my-course") / f"solutions/{writing.STEM}.ipynb", 4)
    assert exercise.strip() in [cell.source for cell in notebook.cells]
    (tmp_path / "test_course.py").write_text(test, encoding="utf-8")
    Reader(tmp_path).sh("pytest test_course.py")


@each_page
def test_the_commands_have_the_options_that_are_shown(page):
    known = typer.main.get_command(commands).commands
    for _, _, content in BLOCK.findall(page.read_text(encoding="utf-8")):
        for name, arguments in re.findall(r"(?m)^(?:.*&& |uvx .* )?labkit ([a-z]+)\b(.*)$", content):
            context = typer.Context(known[name], **known[name].context_settings)
            known[name].make_parser(context).parse_args(shlex.split(arguments, comments=True))


def anchors(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", prose)}


@each_page
def test_the_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
