"""Unit 2's checks: the backbone is there, was built, and keeps its contract, its grain and its values."""

from labkit.checks import datasets
from labkit.checks.attempt import UNDECLARED, Attempt, written_answer
from labkit.checks.verdict import Halt, Status, Verdict, failed
from labkit.client import Client
from labkit.supply_chain.backbone import BACKBONE, CONTRACT, FEEDS, read_feeds
from labkit.supply_chain.backbone.grain import Backbone, check_grain
from labkit.supply_chain.backbone.values import check_values


def design_is_written(client: Client, attempt: Attempt) -> Verdict:
    if not attempt.key:
        return UNDECLARED
    return written_answer(attempt, "2.1", {"declared grain": attempt.grain, "declared key": ", ".join(attempt.key)})


def backbone_exists(client: Client, attempt: Attempt) -> Verdict:
    return datasets.exists(client, BACKBONE, FEEDS)


def schema_keeps_contract(client: Client, attempt: Attempt) -> Verdict:
    return datasets.has_columns(client, BACKBONE, CONTRACT)


def build_committed_rows(client: Client, attempt: Attempt) -> Verdict:
    return datasets.built_with_rows(client, BACKBONE)


def _as_declared(client: Client, library: str, *key: str) -> tuple[Backbone, Verdict]:
    table = datasets.require_table(client, BACKBONE, CONTRACT)
    if not key:
        raise Halt(UNDECLARED)
    if not set(key) <= {"po_id", "shipment_id"}:
        cause = (
            "A row of the backbone is a shipment line (po_id, shipment_id) or an order (po_id). Declare one of those."
        )
        raise Halt(failed(f"The declared key is ({', '.join(key)}).", cause, mistake="a key of neither grain"))
    backbone = Backbone(table, read_feeds(client), by_order="shipment_id" not in key, library=library)
    return backbone, check_grain(backbone)


def grain_holds(client: Client, attempt: Attempt) -> Verdict:
    return client.once(_as_declared, attempt.library, *attempt.key)[1]


def values_are_right(client: Client, attempt: Attempt) -> Verdict:
    backbone, grain = client.once(_as_declared, attempt.library, *attempt.key)
    if grain.status is not Status.PASSED:
        return failed("The values cannot all be right while rows are repeated or missing.", "Pass step 2.5 first.")
    return check_values(backbone)
