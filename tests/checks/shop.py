"""A shop's feeds, with the traps that real ones have, and three solutions on them as code to edit."""

import random
from datetime import date, timedelta

import polars as pl


def shop_feeds(seed=1, sales=600):
    draw = random.Random(seed)
    rows = []
    for number in range(sales):
        due = date(2027, 1, 1) + timedelta(draw.randrange(200))
        item = f"IT-{draw.randrange(40)}"
        rows.append(
            {
                "sale_id": number + 1000,
                "customer_id": None if draw.random() < 0.04 else draw.randrange(1, 66),
                "item": draw.choice([item] * 18 + [item.lower(), f"{item} "]),
                "quantity": draw.randrange(1, 12),
                "price": draw.randrange(100, 9000) / 100,
                "tip": None if draw.random() < 0.2 else draw.randrange(1, 500) / 100,
                "status": draw.choice(["paid"] * 6 + ["void", "open"]),
                "due": due,
                "sent": due + timedelta(draw.randrange(-4, 4)),
            }
        )
    customers = [(number, draw.choice("NESW"), f"town {number % 15}") for number in range(1, 61)]
    shelves = [
        (f"IT-{item}", f"bay {bay}", draw.randrange(1, 500)) for item in range(36) for bay in range(item % 3 + 1)
    ]
    return {
        "sales": pl.DataFrame(rows),
        "customers": pl.DataFrame(customers, ["id", "region", "town"], orient="row"),
        "shelves": pl.DataFrame(shelves, ["item_code", "bay", "units"], orient="row"),
    }


LINES = """
stock = shelves.group_by("item_code").agg(pl.col("units").sum())
clean = sales.with_columns(item=pl.col("item").str.strip_chars().str.to_uppercase())
kept = clean.filter(pl.col("status") != "void")
joined = kept.join(customers, left_on="customer_id", right_on="id", how="left")
joined = joined.join(stock, left_on="item", right_on="item_code", how="left")
late = pl.col("sent") > pl.col("due")
value = pl.col("quantity") * pl.col("price")
"""
SOLUTIONS = {
    "sale_id": LINES
    + """
table = joined.select(
    "sale_id",
    "region",
    units=pl.col("units").fill_null(0),
    late=late,
    at_risk=pl.when(late).then(value).otherwise(0),
    size=pl.when(pl.col("quantity") >= 8).then(pl.lit("large")).otherwise(pl.lit("small")),
    delay=(pl.col("sent") - pl.col("due")).dt.total_days(),
)
""",
    "region": LINES
    + """
table = joined.group_by("region").agg(
    revenue=value.sum(), count=pl.len(), tip=pl.col("tip").mean().round(2), buyers=pl.col("customer_id").n_unique()
)
""",
    "month": LINES
    + """
table = joined.group_by(month=pl.col("due").dt.strftime("%Y-%m")).agg(revenue=value.sum(), count=pl.len())
""",
}


def run(code, feeds):
    names = {"pl": pl, **feeds}
    exec(code, names)
    return names["table"]


def edited(code, edits):
    for old, new in edits.items():
        assert old in code, f"the solution has no {old!r}"
        code = code.replace(old, new)
    return code
