"""Whatever lands keeps distinct values distinct and totals equal. The rest is refused with its line."""

import csv
import json
import os
import random
import re
from collections import Counter
from decimal import Decimal

import openpyxl
import polars as pl
import pytest

from labkit import LabkitError, Workspace

SEEDS = int(os.environ.get("LABKIT_TEST_SEEDS", "1"))
TRIALS = 50


def german(amount):
    return f"{amount:,.2f}".translate(str.maketrans(",.", ".,"))


# Each sender's habit gives a key, which means exactly its spelling.
KEYS = [
    lambda draw: str(draw.randint(1, 30)),
    lambda draw: f"{draw.randint(1, 30):02}",
    lambda draw: f"1.{draw.randint(1, 12)}",
    lambda draw: f"{draw.randint(1, 3)}E{draw.randint(1, 2)}",
    lambda draw: str(10 ** draw.choice([16, 19]) + draw.randint(1, 3)),
    lambda draw: f"{draw.choice(['+', ''])}49151000{draw.randint(1, 3)}",
    lambda draw: f"K-{draw.randint(1, 9)}",
]
# The currency that an amount is in, and how it is spelt.
AMOUNTS = [
    ("", lambda amount: f"{amount:.2f}"),
    ("", lambda amount: f"{amount:,.2f}"),
    ("", lambda amount: f"{amount.normalize():e}".replace("+", "")),
    ("", lambda amount: f"({-amount:.2f})" if amount < 0 else f"{amount:.2f}"),
    ("", german),
    ("$", lambda amount: f"${amount:,.2f}"),
    ("€", lambda amount: f"{german(amount)} €"),
]


def save(draw, path, rows):
    names = ["site", "key", "amount"]
    path = path.with_suffix(draw.choice([".csv", ".csv", ".xlsx", ".json"]))
    if path.suffix == ".json":
        path.write_text(json.dumps([dict(zip(names, row, strict=True)) for row in rows if row[1]]), encoding="utf-8")
        return path
    rows = [*draw.choice([[], [["Report"], []]]), names, *rows]
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        with path.open("w", encoding=draw.choice(["utf-8", "utf-8-sig", "utf-16"]), newline="") as file:
            csv.writer(file, delimiter=draw.choice(",;\t")).writerows(rows)
    return path


def delivery(draw, key, spell):
    """The rows as they are written, perhaps with sums among them, and each true row's key and amount."""
    label = draw.choice([None] * 8 + ["{} Total", "Summe {}", "Итого"])
    written, meant = [], []
    for site in ["East", "West"][: draw.randint(1, 2)]:
        group = [(key(draw), Decimal(draw.randint(-50_000, 300_000)) / 100) for _ in range(draw.randint(3, 5))]
        meant += group
        written += [[site, spelt, spell(amount)] for spelt, amount in group]
        if label:
            written.append([label.format(site), "", spell(sum(amount for _, amount in group))])
    return written, meant


@pytest.mark.parametrize("seed", range(SEEDS))
def test_what_lands_keeps_its_keys_apart_and_its_total(tmp_path, seed):
    draw = random.Random(seed)
    outcomes = Counter()
    with Workspace(tmp_path / "workspace", scratch="landing") as ws:
        for trial in range(TRIALS):
            key = draw.choice(KEYS)
            meant, currencies = [], set()
            for type in ("SNAPSHOT", "APPEND"):
                key = draw.choice([key, key, draw.choice(KEYS)])
                currency, spell = draw.choice(AMOUNTS)
                written, added = delivery(draw, key, spell)
                try:
                    ws.land("feed", save(draw, tmp_path / type, written), type)
                except LabkitError as refusal:
                    assert re.search(r"(line|row|record) \d.*[a-z]=", str(refusal)), trial
                    outcomes["refused"] += 1
                    break
                outcomes[type] += 1
                meant += added
                currencies |= {currency} - {""}
                rows = ws.read("feed")
                sent = [spelt for spelt, _ in meant]
                assert rows.height == len(meant), (trial, written)
                assert rows["key"].n_unique() == len(set(sent)), (trial, sent)
                assert rows["amount"].dtype == pl.Float64 and len(currencies) < 2, (trial, written)
                assert rows["amount"].sum() == pytest.approx(float(sum(amount for _, amount in meant))), (
                    trial,
                    written,
                )
    assert min(outcomes[one] for one in ("SNAPSHOT", "APPEND", "refused")) > TRIALS / 8, outcomes
