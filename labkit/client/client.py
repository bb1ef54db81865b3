"""Reads Foundry's API, or the local platform's. Datasets are named by their path within one folder."""

import io
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar, cast

import httpx
import polars as pl

from labkit.errors import LabkitError

Json = dict[str, Any]
Found = TypeVar("Found")
MAX_FOLDERS_SEARCHED = 50
MAX_PAGES = 10_000


class ApiError(LabkitError):
    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


class Missing(ApiError):
    """What was asked for is not there."""


class Unavailable(ApiError):
    """The platform did not answer the question, which says nothing about the learner's work."""


def _is_live(resource: Json) -> bool:
    return resource.get("trashStatus") in (None, "NOT_TRASHED")


class Client:
    """What a check reads the platform with. It remembers what it has read, so make a new one to look again.

    A method raises `Missing` for what is not there, unless it can return None, and `Unavailable` if there is no
    answer. A check need catch neither: its verdict is then unknown.
    """

    def __init__(self, http: httpx.Client, folder: str, *, lab_routes: bool) -> None:
        self.http = http
        self.folder = folder.rstrip("/")
        self.lab_routes = lab_routes
        self._answers: dict[Hashable, Any] = {}

    def _send(self, request: httpx.Request) -> httpx.Response:
        return self.http.send(request)

    def _request(self, route: str, query: Json) -> httpx.Response:
        given = httpx.QueryParams({key: value for key, value in query.items() if value is not None})
        # Whole, since httpx would parse it again to add each part, which takes as long as the local API's answer.
        address = f"{str(self.http.base_url).rstrip('/')}/api{route}" + (f"?{given}" if given else "")
        response = self._send(self.http.build_request("GET", address))
        if not response.is_success:
            raise self._error(response)
        return response

    def _error(self, response: httpx.Response) -> ApiError:
        status = f"{response.status_code} {response.reason_phrase}"
        try:
            error = response.json()
            name = str(error["errorName"])
            said = str(error.get("errorDescription") or "")
        except (ValueError, TypeError, KeyError):
            return Unavailable(f"The answer was {status}, and not from Foundry's API.")
        # A name such as Default:NotFound says that the route is missing, not the thing asked for.
        if response.status_code == 404 and ":" not in name:
            return Missing(said or name, name)
        return Unavailable(f"The answer was {status} ({name}). {said}".strip(), name)

    def get(self, route: str, **query: Any) -> Any:
        """The JSON of any route below /api, or None for an empty answer."""
        key = f"{route}?{query}"
        if key not in self._answers:
            response = self._request(route, query)
            try:
                self._answers[key] = response.json() if response.content else None
            except ValueError:
                raise Unavailable("The answer was not JSON. A sign-in page or a proxy may be in the way.") from None
        return self._answers[key]

    def once(self, function: Callable[..., Found], *arguments: Hashable) -> Found:
        """What `function(client, *arguments)` returns, worked out once for all the steps that this client serves."""
        if (function, arguments) not in self._answers:
            self._answers[function, arguments] = function(self, *arguments)
        return cast("Found", self._answers[function, arguments])

    def pages(self, route: str, **query: Any) -> Iterator[Any]:
        """Every item of a paged list. Only a missing token ends one, since a page may be short or empty."""
        tokens: set[str] = set()
        page = self.get(route, **query)
        yield from page.get("data") or []
        while (token := page.get("nextPageToken")) is not None:
            if token in tokens or len(tokens) == MAX_PAGES:
                raise Unavailable(f"The list at {route} does not come to an end.")
            tokens.add(token)
            page = self.get(route, **query, pageToken=token)
            yield from page.get("data") or []

    def resource(self, name: str) -> Json | None:
        """The folder or dataset at a path; None if there is none, or it is in the trash."""
        path = name if name.startswith("/") else f"{self.folder}/{name}"
        try:
            resource = self.get("/v2/filesystem/resources/getByPath", path=path)
        except Missing:
            return None
        if not (isinstance(resource, dict) and "type" in resource):
            raise Unavailable("The answer was not from Foundry's API.")
        return dict(resource) if _is_live(resource) else None

    def dataset(self, name: str) -> Json | None:
        """The dataset's record; None if no dataset has this name."""
        resource = self.resource(name)
        if resource is None or resource["type"] != "FOUNDRY_DATASET":
            return None
        return dict(self.get(f"/v2/datasets/{resource['rid']}"))

    def rid(self, name: str) -> str:
        """The RID of a dataset or a folder."""
        if (resource := self.resource(name)) is None:
            raise Missing(f"There is no dataset {name}.", "DatasetNotFound")
        return str(resource["rid"])

    def dataset_names(self) -> list[str]:
        """The names of the datasets in the client's folder and below it."""
        names: list[str] = []
        folders = [self.rid(self.folder)]
        for rid in folders:
            for child in filter(_is_live, self.pages(f"/v2/filesystem/folders/{rid}/children")):
                if child["type"] == "FOUNDRY_DATASET":
                    names.append(child["path"].removeprefix(f"{self.folder}/"))
                elif child["type"] == "COMPASS_FOLDER" and len(folders) < MAX_FOLDERS_SEARCHED:
                    folders.append(child["rid"])
        return names

    def schema(self, name: str) -> dict[str, str]:
        """Foundry's type of each column."""
        fields = self.get(f"/v2/datasets/{self.rid(name)}/getSchema")["schema"].get("fieldSchemaList") or []
        return {field["name"]: field["type"] for field in fields}

    def table(
        self, name: str, *columns: str, start: str | None = None, end: str | None = None, limit: int | None = None
    ) -> pl.DataFrame:
        """The current view, or the span between two transactions, both included."""
        span = {"startTransactionRid": start, "endTransactionRid": end}
        query = {"format": "ARROW", "columns": columns or None, "rowLimit": limit, **span}
        route = f"/v2/datasets/{self.rid(name)}/readTable"
        key = f"{route}?{query}"
        if key not in self._answers:
            # Arrow's end marker is optional. It is HTTP that tells of an answer that was cut off between two batches.
            content = self._request(route, query).content
            try:
                self._answers[key] = pl.read_ipc_stream(io.BytesIO(content))
            except (OSError, pl.exceptions.PolarsError):
                raise Unavailable(f"The rows of {name} did not all arrive.") from None
        return pl.DataFrame(self._answers[key])

    def files(self, name: str, *, start: str | None = None, end: str | None = None) -> list[Json]:
        """The files of the current view, or of the span between two transactions."""
        return list(
            self.pages(f"/v2/datasets/{self.rid(name)}/files", startTransactionRid=start, endTransactionRid=end)
        )

    def transactions(self, name: str) -> Iterator[Json]:
        """A dataset's transactions in any status, newest first."""
        return self.pages(f"/v2/datasets/{self.rid(name)}/transactions", preview="true")

    def commits(self, name: str) -> Iterator[Json]:
        """A dataset's committed transactions, newest first."""
        return (transaction for transaction in self.transactions(name) if transaction["status"] == "COMMITTED")

    def build_of(self, name: str, transaction: str) -> Json | None:
        """The build that made a transaction, or None if no build did."""
        rid = self.get(f"/v2/datasets/{self.rid(name)}/transactions/{transaction}/build", preview="true")
        return self.build(rid) if rid else None

    def build(self, rid: str) -> Json:
        return dict(self.get(f"/v2/orchestration/builds/{rid}"))

    def schedules_of(self, name: str) -> list[Json]:
        """The schedules that build a dataset."""
        listed = list(self.pages(f"/v2/datasets/{self.rid(name)}/getSchedules"))
        schedules = []
        for rid in listed:
            with suppress(Missing):  # Foundry's list can lag, and name a schedule that has been deleted
                schedules.append(self.schedule(rid))
        if listed and not schedules:
            raise Unavailable(f"The schedule listed for {name} has been deleted, or your token may not see it.")
        return schedules

    def schedule(self, rid: str) -> Json:
        return dict(self.get(f"/v2/orchestration/schedules/{rid}", preview="true"))

    def runs(self, schedule: str) -> list[Json]:
        """The runs of the schedule with this RID, oldest first."""
        runs = [*self.pages(f"/v2/orchestration/schedules/{schedule}/runs")][::-1]
        return sorted(runs, key=lambda run: datetime.fromisoformat(run["createdTime"]))

    def jobs(self, name: str) -> list[Json]:
        """A dataset's jobs, newest first, with what each read and wrote. Foundry shows none, so there it is empty."""
        return list(self.pages(f"/lab/datasets/{self.rid(name)}/jobs")) if self.lab_routes else []

    def transform(self, name: str) -> Json | None:
        """What is published for a dataset. None if nothing is, and on Foundry, which does not show it."""
        if not (self.lab_routes and self.resource(name)):
            return None
        published: Json | None = self.get(f"/lab/datasets/{self.rid(name)}/transform")
        return published
