"""`labkit grade` and `labkit image` with stand-ins for Docker and Podman. `.ci/container` tests a real engine."""

import json
import os
import sys
import zipfile

import pytest

from tests.grading.handing_in import confined, grades, has_full_marks, labkit, notebook, run, solution, write
from tests.grading.sandbox.trying import refusing

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins are shell scripts")

# It remembers what it has built, and runs the container's program as an ordinary process.
ENGINE = """#!/bin/sh
echo "$DOCKER_DEFAULT_PLATFORM$*" >> "$0.log"
case $1 in
  info) {info} ;;
  image) test -e "$0.${{3#*:}}" ;;
  build) {build} ;;
  run) {run} ;;
esac
"""
WORKING = {
    "info": "echo fine",
    "build": ': > "$0.${3#*:}"',
    "run": f"exec {sys.executable} -m labkit.grading.container.container_process",
}
STOPPED = "echo no daemon >&2; exit 1"


@pytest.fixture
def laptop(tmp_path):
    """Installs engines by name, each with its faults, and returns how to run labkit with no other."""

    def install(**engines):
        for name, faults in engines.items():
            write(tmp_path / "bin", {name: ENGINE.format(**WORKING | faults)})
            (tmp_path / "bin" / name).chmod(0o755)
        settings = {"PATH": str(tmp_path / "bin"), "LABKIT_ENGINE": "", "DOCKER_DEFAULT_PLATFORM": "linux/amd64"}
        return {"env": settings, "cwd": tmp_path}

    write(tmp_path / "class", {"ann.ipynb": notebook("1")})
    return install


def commands(tmp_path, engine):
    return [line.split() for line in (tmp_path / "bin" / f"{engine}.log").read_text(encoding="utf-8").splitlines()]


@confined
def test_the_engine_that_answers_builds_once_and_is_given_no_path(tmp_path, laptop):
    options = laptop(docker={"info": STOPPED}, podman={})
    write(tmp_path / "a, b: c", {"Łucja.ipynb": solution(), "bo.pdf": b"%PDF"})
    assert "Building an image" in run("grade", "a, b: c", "--out", "out", "--container", "--jobs", 1, **options)
    assert has_full_marks(grades(tmp_path / "out")["Łucja"])
    assert "2 unchanged" in run("grade", "--out", "out", "--container", **options)  # which needs no engine
    assert run("image", **options).startswith("localhost/labkit:")
    called = commands(tmp_path, "podman")
    assert [words[0] for words in called] == ["info", "image", "build", "run", "info", "image"]
    assert "--network=none" in called[3]
    assert [word for word in called[3] if word.startswith(("--volume", "--mount", "-v")) or "b:" in word] == []


@confined
def test_without_landlock_the_same_command_turns_to_an_engine(laptop):
    options = laptop(docker={"run": "echo it was asked >&2; exit 125"})
    options["env"] = os.environ | options["env"]
    said = labkit("grade", "class", "--out", "out", first=refusing("landlock_create_ruleset"), expect=2, **options)
    assert "exit code 125" in said
    assert "it was asked" in said


@pytest.mark.parametrize(
    ("engines", "words"),
    [
        ({}, ["install Docker Desktop or Podman Desktop"]),
        ({"docker": {"info": STOPPED}}, ["docker is installed, but does not answer", "no daemon"]),
        ({"docker": {"info": "echo ' OSType: windows'"}}, ["switch to Linux containers"]),
        ({"podman": {"build": "echo no route; exit 1"}}, ["no route", "LABKIT_BASE_IMAGE"]),
        ({"podman": {"run": "echo '[1]'"}}, ["The container ended early"]),
    ],
)
def test_a_missing_or_failing_engine_is_named_and_nothing_is_written(tmp_path, laptop, engines, words):
    said = run("grade", "class", "--out", "out", "--container", expect=2, **laptop(**engines))
    assert [each for each in words if each not in said] == []
    assert not (tmp_path / "out").exists()


def test_a_mistake_in_the_command_is_found_before_an_image_is_built(tmp_path, laptop):
    options = laptop(podman={})
    assert "not both" in run("grade", "class", "--out", "out", "--container", "--unconfined", expect=2, **options)
    assert "does not exist" in run("grade", "clas", "--out", "out", "--container", expect=2, **options)
    assert not (tmp_path / "bin" / "podman.log").exists()


def test_a_result_for_a_file_that_was_not_sent_is_not_saved(tmp_path, laptop):
    result = {"id": "../../planted", "learner": {"name": "ann"}, "file": "ann.ipynb", "outcome": "graded"}
    replies = " ".join(f"'{json.dumps(reply)}'" for reply in ("ready", "next", {"results": [result]}))
    options = laptop(podman={"run": f"printf '%s\\n' {replies}"})
    assert "ended early" in run("grade", "class", "--out", "out", "--container", expect=2, **options)
    assert list(tmp_path.rglob("planted*")) == []


def test_a_devcontainer_needs_no_engine_and_spares_the_instructors_files(tmp_path, laptop):
    options = laptop()
    options["env"]["LABKIT_BASE_IMAGE"] = ""
    folder = tmp_path / "handout" / ".devcontainer"
    assert "docker run" in run("image", "--devcontainer", "handout", **options)
    assert (folder / "Dockerfile").read_bytes().startswith(b"FROM python:3.%d-slim\n" % sys.version_info.minor)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        assert "labkit/workbook/notebooks/00-start-here.ipynb" in wheel.namelist()

    write(folder, {"devcontainer.json": "edited", "labkit-0.0.1-py3-none-any.whl": "older"})
    options["env"]["LABKIT_BASE_IMAGE"] = "ours:1"
    run("image", "--devcontainer", "handout", **options)
    assert (folder / "Dockerfile").read_bytes().startswith(b"FROM ours:1\n")
    assert (folder / "devcontainer.json").read_bytes() == b"edited"
    assert len(list(folder.glob("*.whl"))) == 1

    write(tmp_path / "other" / ".devcontainer", {"Dockerfile": "mine"})
    assert "did not write" in run("image", "--devcontainer", "other", expect=2, **options)
    assert (tmp_path / "other" / ".devcontainer" / "Dockerfile").read_bytes() == b"mine"
