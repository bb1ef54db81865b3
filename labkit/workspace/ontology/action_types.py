"""Action types as the catalog records them."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from labkit.actions import Condition, Criterion, Parameter, Rule, Value
from labkit.workspace.core.catalog import Catalog
from labkit.workspace.ontology.values import dumps, no_such


@dataclass(frozen=True, repr=False, kw_only=True)
class ActionType:
    """What an action asks for, who may apply it and what it does."""

    rid: str = ""  # until it is saved
    name: str
    parameters: dict[str, Parameter]
    rules: list[Rule]
    criteria: list[Criterion]
    description: str
    schedule: str | None = None  # the RID, so that another schedule cannot inherit the action by taking the name

    @property
    def schedule_rule(self) -> Rule | None:
        return next((rule for rule in self.rules if rule.kind == "run_schedule"), None)

    @property
    def edit_rules(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.kind != "run_schedule"]

    def __repr__(self) -> str:
        asked = ", ".join(f"{name}: {parameter.type}" for name, parameter in self.parameters.items())
        lines = [f"rule: {rule}" for rule in self.rules] + [f"criterion: {one.message}" for one in self.criteria]
        return "\n  ".join([f"Action type {self.name}({asked})", *lines])


def _operand(fields: dict[str, Any]) -> Any:
    if "source" in fields:
        return Value(**fields)
    return Condition(fields["operator"], tuple(map(_operand, fields["operands"])))


def _parse(definition: str) -> ActionType:
    fields = json.loads(definition)
    fields["parameters"] = {name: Parameter(**parameter) for name, parameter in fields["parameters"].items()}
    fields["criteria"] = [Criterion(_operand(one["condition"]), one["message"]) for one in fields["criteria"]]
    fields["rules"] = [
        Rule(rule["kind"], rule["target"], {name: Value(**value) for name, value in rule["values"].items()})
        for rule in fields["rules"]
    ]
    return ActionType(**fields)


class ActionTypes:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog

    def names(self) -> list[str]:
        return [name for (name,) in self.catalog.rows("SELECT name FROM action_types ORDER BY name")]

    def get(self, name: str) -> ActionType:
        if definition := self.catalog.value("SELECT definition FROM action_types WHERE name = ?", str(name)):
            return _parse(definition)
        raise no_such("action type", name, self.names(), "ActionTypeNotFound", actionType=name)

    def delete(self, name: str) -> None:
        self.catalog.execute("DELETE FROM action_types WHERE name = ?", name)

    def save(self, action: ActionType) -> None:
        definition = dumps(asdict(action))
        self.catalog.execute(
            "INSERT OR REPLACE INTO action_types VALUES (?, ?, ?)", action.name, action.rid, definition
        )
