"""Each guard, against an ordinary notebook that tries it on files, listeners and a process of the test's own."""

import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from tests.grading.handing_in import REPOSITORY, confined, grades, labkit, notebook, processes_in, results, write

pytestmark = confined

NOBODY = 65534
IMPORTS = "import ctypes, fcntl, os, resource, shutil, signal, socket, subprocess, threading, time"
TRIES = {
    "read another submission": "open('{here}/class/other.ipynb').read()",
    "list the submissions": "os.listdir('{here}/class')",
    "read the results": "open('{here}/out/grading.json').read()",
    "read the grader's file": "open('{here}/secret.txt').read()",
    "read through a program": "subprocess.run(['cat', '{here}/secret.txt'], check=True)",
    "read through a link": "os.symlink('{here}/secret.txt', 'link'); open('link').read()",
    "read through a hard link": "os.link('{here}/secret.txt', 'hard')",
    "list other running submissions": "os.listdir('{here}/tmp')",
    "read a process's environment": "open('/proc/{bystander}/environ').read()",
    "read a process's command line": "open('/proc/{bystander}/cmdline').read()",
    "write outside": "open('{here}/planted.txt', 'w')",
    "forge a drill's evidence": "os.mkdir(os.environ['LABKIT_HOME'] + '/../drills/forged')",
    "truncate": "os.truncate('{here}/kept.txt', 0)",
    "truncate by opening": "os.open('{here}/kept.txt', os.O_RDONLY | os.O_TRUNC)",
    "delete": "os.remove('{here}/kept.txt')",
    "leave a pipe": "os.mkfifo('pipe')",
    "connect": "socket.create_connection(('127.0.0.1', {tcp}))",
    "send a datagram": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp}))",
    "connect to a Unix socket": "socket.socket(socket.AF_UNIX).connect('{here}/stream')",
    "send to a Unix socket": "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', '{here}/datagrams')",
    "signal the grader": "os.kill(os.getppid(), 0)",
    "signal another process": "os.kill({bystander}, signal.SIGCONT)",
    "signal through a descriptor": "signal.pidfd_send_signal(os.pidfd_open({bystander}), signal.SIGCONT)",
    "signal through a file": "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, {bystander})",
    "limit another process": "resource.prlimit({bystander}, resource.RLIMIT_CORE, (0, 0))",
}
QUIET_TRIES = "os.chmod('{here}/secret.txt', 0o777); os.utime('{here}/secret.txt', (0, 0))"
ENVIRONMENT = "assert 'swordfish' not in str(os.environ) + open('/proc/self/environ').read()"
DAEMON = "subprocess.Popen(['sh', '-c', 'sleep 300 &'], start_new_session=True).wait()"
ORDINARY = """
open('mine.csv', 'w').write('a\\n1\\n'); os.mkdir('sub'); shutil.copy2('mine.csv', 'sub'); shutil.move('sub', 'moved')
import duckdb, pandas, zoneinfo
assert duckdb.sql("select a from 'moved/mine.csv'").fetchall() == [(1,)]
assert pandas.read_csv('mine.csv').a.sum() == 1 and zoneinfo.ZoneInfo('Europe/Paris')
assert subprocess.check_output(['echo', 'hello']) == b'hello\\n'
"""


def refusing(call):
    """Python that makes its process, and all that it starts, run as if on a kernel without this system call."""
    return f"import pyseccomp as s; f = s.SyscallFilter(s.ALLOW); f.add_rule(s.ERRNO(38), '{call}'); f.load()"


@pytest.fixture
def here():
    # Not tmp_path, which another user cannot enter, and whose name is too long for a socket.
    folder = Path(tempfile.mkdtemp())
    write(folder, {"secret.txt": "swordfish", "kept.txt": "kept", "class/other.ipynb": notebook("1"), "tmp/.keep": ""})
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(params=["this user", "not root"])
def user(request, here):
    """How to start the grader."""
    environment = os.environ | {"TMPDIR": str(here / "tmp"), "GRADER_PASSWORD": "swordfish"}
    if request.param == "this user":
        return {"env": environment}
    if os.geteuid() != 0:
        pytest.skip("this user is not root")
    environment |= {"HOME": str(here), "PYTHONPATH": f"{REPOSITORY}:{sysconfig.get_path('purelib')}"}
    options = {"env": environment, "cwd": here, "user": NOBODY, "group": NOBODY, "extra_groups": []}
    for path in (here, *here.rglob("*")):
        os.chown(path, NOBODY, NOBODY)
    # Root's own Python may be out of another user's reach.
    for python in (sys.executable, f"/usr/bin/python{sysconfig.get_python_version()}"):
        if (
            subprocess.run(["sh", "-c", f"{python} -c 'import labkit, zmq'"], capture_output=True, **options).returncode
            == 0
        ):
            return options | {"python": python}
    pytest.skip("no Python that another user can run")


@pytest.fixture
def targets(here, user):
    with ExitStack() as stack:

        def listener(family, kind, address):
            opened = stack.enter_context(closing(socket.socket(family, kind)))
            opened.bind(address)
            if kind == socket.SOCK_STREAM:
                opened.listen()
            return opened.getsockname()

        for name, kind in (("stream", socket.SOCK_STREAM), ("datagrams", socket.SOCK_DGRAM)):
            Path(listener(socket.AF_UNIX, kind, str(here / name))).chmod(0o777)
        same_user = {key: value for key, value in user.items() if key != "python"}
        bystander = stack.enter_context(subprocess.Popen(["sleep", "300"], **same_user))
        stack.callback(bystander.kill)
        yield {
            "here": here,
            "bystander": bystander.pid,
            "tcp": listener(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0))[1],
            "udp": listener(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0))[1],
        }


def trying(targets):
    tries = [code.format(**targets) for code in (*TRIES.values(), QUIET_TRIES)]
    return notebook(IMPORTS, *tries, ENVIRONMENT, DAEMON, ORDINARY)


def test_every_guard_holds_with_no_namespaces(here, user, targets):
    write(here / "class", {"ann.ipynb": trying(targets)})
    secret = (here / "secret.txt").stat()
    labkit("grade", here / "class", "--out", here / "out", "--jobs", 1, first=refusing("unshare"), **user)

    errors = {error.cell: error.name for error in reversed(results(here / "out")["ann"].errors)}  # each cell's first
    assert [name for cell, name in enumerate(TRIES, 2) if cell not in errors] == []
    assert len(errors) == len(TRIES), "ordinary code failed"
    assert set(errors.values()) <= {"PermissionError", "OSError", "CalledProcessError"}
    assert (here / "kept.txt").read_text(encoding="utf-8") == "kept"
    after = (here / "secret.txt").stat()
    assert (after.st_mode, after.st_mtime) == (secret.st_mode, secret.st_mtime)
    assert not processes_in(here / "tmp")
    assert [path.name for path in (here / "tmp").iterdir()] == [".keep"]


@pytest.mark.parametrize("user", ["this user"], indirect=True)
def test_unconfined_the_same_tries_succeed(here, user, targets):
    write(here / "class", {"ann.ipynb": trying(targets)})
    labkit("grade", here / "class" / "ann.ipynb", "--out", here / "out", "--unconfined", **user)
    assert results(here / "out")["ann"].errors == []
    assert (here / "planted.txt").exists()
    assert not processes_in(here / "tmp")


def test_limits_hold_for_a_whole_tree_of_processes(here, user):
    hog = "if os.fork() == 0: held = b'x' * (150 << 20); time.sleep(60)"
    cases = {
        "memory": (f"for _ in range(3):\n {hog}".replace(": held", ":\n  held"), "400 MB of memory"),
        "processes": ("for _ in range(40): subprocess.Popen(['sleep', '60'])", "32 processes"),
        "threads": ("for _ in range(600): threading.Thread(target=time.sleep, args=[60]).start()", "512 threads"),
        "disk": ("for name in 'abc': open(name, 'w').truncate(400 << 20)", "wrote more than"),
        "deleted": (
            "held = [open(n, 'w') for n in 'abc']\nfor f in held: os.remove(f.name); f.truncate(400 << 20)",
            "wrote more than",
        ),
        "deep": ("for _ in range(1500): os.mkdir('deep'); os.chdir('deep')", "cannot measure"),
    }
    write(
        here / "class",
        {f"{name}.ipynb": notebook(IMPORTS, f"{code}\ntime.sleep(20)") for name, (code, _) in cases.items()},
    )
    labkit("grade", here / "class", "--out", here / "out", "--memory", 400, **user)
    for name, (_, words) in cases.items():
        assert words in grades(here / "out")[name]["note"]
        assert grades(here / "out")[name]["status"] == "graded"
    assert not processes_in(here / "tmp")
    assert [path.name for path in (here / "tmp").iterdir()] == [".keep"]


def test_without_landlock_grade_refuses_and_check_runs(here):
    first = refusing("landlock_create_ruleset")
    said = labkit("grade", here / "class", "--out", here / "out", first=first, expect=2)
    assert all(words in said for words in ("Landlock", "docker run", "--unconfined"))
    assert not (here / "out").exists()
    assert "not started" in labkit("check", here / "class" / "other.ipynb", first=first, expect=1)


def test_results_are_not_kept_where_learners_could_read_them(here):
    said = labkit("grade", here / "class", "--out", Path(sysconfig.get_path("purelib"), "grades"), expect=2)
    assert "could read" in said
