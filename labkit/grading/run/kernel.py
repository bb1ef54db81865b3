"""The kernel that runs a submission: ipykernel itself, with its output capped and its installers switched off."""

import logging
import signal
import sys
from functools import cache, lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ipykernel import ipkernel, parentpoller
from ipykernel.compiler import XCachingCompiler
from ipykernel.iostream import OutStream
from ipykernel.kernelapp import IPKernelApp
from ipykernel.zmqshell import ZMQInteractiveShell
from traitlets.config import Config

from labkit.grading.run.statements import ERROR_CHARACTERS, run_each_alone
from labkit.grading.sandbox.limits import Limits

CONNECTION_FILE = "kernel.json"
CUT = "\n[The grader cut the output here: there was too much of it.]\n"
OUTPUTS = {"stream", "display_data", "update_display_data", "execute_result", "clear_output", "comm_open", "comm_msg"}
MESSAGE_COST = 1000  # so that a flood of tiny messages is cut too


class Stream(OutStream):
    def flush(self) -> None:
        """A flush waits for another thread, and each cell asks for six. Most have nothing to send."""
        if getattr(self, "_flush_pending", True):
            super().flush()


class GradingKernel(IPKernelApp):
    def _skip(self, *args: Any, **kwargs: Any) -> None:
        """Stands for a step of the start that the grader does without."""

    parse_command_line = _skip  # the process's arguments are not meant for the kernel
    load_config_file = init_code = _skip  # its home is new, and has no settings
    init_heartbeat = _skip  # the grader watches the process itself
    init_connection_file = write_connection_file = _skip  # `serve` writes it, as the sign that the kernel is ready

    def init_control(self, context: Any) -> None:
        """Leaves out the thread for subshells, through which each request and each reply would pass."""
        super().init_control(context)
        self.shell_channel_thread = None

    def init_kernel(self) -> None:
        """Hides the modules from the kernel. It would list them for a debugger, and a fork copy a page for each."""
        vars(ipkernel)["sys"] = SimpleNamespace(modules={})
        try:
            super().init_kernel()
        finally:
            vars(ipkernel)["sys"] = sys


@cache
def make_shell() -> Any:
    """The IPython shell, which the kernel will adopt. It has no thread or socket, so a template can make it."""
    config = Config()
    config.HistoryManager.enabled = False
    config.Kernel._execute_sleep = 0  # a pause for clients that do not wait for a cell's last output
    app = GradingKernel.instance(config=config, outstream_class=f"{__name__}.Stream")
    shell: Any = ZMQInteractiveShell.instance(parent=app, compiler_class=XCachingCompiler)
    run_each_alone(shell)
    shell.display_formatter.active_types = ["text/plain"]  # no step judges a chart, and drawing one is slow
    transformer = shell.input_transformer_manager
    transformer.transform_cell = lru_cache(1)(transformer.transform_cell)  # ipykernel asks twice for each cell
    shell.ask_exit = lambda: None  # exit() would cost the cells after it
    shell.system = shell.system_raw  # `!command` without a terminal, which confined code cannot open
    for installer in ("pip", "conda", "mamba", "micromamba", "uv"):
        shell.register_magic_function(_skip_installing, magic_name=installer)
    # Each of these sets itself up on first use.
    shell.display_formatter.format(shell.transform_cell("warm = 1\nwarm"))
    assert shell.db is not None
    return shell


def serve(folder: Path, limits: Limits) -> None:
    """Runs a kernel until it is killed. Its connection file appears in `folder` once it is ready."""
    shell = make_shell()
    # What the shell took from the template's home, which this process may not open.
    shell.home_dir = str(folder)
    own = folder / ".ipython"
    own.mkdir(exist_ok=True)
    shell.db = type(shell.db)(own / "db")
    shell.user_ns["_dh"][:] = [Path.cwd()]
    app = GradingKernel.instance()
    app.ipython_dir = str(own)
    app.profile_dir = shell.profile_dir
    app.connection_file = str(folder / "kernel.part")
    if sys.platform == "win32":
        # ipykernel's own interrupt does not wake a cell that sleeps, which would then cost the cells after it.
        parentpoller.interrupt_main = lambda: signal.raise_signal(signal.SIGINT)
    else:
        # A relative path, because that of a socket may be only about 100 bytes long.
        app.transport = "ipc"
        app.ip = "../../kernel"
    app.initialize([])
    app.log.setLevel(logging.WARNING)  # or it makes a record of each message, which no handler wants
    _cap_output(app.session, limits.output)
    shell.kernel = app.kernel
    if "" not in sys.path:  # Python's -P leaves out the notebook's folder, where its helper files are
        sys.path.append("")
    IPKernelApp.write_connection_file(app)
    Path(app.connection_file).replace(folder / CONNECTION_FILE)
    app.start()


def _skip_installing(line: str) -> None:
    print("Skipped: nothing is installed while a notebook is graded.")


def _cap_output(session: Any, budget: int) -> None:
    """Drop output where it is made, once there has been too much, so that a flood costs the grader nothing."""
    send = session.send

    def capped(stream: Any, message: Any, content: Any = None, *args: Any, **kwargs: Any) -> Any:
        nonlocal budget
        if isinstance(message, dict):
            kind = message["header"]["msg_type"]
            body = message["content"]
            parent = message.get("parent_header")
        else:
            kind = message
            body = content
            parent = kwargs.get("parent")
        if kind == "execute_input" or (kind == "status" and body["execution_state"] == "busy"):
            return None  # the grader knows
        if kind in ("error", "execute_reply") and "evalue" in body:
            body["evalue"] = body["evalue"][:ERROR_CHARACTERS]
            body["traceback"] = [frame[:ERROR_CHARACTERS] for frame in (body.get("traceback") or [])[-20:]]
        elif kind in OUTPUTS:
            if budget < 0:
                return None
            text = body.get("text", "") if kind == "stream" else ""
            size = len(text) if len(text) > budget else len(session.pack(body))
            budget -= MESSAGE_COST + size + sum(memoryview(part).nbytes for part in kwargs.get("buffers") or ())
            if budget < 0:
                return send(stream, "stream", {"name": "stderr", "text": text[:10_000] + CUT}, parent=parent)
        return send(stream, message, content, *args, **kwargs)

    session.send = capped
