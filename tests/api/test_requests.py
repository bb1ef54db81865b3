"""What holds for every route: the token, bad requests, many clients, and the table in the docs."""

import io
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import polars as pl
import pytest

from labkit.api.app import all_routes

ROUTES = all_routes()


def filled(route, rid):
    return re.sub(r"\{\w+\}", "x", route.path.replace("{rid}", rid))


def test_the_docs_list_exactly_what_is_served():
    page = (Path(__file__).parents[2] / "docs" / "api.md").read_text(encoding="utf-8")
    listed = {
        (method, f"/api{path}", bool(preview))
        for methods, path, preview in re.findall(r"^\| ([A-Z, ]+) \| `(/\S+)` \|( preview)?", page, re.MULTILINE)
        for method in methods.split(", ")
    }
    assert listed == {(route.method, re.sub(r"\{\w+\}", "{}", route.path), route.preview) for route in ROUTES}


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", "Basic a-token-for-tests", "Bearer é".encode()])
def test_every_route_needs_the_token(server, header):
    for route in ROUTES:
        response = server.http.request(route.method, filled(route, "x"), headers={"Authorization": header})
        assert (response.status_code, response.json()["errorCode"]) == (401, "UNAUTHORIZED"), route.path


def test_a_preview_route_needs_its_flag(server, dataset):
    for route in (route for route in ROUTES if route.preview):
        response = server.http.request(route.method, filled(route, dataset))
        assert (response.status_code, response.json()["errorName"]) == (400, "ApiFeaturePreviewUsageOnly")


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"null", b"[]", b"{}", b"[{}]", b'"\\ud800"', b"\xff", b"[" * 100_000, b" " * 2**20 + b"{}"],
    ids=range(10),
)
def test_no_body_causes_a_server_error(server, dataset, body):
    for route in (route for route in ROUTES if route.method in ("POST", "PUT") and not route.path.endswith("upload")):
        response = server.http.request(route.method, filled(route, dataset), params={"preview": "true"}, content=body)
        assert response.status_code < 500, route.path
        assert response.is_success or response.json()["errorName"]


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "name"),
    [
        ("GET", "/api/v2/datasets/{}/getHealthChecks", None, 404, "Default:NotFound"),
        ("GET", "/", None, 404, "Default:NotFound"),
        ("PATCH", "/api/v2/datasets/{}", None, 405, "Conjure:InvalidArgument"),
        ("GET", "/api/v2/datasets/{}/files?pageSize=0", None, 400, "InvalidPageSize"),
        ("GET", "/api/v2/datasets/{}/files?pageSize=many", None, 400, "Conjure:InvalidArgument"),
        ("GET", "/api/v2/datasets/{}/files?pageToken=-1", None, 400, "InvalidPageToken"),
        ("GET", "/api/v2/datasets/{}/readTable", None, 400, "Conjure:InvalidArgument"),
        ("GET", "/api/v2/datasets/%00%ff", None, 404, "DatasetNotFound"),
        ("POST", "/api/v2/datasets", None, 400, "MissingPostBody"),
        ("POST", "/api/v2/datasets", {"parentFolderRid": 1, "name": "a"}, 400, "Conjure:InvalidArgument"),
        ("POST", "/api/v2/datasets", {"name": "a" * 2**20}, 413, "Conjure:InvalidArgument"),
        ("POST", "/api/v2/datasets/{}/transactions", {"transactionType": "MERGE"}, 400, "Conjure:InvalidArgument"),
        ("POST", "/api/v2/orchestration/builds/getBatch", [], 400, "MissingBatchRequest"),
        ("POST", "/api/v2/orchestration/builds/getBatch", [{}] * 101, 400, "BatchRequestSizeExceededLimit"),
    ],
)
def test_a_bad_request_gets_foundrys_error(server, dataset, method, path, body, status, name):
    response = server.http.request(method, path.format(dataset), json=body)
    assert (response.status_code, response.json()["errorName"]) == (status, name)
    assert response.json().keys() == {"errorCode", "errorName", "errorInstanceId", "errorDescription", "parameters"}


def test_too_large_an_upload_is_refused_before_it_is_sent(server, dataset):
    url = httpx.URL(server.url)
    with socket.create_connection((url.host, url.port), 30) as connection:
        head = f"POST /api/v2/datasets/{dataset}/files/a/upload HTTP/1.1\r\nContent-Length: {3 * 2**30}\r\n\r\n"
        connection.sendall(head.encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_thirty_clients_at_once_lose_no_commit(server, dataset, shared_workspace):
    def work(number):
        rows = io.BytesIO()
        pl.DataFrame({"n": [number]}).write_parquet(rows)
        upload = f"/api/v2/datasets/{dataset}/files/{number}.parquet/upload?transactionType=APPEND"
        server.http.post(upload, content=rows.getvalue()).raise_for_status()
        table = server.http.get(f"/api/v2/datasets/{dataset}/readTable?format=ARROW").raise_for_status()
        assert number in pl.read_ipc_stream(io.BytesIO(table.content))["n"]
        shared_workspace.write(dataset, pl.DataFrame({"n": [-number]}), "APPEND")

    with ThreadPoolExecutor(30) as clients:
        list(clients.map(work, range(1, 61)))
    assert sorted(shared_workspace.read(dataset)["n"]) == [*range(-60, 0), *range(1, 61)]
