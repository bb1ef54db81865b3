"""A loopback gateway in front of `labkit serve`, which misbehaves as a busy Foundry or a bad network may."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from types import SimpleNamespace

import httpx

from labkit.api import create_app
from tests.api.serving import TOKEN


class Gateway(ThreadingHTTPServer):
    """`answer(url, forward)` gives each response. `forward(url)` is what the server behind would say."""

    def __init__(self, served, answer):
        super().__init__(("127.0.0.1", 0), Handler)
        self.served, self.answer, self.requests = served, answer, []
        self.url = f"http://127.0.0.1:{self.server_port}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        token = {"Authorization": self.headers["Authorization"] or ""}
        response = self.server.answer(httpx.URL(self.path), lambda url: self.server.served.http.get(url, headers=token))
        with suppress(ConnectionError):
            self.send_response(response.status_code)
            for name, value in response.headers.items():
                if name != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(response.content)

    def log_message(self, *_):
        pass


@contextmanager
def gateway(served, answer=lambda url, forward: forward(url)):
    with Gateway(served, answer) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def without_lab_routes(workspace):
    """Stands behind a gateway in place of a server's process. One thread answers, so it needs one connection."""
    transport = httpx.WSGITransport(create_app(workspace, TOKEN, lab_routes=False))
    with httpx.Client(transport=transport, base_url="http://labkit") as http, ThreadPoolExecutor(1) as thread:

        def get(url, headers):
            return thread.submit(http.get, url, headers=headers).result()

        yield SimpleNamespace(http=SimpleNamespace(get=get))


class Troubles:
    """Every request first meets a passing fault, and every list comes one item a page, with empty pages between."""

    def __init__(self):
        self.met, self._faults, self._faulted = Counter(), cycle([429, 503, "cut off", 308]), False

    def __call__(self, url, forward):
        self._faulted = not self._faulted
        if not self._faulted:
            return self._paged(url, forward)
        self.met[fault := next(self._faults)] += 1
        if fault == "cut off":
            return httpx.Response(200, headers={"Content-Length": "1000"}, content=b'{"data": [')
        return httpx.Response(fault, headers={"Location": str(url), "Retry-After": "0"}, text="<h1>Busy</h1>")

    def _paged(self, url, forward):
        token = url.params.get("pageToken")
        real = url.copy_set_param("pageSize", 1).copy_set_param("pageToken", (token or "").partition(":")[2])
        response = forward(real)
        if "json" not in response.headers.get("Content-Type", "") or not response.content.startswith(b'{"data": ['):
            return response
        if token is None or token.startswith("empty"):
            self.met["empty page"] += 1
            return httpx.Response(200, json={"nextPageToken": f"full:{real.params['pageToken']}"})
        page = response.json()
        return httpx.Response(
            200, json=page | {"nextPageToken": (more := page.get("nextPageToken")) and f"empty:{more}"}
        )
