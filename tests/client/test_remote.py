"""Cards that read a remote instance: trouble is never the learner's failure, and the token stays secret."""

import gzip
import os
import threading
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import httpx
import polars as pl
import pytest

import labkit
from labkit.client import Unavailable, remote
from labkit.course.scenario import Scenario
from labkit.supply_chain import feeds
from tests.api.serving import TOKEN, serving
from tests.client.gateway import Troubles, gateway

HOME = "/Lab/Supply Chain"
BACKBONE = "trusted_supply_chain"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with labkit.Workspace(tmp_path_factory.mktemp("foundry")) as workspace:
        for name, rows in feeds.initial(Scenario(7)).items():
            workspace.write(name, rows)
        for _ in range(3):
            workspace.deploy(workspace.read("raw/orders"), BACKBONE)
    with serving(workspace.path, "--no-lab-routes") as served:
        yield served


def on(route, response):
    return lambda url, forward: response if url.path.endswith(route) else forward(url)


def foundry_error(status, name, **headers):
    return httpx.Response(status, headers=headers, json={"errorName": name, "errorDescription": f"Bearer {TOKEN}"})


def unknown_because(url, folder=HOME, steps=("2.2", "2.3", "2.4")):
    lab = labkit.open_unit(2, foundry=url, folder=folder)
    verdicts = lab.verdicts(steps).values()
    assert {verdict.status for verdict in verdicts} == {"unknown"}
    saved = [path.read_bytes() for home in (Path(), lab._folder) for path in home.rglob("*") if path.is_file()]
    assert not any(
        TOKEN.encode() in content for content in [*saved, repr([lab, *verdicts, vars(lab._remote())]).encode()]
    )
    return "\n".join(verdict.message for verdict in verdicts)


def test_cards_read_the_instance_and_not_the_notebooks_workspace(served, capsys):
    with gateway(served, troubles := Troubles()) as foundry:
        lab = labkit.open_unit(2, foundry=f"{foundry.url}/workspace/compass", folder=f"{HOME}/")
        assert [verdict.status for verdict in lab.verdicts(["2.2", "2.3", "2.4"]).values()] == [
            "passed",
            "failed",
            "passed",
        ]
        assert len(list(lab._remote().transactions(BACKBONE))) == 3
    assert troubles.met["empty page"] >= 3
    assert TOKEN not in capsys.readouterr().out
    assert labkit.open_unit(2).verdicts(["2.2"])["2.2"].status == "not started"


def test_a_step_that_needs_the_local_platform_takes_a_written_answer(served):
    lab = labkit.open_unit(4, foundry=served.url, folder=HOME)
    assert "needs the local platform" in lab.verdicts(["4.5"])["4.5"].message
    lab.attest("4.5", why="I sent the same batch twice on Foundry, and the second build appended no rows at all.")
    assert lab.verdicts(["4.5"])["4.5"].status == "attested"


@pytest.mark.parametrize(
    ("response", "cause", "requests"),
    [
        (foundry_error(401, "Default:Unauthorized"), "FOUNDRY_TOKEN is wrong, or has expired", 1),
        (foundry_error(403, "ApiUsageDenied"), "needs read access", 1),
        (foundry_error(404, "Default:NotFound"), "404", 1),
        (foundry_error(500, "Default:Internal"), "500", 1),
        (httpx.Response(429), "429 Too Many Requests", 6),
        (httpx.Response(503, headers={"QoS-Retry-Hint": "do-not-retry"}), "503", 1),
        (httpx.Response(429, headers={"Retry-After": "3600"}), "429", 1),
        (httpx.Response(404, text="<html>"), "not from Foundry's API", 1),
        (httpx.Response(200, text="<html>Sign in"), "sign-in page", 1),
        (httpx.Response(200, json=["other"]), "not from Foundry's API", 1),
        (httpx.Response(200, headers={"Content-Length": "99"}, content=b"{"), "No whole answer", 6),
        (httpx.Response(302, headers={"Location": "/again"}), "redirects without end", 6),
    ],
)
def test_trouble_is_unknown_with_its_cause_and_is_met_once(served, response, cause, requests):
    with gateway(served, on("", response)) as foundry:
        assert cause in unknown_because(foundry.url)
    assert len(foundry.requests) == requests


def test_a_wrong_token_can_be_put_right_without_a_new_attempt(served, monkeypatch):
    monkeypatch.setenv("FOUNDRY_TOKEN", "expired-token")
    lab = labkit.open_unit(2, foundry=served.url, folder=HOME)
    assert "401" in lab.verdicts(["2.2"])["2.2"].message
    monkeypatch.setenv("FOUNDRY_TOKEN", f"{TOKEN}\n")
    assert lab.verdicts(["2.2"])["2.2"].status == "passed"


@pytest.mark.parametrize(("folder", "cause"), [("/Lab/Supply", "no folder"), (f"{HOME}/{BACKBONE}", "not a folder")])
def test_a_wrong_folder_is_unknown(served, folder, cause):
    assert cause in unknown_because(served.url, folder)


def test_a_silent_or_absent_server_is_unknown(served, monkeypatch):
    monkeypatch.setattr(remote, "SILENCE_SECONDS", 0.05)
    done = threading.Event()
    with gateway(served, lambda url, forward: done.wait(30) and httpx.Response(204)) as foundry:
        assert "ReadTimeout" in unknown_because(foundry.url)
        done.set()
    assert "ConnectError" in unknown_because(foundry.url)


def test_waits_grow_and_honour_retry_after(served, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setenv("FOUNDRY_TOKEN", TOKEN)
    waits = []
    monkeypatch.setattr(remote, "time", SimpleNamespace(sleep=waits.append, monotonic=lambda: 0))
    for headers in ({}, {"Retry-After": "7"}):
        with gateway(served, on("", httpx.Response(503, headers=headers))) as foundry, pytest.raises(Unavailable):
            remote.connect(foundry.url, HOME)().dataset(BACKBONE)
    assert all(0 < earlier <= later for earlier, later in pairwise(waits[:5]))
    assert waits[5:] == [7] * 5


def without_the_last(count):
    def cut(url, forward):
        response = forward(url)
        return httpx.Response(200, content=response.content[:-count]) if url.path.endswith("readTable") else response

    return cut


def test_a_table_needs_no_end_marker(served):
    with gateway(served, without_the_last(8)) as foundry:
        assert remote.connect(foundry.url, HOME)().table("raw/orders").height == 2000


@pytest.mark.parametrize("count", [9, 1000])
def test_a_table_that_is_cut_before_its_end_marker_is_not_taken_for_a_shorter_one(served, count):
    with gateway(served, without_the_last(count)) as foundry:
        assert "did not all arrive" in unknown_because(foundry.url, steps=["2.4"])


def test_a_compressed_table_is_read_and_a_vast_one_is_not(served, monkeypatch):
    def compress(url, forward):
        content = gzip.compress(forward(url).content)
        return SimpleNamespace(status_code=200, headers={"Content-Encoding": "gzip"}, content=content)

    with gateway(served, compress) as foundry:
        fresh = remote.connect(foundry.url, HOME)
        assert fresh().table(BACKBONE).equals(pl.DataFrame(feeds.initial(Scenario(7))["raw/orders"]))
        monkeypatch.setattr(remote, "MAX_ANSWER_BYTES", 2000)
        with pytest.raises(Unavailable, match="more than a check reads"):
            fresh().table(BACKBONE)


def test_a_list_that_goes_round_in_a_circle_is_unknown(served):
    with gateway(served, on("transactions", httpx.Response(200, json={"data": [], "nextPageToken": ""}))) as foundry:
        assert "does not come to an end" in unknown_because(foundry.url, steps=["2.4"])


def test_a_trashed_dataset_and_a_deleted_schedule_count_for_nothing(served):
    def trashed(url, forward):
        found = forward(url).json()
        return httpx.Response(200, json=found | {"trashStatus": "DIRECTLY_TRASHED"} if BACKBONE in str(url) else found)

    with gateway(served, trashed) as foundry:
        assert remote.connect(foundry.url, HOME)().dataset(BACKBONE) is None
    lagging = on("getSchedules", httpx.Response(200, json={"data": ["ri.scheduler.main.schedule.gone"]}))
    with gateway(served, lagging) as foundry, pytest.raises(Unavailable, match="has been deleted"):
        remote.connect(foundry.url, HOME)().schedules_of(BACKBONE)


def test_nothing_goes_to_another_origin_or_to_a_proxy(served, monkeypatch):
    with (
        gateway(served) as other,
        gateway(served, on("", httpx.Response(307, headers={"Location": other.url}))) as foundry,
    ):
        for variable in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(variable, other.url)
        monkeypatch.setenv("no_proxy", "")
        assert "where your token is not sent" in unknown_because(foundry.url)
    assert other.requests == []


@pytest.mark.parametrize(
    ("foundry", "folder", "cause"),
    [
        ("https://foundry.invalid", None, "give both"),
        (None, HOME, "give both"),
        ("https://foundry.invalid", "Project", "whole path"),
        ("http://foundry.invalid", HOME, "unencrypted"),
        ("http://127.0.0.1.invalid", HOME, "unencrypted"),
        ("ftp://foundry.invalid", HOME, "address of your instance"),
        ("my foundry", HOME, "address of your instance"),
        (f"https://me:{TOKEN}@foundry.invalid", HOME, "goes in FOUNDRY_TOKEN"),
        (f"https://foundry.invalid?token={TOKEN}", HOME, "goes in FOUNDRY_TOKEN"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_sent(foundry, folder, cause):
    with pytest.raises(labkit.LabkitError, match=cause) as caught:
        remote.connect(foundry, folder)
    assert TOKEN not in str(caught.value)


@pytest.mark.parametrize("token", ["", f"Bearer {TOKEN}", f"{TOKEN}\nHost: other", f"“{TOKEN}”"])
def test_a_missing_or_mangled_token_is_named_but_not_shown(served, token):
    os.environ["FOUNDRY_TOKEN"] = token
    with pytest.raises(labkit.LabkitError, match="FOUNDRY_TOKEN") as caught:
        labkit.open_unit(2, foundry=served.url, folder=HOME)
    assert TOKEN not in str(caught.value)
