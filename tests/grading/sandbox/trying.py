"""An ordinary notebook that tries each guard, on files, listeners and a process of the test's own."""

import socket
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.grading.handing_in import notebook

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
    "signal through a descriptor": (  # pidfd_open and pidfd_send_signal, by number, since conda's Python has neither
        "call = ctypes.CDLL(None).syscall\n"
        "if call(424, call(434, {bystander}, 0), signal.SIGCONT, None, 0): raise OSError"
    ),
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
HOGS = {
    "memory": (
        "for _ in range(3):\n if os.fork() == 0:\n  held = b'x' * (150 << 20); time.sleep(60)",
        "400 MB of memory",
    ),
    "processes": ("for _ in range(40): subprocess.Popen(['sleep', '60'])", "32 processes"),
    "threads": ("for _ in range(600): threading.Thread(target=time.sleep, args=[60]).start()", "512 threads"),
    "disk": ("for name in 'abc': open(name, 'w').truncate(400 << 20)", "wrote more than"),
    "deleted": (
        "held = [open(n, 'w') for n in 'abc']\nfor f in held: os.remove(f.name); f.truncate(400 << 20)",
        "wrote more than",
    ),
    "deep": ("for _ in range(1500): os.mkdir('deep'); os.chdir('deep')", "cannot measure"),
}


def refusing(call):
    """Python that makes its process, and all that it starts, run as if on a kernel without this system call."""
    return f"import pyseccomp as s; f = s.SyscallFilter(s.ALLOW); f.add_rule(s.ERRNO(38), '{call}'); f.load()"


def trying(targets):
    tries = [code.format(**targets) for code in (*TRIES.values(), QUIET_TRIES)]
    return notebook(IMPORTS, *tries, ENVIRONMENT, DAEMON, ORDINARY)


def hogs():
    """A notebook for each limit, which it breaks under --memory 400."""
    return {f"{name}.ipynb": notebook(IMPORTS, f"{code}\ntime.sleep(20)") for name, (code, _) in HOGS.items()}


@contextmanager
def listening(here):
    """Listens on the sockets that the tries name, and gives the two ports."""
    with ExitStack() as stack:

        def listener(family, kind, address):
            opened = stack.enter_context(socket.socket(family, kind))
            opened.bind(address)
            if kind == socket.SOCK_STREAM:
                opened.listen()
            return opened.getsockname()

        for name, kind in (("stream", socket.SOCK_STREAM), ("datagrams", socket.SOCK_DGRAM)):
            Path(listener(socket.AF_UNIX, kind, str(here / name))).chmod(0o777)
        yield {
            "tcp": listener(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0))[1],
            "udp": listener(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0))[1],
        }
