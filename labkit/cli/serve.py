"""`labkit serve`."""

import logging
import os
import secrets
import signal
from pathlib import Path
from typing import Annotated

import typer

from labkit.errors import LabkitError


def serve(
    folder: Annotated[Path, typer.Argument(help="The workspace's folder. It is made if it is missing.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1; 0 picks a free one.")] = 8470,
    lab_routes: Annotated[bool, typer.Option(help="Also serve /api/lab, which Foundry does not have.")] = True,
    jobs: Annotated[int, typer.Option(min=1, max=64, help="How many jobs may run at once, each in a process.")] = 4,
) -> None:
    """Serve a workspace's API on this machine, and run its schedules on the real clock.

    Clients send the token in LABKIT_TOKEN. Without that variable, a token is made and printed.
    """
    from labkit.api.server import Server
    from labkit.workspace import Workspace

    given = os.environ.get("LABKIT_TOKEN", "").strip()
    if not (given.isascii() and given.isprintable()):
        raise LabkitError("LABKIT_TOKEN may hold only printable ASCII characters.")
    token = given or secrets.token_urlsafe(24)
    workspace = Workspace(folder)
    server = Server(workspace, token, port, lab_routes=lab_routes, jobs=jobs)
    # Windows has no way to ask a process to stop but Ctrl+C and Ctrl+Break.
    signal.signal(getattr(signal, "SIGBREAK", signal.SIGTERM), signal.default_int_handler)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    print(f"Serving {workspace.path} at {server.url}, and running its schedules. Ctrl+C stops it.")
    print("The token is in LABKIT_TOKEN." if given else f"Token: {token}", flush=True)
    server.run()
