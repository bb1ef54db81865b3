"""Reading a real Foundry: patient with a busy one, and careful with the token."""

import os
import re
import time
from collections.abc import Callable
from ipaddress import ip_address

import httpx
import tenacity

from labkit.client.client import ApiError, Client, Json, Missing, Unavailable
from labkit.errors import LabkitError

EXAMPLE = 'labkit.open_unit(4, foundry="https://your-host", folder="/Space/Project")'
BUSY = {429, 502, 503, 504}
BROKEN_OFF = (httpx.RemoteProtocolError, httpx.ReadError)
MAX_TRIES = 6
BACKOFF = tenacity.wait_exponential(multiplier=0.2) + tenacity.wait_random(max=0.2)
MAX_RETRY_AFTER_SECONDS = 10
SILENCE_SECONDS = 30
ANSWER_SECONDS = 120
MAX_ANSWER_BYTES = 2**30
MAX_REDIRECTS = 5


def connect(foundry: str | None, folder: str | None) -> Callable[[], Client]:
    """Checks the arguments, and sends nothing. Each client that the result makes looks afresh."""
    if not (foundry and folder and isinstance(foundry, str) and isinstance(folder, str)):
        raise LabkitError(f"To check your work on Foundry, give both its address and your folder there: {EXAMPLE}.")
    address = _address(foundry)
    path = "/" + folder.strip().strip("/")
    if path.count("/") < 2:
        raise LabkitError(f"folder is the whole path of a project, or of a folder in one: {EXAMPLE}.")
    _token()
    # A proxy could read the token of a plain request. Given a transport, httpx ignores the environment's proxies.
    direct = httpx.HTTPTransport() if _is_loopback(address.host) else None
    try:
        http = httpx.Client(base_url=address, timeout=httpx.Timeout(SILENCE_SECONDS, connect=10), transport=direct)
    except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
        problem = f"HTTPS_PROXY, ALL_PROXY or SSL_CERT_FILE cannot be used ({type(error).__name__})"
        raise LabkitError(f"{problem}. Correct it, and restart JupyterLab.") from None
    return lambda: RemoteClient(http, path)


def _address(foundry: str) -> httpx.URL:
    """The instance's URL. No error repeats the text, since a token may have been pasted into it."""
    try:
        url = httpx.URL(foundry.strip() if "://" in foundry else f"https://{foundry.strip()}")
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not re.fullmatch(r"[\w.:-]+", url.host) or (url.port or 0) > 65535:
        raise LabkitError(f"foundry is the address of your instance: {EXAMPLE}.")
    if url.userinfo or url.query or url.fragment:
        raise LabkitError("Give foundry as just https://your-host. The token goes in FOUNDRY_TOKEN.")
    if url.scheme == "http" and not _is_loopback(url.host):
        raise LabkitError("The token would travel unencrypted. Use https:// for any host but this machine.")
    return url.copy_with(path=re.sub(r"/(api|workspace)(/.*)?$", "", url.path))  # as copied from a browser


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _token() -> str:
    """The token, which is read for each request so that no object holds it."""
    token = os.environ.get("FOUNDRY_TOKEN", "").strip()
    if not token:
        raise Unavailable("Set the environment variable FOUNDRY_TOKEN to your token before you start JupyterLab.")
    if not re.fullmatch(r"[!-~]+", token):
        raise Unavailable("FOUNDRY_TOKEN has a space or an unusual character in it. Copy just the token again.")
    return token


def _retry_after(response: httpx.Response) -> int:
    """The seconds that the server asks for, or 0."""
    try:
        return int(response.headers.get("Retry-After", ""))
    except ValueError:
        return 0


def _is_worth_retrying(response: httpx.Response) -> bool:
    if response.headers.get("QoS-Retry-Hint") == "do-not-retry":
        return False
    return response.status_code in BUSY and _retry_after(response) <= MAX_RETRY_AFTER_SECONDS


def _wait(state: tenacity.RetryCallState) -> float:
    asked = _retry_after(state.outcome.result()) if state.outcome and not state.outcome.failed else 0
    return max(BACKOFF(state), asked)


class RemoteClient(Client):
    """Reads over the network, with the token in FOUNDRY_TOKEN, which no message of its own repeats."""

    def __init__(self, http: httpx.Client, folder: str) -> None:
        super().__init__(http, folder, lab_routes=False)
        self._host = http.base_url.host
        self._has_looked = False
        self._obstacle: str | None = None  # what would stop every request, so that each step need not wait for it

    def _request(self, route: str, query: Json) -> httpx.Response:
        if not route.startswith("/v2/"):
            raise Unavailable("This step needs the local platform, so Foundry's API cannot show it.")
        if not self._has_looked:
            self._has_looked = True
            self._obstacle = self._trouble_with_folder()
        if self._obstacle:
            raise Unavailable(self._obstacle)
        return super()._request(route, query)

    def _trouble_with_folder(self) -> str | None:
        """Why the folder cannot be read, if it cannot. In the wrong one, every step would look not started."""
        try:
            found = self.resource(self.folder)
        except ApiError as error:
            return str(error)
        if found is None:
            return f"{self._host} has no folder {self.folder}, or your token may not see it. Check folder=."
        return None if found["type"] == "COMPASS_FOLDER" else f"{self.folder} is not a folder. Check folder=."

    def _error(self, response: httpx.Response) -> ApiError:
        error = super()._error(response)
        advice = {
            401: " FOUNDRY_TOKEN is wrong, or has expired.",
            403: " Your token needs read access to the folder, and to the datasets, filesystem and orchestration APIs.",
        }.get(response.status_code, "")
        said = str(error).replace(_token(), "<token>")[:400]
        message = said if isinstance(error, Missing) else f"{self._host}: {said}{advice}"
        if response.status_code == 401 or response.status_code in BUSY:
            self._obstacle = message
        return type(error)(message, error.name.replace(_token(), "<token>"))

    def _send(self, request: httpx.Request) -> httpx.Response:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(BROKEN_OFF) | tenacity.retry_if_result(_is_worth_retrying),
            stop=tenacity.stop_after_attempt(MAX_TRIES),
            wait=_wait,
            sleep=time.sleep,
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),  # the last answer, or error
        )
        try:
            return retrying(self._follow, request)
        except httpx.HTTPError as error:
            problem = f"{type(error).__name__}: {error}".replace(_token(), "<token>")[:200]
        self._obstacle = f"No whole answer came from {self._host} ({problem}). Check the address and your network."
        raise Unavailable(self._obstacle)

    def _follow(self, request: httpx.Request) -> httpx.Response:
        home = self.http.base_url
        for _ in range(MAX_REDIRECTS + 1):
            response = self._read(request)
            if not response.has_redirect_location:
                return response
            url = request.url.join(response.headers["Location"])
            if (url.scheme, url.netloc) != (home.scheme, home.netloc):
                elsewhere = f"{url.scheme}://{url.netloc.decode()}".replace(_token(), "<token>")
                raise Unavailable(
                    f"{self._host} redirects to {elsewhere}, where your token is not sent. Check foundry=."
                )
            request = self.http.build_request("GET", url)
        raise Unavailable(f"{self._host} redirects without end. Check foundry=.")

    def _read(self, request: httpx.Request) -> httpx.Response:
        deadline = time.monotonic() + ANSWER_SECONDS
        content = bytearray()
        headers = {"Authorization": f"Bearer {_token()}", "Accept": "application/json, application/octet-stream"}
        with self.http.stream("GET", request.url, headers=headers) as response:
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MAX_ANSWER_BYTES:
                    raise Unavailable(f"A table on {self._host} is over 1 GB, which is more than a check reads.")
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout(f"it took over {ANSWER_SECONDS} seconds")
        response.headers.pop("Content-Encoding", None)  # the content is already decoded
        return httpx.Response(response.status_code, headers=response.headers, content=bytes(content))
