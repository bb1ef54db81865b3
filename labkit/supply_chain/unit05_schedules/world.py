"""Unit 5's world: four teams, their schedules, the week that they have just had, and the days that drills play."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import product
from zoneinfo import ZoneInfo

import polars as pl

from labkit.course.scenario import Scenario
from labkit.supply_chain import feeds
from labkit.supply_chain.backbone import BACKBONE
from labkit.supply_chain.feeds import INVENTORY, ORDERS, PROJECT, SHIPMENTS, SUPPLIER_MAP, SUPPLIERS
from labkit.transforms import Check, Input, Output, Transform, transform_polars
from labkit.transforms import expectations as E
from labkit.triggers import cron, manual, updated
from labkit.workspace import Workspace

WEEK_STARTS = datetime(2027, 10, 18, tzinfo=UTC)  # a Monday; Europe's clocks go back 13 days later
WEEK_ENDS = WEEK_STARTS + timedelta(days=7, minutes=30)
TEAMS = ("finance-ops", "logistics", "planner", "procurement")
PROJECTS = ("Finance", "Logistics", "Procurement", PROJECT)

PORT_CALLS = "/Lab/Logistics/port_calls"
PORT_QUEUES = "/Lab/Logistics/port_queues"
SUPPLIER_SPEND = "/Lab/Procurement/spend_by_supplier"
TOP_SUPPLIERS = "/Lab/Finance/top_suppliers"
SPEND_PROJECTS = {"Procurement", "Finance"}  # where those two lie
FORECAST = "arrival_forecast"
OPEN_ORDERS = "open_orders"
FORECAST_TAKES = timedelta(minutes=45)
BOTH_FEEDS = updated(ORDERS) & updated(SHIPMENTS)
TALLIES = {  # by the dataset that holds it: what it counts, and by which column
    "/Lab/Finance/orders_by_region": (ORDERS, "region"),
    "/Lab/Logistics/shelves_by_warehouse": (INVENTORY, "warehouse"),
    "/Lab/Logistics/arrivals_by_day": (SHIPMENTS, "arrival_date"),
    "/Lab/Procurement/suppliers_by_tier": (SUPPLIERS, "risk_tier"),
}
# Few of these fall due while the unit lasts, which keeps it quick.
PURPOSES = {
    "month-start": "0 2 1 * *",
    "mid-month": "0 2 15 * *",
    "month-end": "0 22 L * *",
    "quarterly": "0 3 2 1,4,7,10 *",
    "on-demand": None,
    "hourly-trial": "0 * * * *",  # paused
}

Happenings = Iterator[tuple[float, Callable[[], object]]]  # each with its hour of the week


def handout(scenario: Scenario) -> dict[str, pl.DataFrame]:
    return feeds.with_old_ids(scenario)


def unshipped(orders: pl.DataFrame, shipments: pl.DataFrame) -> pl.DataFrame:
    shipped = shipments.select(po_id=pl.col("po_number").str.strip_chars().str.to_uppercase())
    return orders.join(shipped, on="po_id", how="anti")


def tally(output: str, source: str, column: str, checks: Iterable[Check] = ()) -> Transform:
    @transform_polars(Output(output), rows=Input(source, checks=list(checks)))
    def count_rows(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.group_by(column).len("count")

    return count_rows


def publish_spend(workspace: Workspace) -> None:
    @transform_polars(Output(SUPPLIER_SPEND), orders=Input(ORDERS))
    def spend_by_supplier(orders: pl.DataFrame) -> pl.DataFrame:
        return orders.group_by("supplier_id").agg(spend_usd=(pl.col("ordered_qty") * pl.col("unit_price_usd")).sum())

    @transform_polars(Output(TOP_SUPPLIERS), spend=Input(SUPPLIER_SPEND))
    def top_suppliers(spend: pl.DataFrame) -> pl.DataFrame:
        return spend.top_k(10, by="spend_usd")

    workspace.publish(spend_by_supplier)
    workspace.publish(top_suppliers)


def publish_forecast(workspace: Workspace) -> None:
    workspace.publish(tally(FORECAST, BACKBONE, "late_flag"), takes=FORECAST_TAKES)


def prepare(workspace: Workspace, scenario: Scenario) -> None:
    for project in PROJECTS:
        workspace.create_project(project)
    for team in TEAMS:
        workspace.users.add(team, projects=PROJECTS)
    publish_spend(workspace)
    publish_forecast(workspace)
    finance = workspace.as_user("finance-ops")
    finance.create_schedule("top-suppliers", TOP_SUPPLIERS, cron("0 5 * * *"), upstream=True)
    week = [happening for story in (_ports, _open_orders, _directory) for happening in story(workspace, scenario)]
    for hour, happen in sorted(week, key=lambda happening: happening[0]):
        workspace.clock.advance_to(WEEK_STARTS + timedelta(hours=hour))
        happen()
    workspace.clock.advance_to(WEEK_ENDS.replace(hour=8, minute=0))


def _ports(workspace: Workspace, scenario: Scenario) -> Happenings:
    """The week of a schedule that runs every six hours. Its owner loses access for a while, and one delivery is bad."""

    def deliver(*vessels: int) -> None:
        calls = {"vessel": [f"V{number:03}" for number in vessels], "port": ["Rotterdam", "Singapore", "Rotterdam"]}
        workspace.write(PORT_CALLS, pl.DataFrame(calls))

    deliver(1, 2, 3)
    workspace.publish(tally(PORT_QUEUES, PORT_CALLS, "port", [Check(E.primary_key("vessel"), "one call a vessel")]))
    schedule = workspace.as_user("logistics").create_schedule("port-queues", PORT_QUEUES, cron("0 */6 * * *"))
    locked_out = 6 * (6 + scenario.number("locked out", 6))
    yield locked_out - 1, partial(workspace.users.revoke, "logistics", "Logistics")
    yield locked_out + 7 + 6 * scenario.number("for", 3), partial(workspace.users.grant, "logistics", "Logistics")
    bad = 6 * (17 + scenario.number("bad delivery", 8))
    yield bad - 1, partial(deliver, 7, 7, 8)
    for hour in {bad + 2, *(2 + 6 * scenario.number(f"delivery {number}", 27) for number in range(5))}:
        yield hour, partial(deliver, hour, hour + 1, hour + 2)
    yield (WEEK_ENDS - WEEK_STARTS) / timedelta(hours=1), schedule.pause


def _open_orders(workspace: Workspace, scenario: Scenario) -> Happenings:
    """The week of a schedule that waits for both feeds. One lands before it is paused, and the other after."""
    inputs = {"orders": Input(ORDERS), "shipments": Input(SHIPMENTS)}
    workspace.publish(transform_polars(Output(OPEN_ORDERS), **inputs)(unshipped))
    schedule = workspace.as_user("procurement").create_schedule("open-orders", OPEN_ORDERS, BOTH_FEEDS)
    batch = feeds.batch(scenario, 0)
    yield 7, schedule.start
    yield 3 * 24 + 15, partial(workspace.write, ORDERS, batch.orders, "APPEND")
    yield 4 * 24 + 17, schedule.pause
    yield 5 * 24 + 10, partial(workspace.write, SHIPMENTS, batch.shipments, "APPEND")


def _directory(workspace: Workspace, scenario: Scenario) -> Happenings:
    """The week of three dozen schedules. Each is made by one team and last edited by another."""

    def create(name: str, target: str, purpose: str, turn: int) -> None:
        upstream = target == TOP_SUPPLIERS
        expression = PURPOSES[purpose]
        built = [target, SUPPLIER_SPEND] if upstream else [target]
        scope = set(map(workspace.project_of, built)) if turn % 3 else None
        trigger = cron(expression) if expression else manual()
        creator = workspace.as_user(TEAMS[(turn + 1) % 4])
        schedule = creator.create_schedule(name, target, trigger, upstream=upstream, projects=scope)
        if purpose == "hourly-trial":
            schedule.pause()

    def edit(name: str, turn: int) -> None:
        workspace.as_user(TEAMS[turn % 4]).schedule(name).edit(retries=2, backoff=timedelta(minutes=1))

    def run(name: str) -> None:
        workspace.schedule(name).start()

    for output, (source, column) in TALLIES.items():
        workspace.publish(tally(output, source, column))
    targets = [*TALLIES, SUPPLIER_SPEND, TOP_SUPPLIERS]
    for (row, target), (place, purpose) in product(enumerate(targets), enumerate(PURPOSES)):
        name = f"{target.rpartition('/')[2].replace('_', '-')}-{purpose}"
        turn = row + place + scenario.number("teams", 12)
        yield scenario.number(f"{name} made", 8 * 60) / 60, partial(create, name, target, purpose, turn)
        yield 9 + scenario.number(f"{name} edited", 20 * 60) / 60, partial(edit, name, turn)
        if purpose in ("month-end", "quarterly", "on-demand"):  # someone ran these by hand on Sunday
            yield 6 * 24 + scenario.number(f"{name} run", 23 * 60) / 60, partial(run, name)


ROTTERDAM = ZoneInfo("Europe/Amsterdam")


def in_rotterdam(day_and_time: str) -> datetime:
    """The moment in 2027 at which Rotterdam's wall clock shows 'MM-DD hh:mm'."""
    return datetime.fromisoformat(f"2027-{day_and_time}").replace(tzinfo=ROTTERDAM).astimezone(UTC)


@dataclass(frozen=True)
class Timeline:
    """Days that a drill plays to one schedule, and the runs that they should cause."""

    schedule: str
    target: str
    arrivals: Mapping[datetime, str]  # the feed that gets a commit
    due: Mapping[datetime, str]  # each moment at which the schedule should run, and why
    ends: datetime


MORNINGS = Timeline(
    "morning",
    BACKBONE,
    arrivals={
        in_rotterdam("10-25 03:00"): SHIPMENTS,
        in_rotterdam("10-25 06:40"): ORDERS,
        in_rotterdam("10-26 14:00"): INVENTORY,
        in_rotterdam("10-26 14:10"): SUPPLIERS,
        in_rotterdam("10-27 11:15"): SUPPLIER_MAP,
        in_rotterdam("10-27 20:00"): SHIPMENTS,
        in_rotterdam("10-27 21:00"): ORDERS,
        in_rotterdam("10-28 18:00"): SHIPMENTS,
        in_rotterdam("10-29 22:00"): ORDERS,
        in_rotterdam("10-30 12:00"): SUPPLIER_MAP,
        in_rotterdam("10-30 15:00"): SHIPMENTS,
        in_rotterdam("11-02 19:00"): ORDERS,
    },
    due={
        in_rotterdam("10-25 06:30"): "shipments had landed, and no orders",
        in_rotterdam("10-26 06:30"): "orders had landed, and no shipments",
        in_rotterdam("10-27 11:15"): "the supplier map was replaced",
        in_rotterdam("10-28 06:30"): "both feeds had landed",
        in_rotterdam("10-29 06:30"): "shipments had landed",
        in_rotterdam("10-30 12:00"): "the supplier map was replaced",
        in_rotterdam("11-01 06:30"): "shipments had landed at the weekend",
        in_rotterdam("11-03 06:30"): "orders had landed",
    },
    ends=in_rotterdam("11-04 12:00"),
)
OVERLAP = Timeline(
    "forecast",
    FORECAST,
    arrivals=dict.fromkeys(map(in_rotterdam, ("10-25 08:55", "10-25 09:05", "10-25 09:20", "10-25 12:58")), SHIPMENTS),
    due={
        in_rotterdam("10-25 09:00"): "the backbone was rebuilt",
        in_rotterdam("10-25 09:45"): "the backbone was rebuilt at 09:10 and 09:25, during the first run",
        in_rotterdam("10-25 13:03"): "the backbone was rebuilt",
    },
    ends=in_rotterdam("11-01 12:00"),
)
