"""A real `labkit serve` in a process of its own, and clients for it."""

import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import httpx
import pytest

TOKEN = "a-token-for-tests"


@dataclass
class Served:
    url: str
    token: str
    process: subprocess.Popen
    http: httpx.Client  # sends the token; paths start at /api
    log: Path  # what the server wrote to stderr

    @cached_property
    def foundry(self):
        """The official SDK's client."""
        from foundry_sdk import Config, FoundryClient, UserTokenAuth

        config = Config(scheme="http", timeout=60)
        return FoundryClient(auth=UserTokenAuth(self.token), hostname=self.url.removeprefix("http://"), config=config)


@contextmanager
def serving(folder, *options, token=TOKEN, python=("-m", "labkit")):
    """Serves the workspace in `folder` on a free port. With `token=None`, the server makes one."""
    command = [sys.executable, *python, "serve", str(folder), "--port", "0", *options]
    environment = os.environ | {"LABKIT_TOKEN": token or ""}
    with (
        tempfile.TemporaryDirectory() as scratch,
        (log := Path(scratch, "stderr")).open("wb") as errors,
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=errors, encoding="utf-8") as process,
    ):
        try:
            address = re.search(r"http://[\d.:]+", process.stdout.readline())
            assert address, log.read_text(encoding="utf-8")
            token = token or process.stdout.readline().split()[-1]
            with httpx.Client(base_url=address[0], headers={"Authorization": f"Bearer {token}"}, timeout=60) as http:
                yield Served(address[0], token, process, http, log)
        finally:
            process.kill()


def eventually(look, seconds=60):
    """The first true thing that `look` returns."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


@contextmanager
def refused(name):
    """The SDK must raise Foundry's error of this name. It warns, and so fails here, if a parameter is missing."""
    from foundry_sdk import PalantirRPCException

    with warnings.catch_warnings(action="error", category=UserWarning), pytest.raises(PalantirRPCException) as caught:
        yield caught
    assert caught.value.name == name
