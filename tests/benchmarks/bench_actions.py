"""How long an action takes on one of a million objects, beside loading those objects from their Parquet file."""

import statistics
import tempfile
import time

import polars as pl

from labkit import Workspace
from labkit.actions import Criterion, Parameter, current_user, modify, param, run_rid, run_schedule, user_groups
from labkit.course.judging import local_client
from labkit.transforms import Input, Output, StringParam, transform

SIZES, ROUNDS = (1000, 1_000_000), 21
ONTOLOGY = "/api/v2/ontologies/lab"


def orders(count):
    """In no order, so that no statistics lead to a key."""
    number = pl.int_range(count).shuffle(1)
    return pl.select(
        po_id="PO-17373-" + number.cast(pl.String),
        region=(number % 3).replace_strict({0: "Americas", 1: "APAC", 2: "EMEA"}),
        exposure_usd=number * 7919 % 100_000 + 0.5,
        risk_score=number % 101,
    )


@transform.using(output=Output("watchlist"), orders=Input("orders"), region=StringParam("EMEA"))
def watchlist(output, orders, region):
    output.write_table(orders.polars(lazy=True).filter(region=region.value).head(10))


def prepare(workspace, rows):
    workspace.write("orders", rows)
    workspace.publish(watchlist)
    workspace.users.add(workspace.user, groups=["buyers"])
    workspace.create_schedule("watchlist", "watchlist", parameters={"region": "EMEA"}, projects=["Supply Chain"])
    workspace.ontology.create_object_type("Order", "orders", "po_id", edit_only={"by": "string", "run": "string"})
    workspace.ontology.create_action_type(
        "escalate",
        parameters={"order": Parameter("Order")},
        rules=[
            run_schedule("watchlist", region=param("order", "region")),
            modify("order", by=current_user, run=run_rid),
        ],
        criteria=[Criterion(user_groups.includes("buyers") & param("order", "exposure_usd").at_least(0), "No.")],
    )


def measure(size):
    """Milliseconds for each of the rounds, by what was done. The workspace is durable, on the real clock."""
    with tempfile.TemporaryDirectory() as folder, Workspace(folder) as workspace:
        prepare(workspace, rows := orders(size))
        http, keys = local_client(workspace).http, iter(rows["po_id"].sample(ROUNDS * 5, seed=2))

        def apply():
            return workspace.ontology.apply("escalate", order=next(keys))

        def post():
            response = http.post(f"{ONTOLOGY}/actions/escalate/apply", json={"parameters": {"order": next(keys)}})
            assert response.json()["validation"]["result"] == "VALID"

        cases = {
            "apply, first after a rebuild": apply,
            "apply": apply,
            "apply over HTTP": post,
            "get one object": lambda: workspace.ontology.get("Order", next(keys)),
            "first page of 1,000, after a rebuild": lambda: http.get(f"{ONTOLOGY}/objects/Order").raise_for_status(),
            "page of 1,000 over HTTP": lambda: http.get(f"{ONTOLOGY}/objects/Order").raise_for_status(),
            "load the dataset": lambda: workspace.read("orders"),
        }
        times = {name: [] for name in cases}
        for _ in range(ROUNDS):
            workspace.write("orders", rows)
            for name, case in cases.items():
                start = time.perf_counter()
                case()
                times[name].append((time.perf_counter() - start) * 1000)
                workspace.scheduler.tick()  # the build is not part of the action
        return times


def main():
    small, large = map(measure, SIZES)
    load = statistics.median(large["load the dataset"])
    print(f"{'median ms':38}{SIZES[0]:>10,}{SIZES[1]:>12,}{'× a load':>10}")
    for name, times in large.items():
        median = statistics.median(times)
        print(f"{name:38}{statistics.median(small[name]):10.1f}{median:12.1f}{median / load:10.2f}")


if __name__ == "__main__":
    main()
