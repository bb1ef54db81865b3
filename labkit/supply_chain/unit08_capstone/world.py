"""The capstone's world: what learners declare about their feeds, and a freight forwarder's exports as a sample."""

import polars as pl

from labkit.checks.attempt import Attempt
from labkit.checks.verdict import Halt, not_started
from labkit.course.scenario import ROW, Scenario, among, label, numbered_rows
from labkit.supply_chain.feeds import day_number

LINES_AT_SCALE_ONE = 1200
CARRIERS = 24
UNLISTED_CARRIERS = 2
PORTS = ("ANR", "DUR", "HAM", "MAA", "SSZ", "VLC")
FAR_PORTS = ("HPH", "MEL", "PUS", "SAV", "YVR")
LANES = len(PORTS) * len(FAR_PORTS)
CARRIER_STEMS = ("Marrowby", "Ostrevan", "Pellucar", "Quarnby", "Sölvane", "Tessmoor")
CARRIER_TRADES = ("Lines", "Freight", "Cargo", "Haulage")


def handout(scenario: Scenario) -> dict[str, pl.DataFrame]:
    """No dataset is there at the start: the learner lands their own."""
    return {}


def _lane(number: pl.Expr) -> pl.Expr:
    return among(PORTS, number) + "-" + among(FAR_PORTS, number // len(PORTS))


def _carrier(number: pl.Expr) -> pl.Expr:
    return label("", number * 7 + 3, 4)


def invoice_lines(scenario: Scenario) -> pl.DataFrame:
    """One row for each charge on an invoice. Lanes are typed by hand, and a credit is negative."""
    invoice = ROW // 3
    mess = scenario.draw("mess", 15)
    lane = _lane(scenario.draw("lane", LANES, invoice))
    cents = scenario.draw("charge", 480_000) + 2500
    lines = numbered_rows(0, LINES_AT_SCALE_ONE * scenario.scale).select(
        label(f"F{10 + scenario.number('ledger', 90)}/", invoice + 1, 5).alias("Invoice"),
        (ROW % 3 + 1).alias("Line"),
        day_number(scenario.draw("billed", 110, invoice)).alias("Billed on"),
        _carrier(scenario.draw("carrier", CARRIERS + UNLISTED_CARRIERS, invoice)).alias("Carrier"),
        pl.when(mess == 0).then(lane.str.to_lowercase()).when(mess == 1).then(lane + " ").otherwise(lane).alias("Lane"),
        among(("Freight", "Fuel", "Handling"), ROW).alias("Charge"),
        (pl.when(scenario.draw("credit", 30) == 0).then(-cents).otherwise(cents) / 100).round(2).alias("Net EUR"),
    )
    return lines.collect(engine="in-memory")


def carriers(scenario: Scenario) -> pl.DataFrame:
    """One row for each contract that a carrier has had."""
    contracts = numbered_rows(0, CARRIERS).with_columns(age=pl.int_ranges((ROW + scenario.number("terms", 3)) % 3 + 1))
    rows = contracts.explode("age").select(
        carrier_code=_carrier(ROW),
        carrier_name=among(CARRIER_STEMS, ROW) + " " + among(CARRIER_TRADES, ROW // len(CARRIER_STEMS)),
        valid_from=pl.date(2026 - pl.col("age"), scenario.draw("renewal", 12) + 1, 1),
        payment_days=((scenario.draw("payment", 4) + pl.col("age")) % 4 + 1) * 15,
    )
    return rows.sort("valid_from", "carrier_code").collect(engine="in-memory")


def lane_legs(scenario: Scenario) -> pl.DataFrame:
    """One row for each leg of a lane. The last lanes are too new to be listed."""
    legs = numbered_rows(0, LANES - 2).with_columns(leg=pl.int_ranges(1, scenario.draw("legs", 2) + 3)).explode("leg")
    rows = legs.select(
        lane=_lane(ROW),
        leg="leg",
        mode=among(("rail", "road", "sea"), pl.col("leg")),
        km=pl.when(pl.col("leg") == 2)
        .then(scenario.draw("sea", 12_000) + 4000)
        .otherwise(scenario.draw("land", 700) + 40),
    )
    return rows.collect(engine="in-memory")


def _in_euros(amount: float) -> str:
    return f"{amount:,.2f}".translate(str.maketrans(",.", ".,"))


def files(scenario: Scenario) -> dict[str, pl.DataFrame | bytes]:
    lines = invoice_lines(scenario)
    spelt = lines.with_columns(pl.Series("Net EUR", [*map(_in_euros, lines["Net EUR"])]))
    table = spelt.write_csv(separator=";", date_format="%d.%m.%Y", line_terminator="\r\n")
    total = f"Total;;;;;;{_in_euros(float(lines['Net EUR'].sum()))}\r\n"
    return {
        "invoice_lines.csv": f"Freight invoices, January to April 2027\r\n\r\n{table}{total}".encode("utf-8-sig"),
        "carriers.jsonl": carriers(scenario).write_ndjson().encode(),
        "lane_legs.tsv": lane_legs(scenario).write_csv(separator="\t").encode(),
    }


FACTS = ("driving", "key", "money", "output")
FEWEST_ROWS = 20
BATCHES = 3


def declared(attempt: Attempt) -> dict[str, str]:
    """What the learner has declared about their backbone. Halts while a fact is missing."""
    if missing := [fact for fact in FACTS if not attempt.declared.get(fact)]:
        raise Halt(not_started(f"Not declared yet: {', '.join(missing)}.", f'Use lab.declare({missing[0]}="…").'))
    return {fact: attempt.declared[fact] for fact in FACTS}


def key_columns(key: str, driving: pl.DataFrame) -> list[str]:
    """The columns of a declared key. Commas part them, unless the whole is the name of one."""
    return [key] if key in driving.columns else list(dict.fromkeys(part.strip() for part in key.split(",")))
