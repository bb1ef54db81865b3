"""A workspace on a loopback port, with its scheduler on the real clock."""

import logging
import threading
import time

from waitress import create_server

from labkit.api import create_app
from labkit.errors import LabkitError
from labkit.workspace import Workspace

HOST = "127.0.0.1"
TICK_SECONDS = 0.1
log = logging.getLogger("labkit.serve")


class Server:
    def __init__(self, workspace: Workspace, token: str, port: int, *, lab_routes: bool) -> None:
        self.workspace = workspace
        try:
            self._http = create_server(create_app(workspace, token, lab_routes=lab_routes), host=HOST, port=port)
        except OSError as error:
            raise LabkitError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from None
        self.url = f"http://{HOST}:{self._http.effective_port}"

    def run(self) -> None:
        """Until it is interrupted."""
        threading.Thread(target=self._keep_time, name="scheduler", daemon=True).start()
        self._http.run()

    def _keep_time(self) -> None:
        while True:
            try:
                self.workspace.scheduler.tick()
            except BaseException:
                log.exception("The scheduler met an error, and carries on.")
            time.sleep(TICK_SECONDS)
