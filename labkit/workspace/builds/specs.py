"""Published transforms (Foundry's JobSpecs), and the lineage that they make."""

import json
from collections.abc import Container, Iterable
from dataclasses import asdict, dataclass, field, replace
from datetime import timedelta
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any
from urllib.parse import quote

from labkit import graphs
from labkit.errors import Refused
from labkit.transforms import Transform
from labkit.transforms.definition import NO_SPARK, Incremental
from labkit.workspace.builds.logic.freezing import Frozen, Source, fingerprint_after, freeze, thaw
from labkit.workspace.core.catalog import Catalog
from labkit.workspace.core.resources import Resources
from labkit.workspace.datasets.history import BRANCH

PARAMETER_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "float": (float, int),
    "boolean": (bool,),
}


def setup_dataset(output: str, setup: str) -> str:
    """Where one run setup of a parallelized schedule builds an output."""
    return f"{output}_setups/{quote(setup, safe=' ').replace('.', '%2E')}"


@dataclass(frozen=True, kw_only=True)
class Spec:
    """What a transform declares, readable without running any of its code. Datasets are by argument name."""

    rid: str = ""  # until it is published
    name: str
    inputs: dict[str, str] = field(default_factory=dict)
    outputs: dict[str, str]
    limits: dict[str, int] = field(default_factory=dict)
    parameters: dict[str, dict[str, Any]] = field(default_factory=dict)
    incremental: Incremental | None = None
    checks: list[dict[str, str]] = field(default_factory=list)
    fingerprint: str = ""
    sources: list[Source] = field(default_factory=list)
    seconds: float = 0  # how long a job takes on a simulated clock

    def values(self, given: dict[str, Any]) -> dict[str, Any]:
        """Each parameter's value, given or by default. Raises Refused for one of the wrong type."""
        values = {name: given.get(name, declared["default"]) for name, declared in self.parameters.items()}
        for name, value in values.items():
            kind = self.parameters[name]["type"]
            if type(value) not in PARAMETER_TYPES[kind]:
                raise Refused(f"The parameter {name!r} of {self.name} takes a value of type {kind}, not {value!r}.")
        return values

    def for_setup(self, setup: str | None, built: Container[str]) -> "Spec":
        """As one run setup sees it: whatever its build makes is the setup's own."""
        if setup is None:
            return self
        datasets = [*self.inputs.values(), *self.outputs.values()]
        own = {dataset: setup_dataset(dataset, setup) for dataset in datasets if dataset in built}
        inputs = {argument: own.get(dataset, dataset) for argument, dataset in self.inputs.items()}
        outputs = {argument: own.get(dataset, dataset) for argument, dataset in self.outputs.items()}
        return replace(self, inputs=inputs, outputs=outputs)


@lru_cache(8192)
def _parse(rid: str, declaration: str) -> Spec:
    fields = json.loads(declaration)
    fields |= {"rid": rid, "incremental": fields["incremental"] and Incremental(**fields["incremental"])}
    return Spec(**fields)


def _validate(transform: Transform, inputs: dict[str, str], outputs: dict[str, str]) -> None:
    if transform.is_spark:
        raise Refused(f"A bare @transform {NO_SPARK}")
    settings = transform.incremental
    ports = [*transform.inputs.values(), *transform.outputs.values()]
    names = [check.name for port in ports for check in port.all_checks()]
    if not outputs or len(set(outputs.values())) < len(outputs):
        raise Refused(f"{transform.name} needs at least one Output, and a different dataset for each.")
    if both := set(inputs.values()) & set(outputs.values()):
        raise Refused(
            f"{both.pop()} cannot be both an input and an output of {transform.name}. An incremental transform reads "
            "its own output with output.polars(mode='previous')."
        )
    if len(set(names)) < len(names):
        raise Refused(f"Each Check of {transform.name} needs a name of its own.")
    for argument, port in transform.inputs.items():
        if port.branch not in (None, BRANCH):
            raise Refused(f"A dataset here has only its default branch, {BRANCH}; leave out branch={port.branch!r}.")
        if (limit := port.transaction_limit) is None:
            continue
        if any(
            inputs[name] == inputs[argument] and one.transaction_limit != limit
            for name, one in transform.inputs.items()
        ):
            raise Refused(
                f"{transform.name} reads {inputs[argument]} twice, and a job keeps one place in each dataset. "
                "Use one Input, and read it again with mode='current'."
            )
        if type(limit) is not int or limit < 1:
            raise Refused(f"transaction_limit is a whole number from 1 up, not {limit!r}.")
        if not (settings and settings.v2_semantics) or argument in settings.snapshot_inputs:
            raise Refused("transaction_limit needs @incremental(v2_semantics=True), and cannot be on a snapshot input.")


class Specs:
    def __init__(self, catalog: Catalog, resources: Resources) -> None:
        self.catalog = catalog
        self.resources = resources

    def publish(self, transform: Transform, user: str, takes: timedelta) -> Spec:
        if not isinstance(transform, Transform):
            raise Refused("Only a transform can be published. Put @transform.using(...) above the function.")
        if takes <= timedelta():
            raise Refused("A job must take some time on the simulated clock.")
        inputs = {name: self.resources.canonical(port.alias) for name, port in transform.inputs.items()}
        outputs = {name: self.resources.canonical(port.alias) for name, port in transform.outputs.items()}
        _validate(transform, inputs, outputs)
        frozen = freeze(transform)
        if old := self.producer(min(outputs.values())):
            earlier = Frozen(self.code(old), old.fingerprint, old.sources)
            frozen = replace(frozen, fingerprint=fingerprint_after(frozen, earlier))
        checks = [
            {"dataset": dataset, "name": check.name, "expectation": check.expectation.text, "on_error": check.on_error}
            for name, dataset in (inputs | outputs).items()
            for check in {**transform.inputs, **transform.outputs}[name].all_checks()
        ]
        limits = {name: port.transaction_limit for name, port in transform.inputs.items() if port.transaction_limit}
        parameters = {name: {"type": one.type, "default": one.default} for name, one in transform.parameters.items()}
        spec = Spec(
            name=transform.name,
            inputs=inputs,
            outputs=outputs,
            limits=limits,
            parameters=parameters,
            incremental=transform.incremental,
            checks=checks,
            fingerprint=frozen.fingerprint,
            sources=frozen.sources,
            seconds=takes.total_seconds(),
        )
        spec.values({})  # refuses a default of the wrong type
        return self.save(spec, frozen.code, user)

    def save(self, spec: Spec, code: bytes, user: str) -> Spec:
        """Replaces whatever built any of the same outputs."""
        with self.catalog.atomic():
            rid = self.catalog.new_rid("jobspec")
            self.catalog.insert("specs", rid=rid, declaration=json.dumps(asdict(spec)), code=code)
            before = {output: self.producer(output) for output in spec.outputs.values()}
            for old in filter(None, before.values()):
                self.unpublish(old)
            for output, replaced in before.items():
                self.resources.ensure_dataset(output, user)
                self.catalog.insert("producers", dataset=output, spec=rid)
                if replaced is None or replaced.fingerprint != spec.fingerprint:
                    self.catalog.announce("newLogic", output)
            return self.get(rid)

    def unpublish(self, spec: Spec) -> None:
        """Leaves its outputs with nothing that builds them. Jobs that name it can still read it."""
        self.catalog.execute("DELETE FROM producers WHERE spec = ?", spec.rid)

    def withdraw(self, dataset: str) -> None:
        """Unpublishes whatever builds the dataset."""
        if spec := self.producer(dataset):
            self.unpublish(spec)

    def renew(self, spec: Spec, user: str) -> None:
        """Makes it stale, and gives it a new semantic version: the one snapshot that `require_incremental` allows."""
        settings = spec.incremental
        if settings:
            settings = replace(settings, semantic_version=settings.semantic_version + 1)
        self.save(replace(spec, incremental=settings, fingerprint=spec.rid), self.code(spec), user)

    def get(self, rid: str) -> Spec:
        return _parse(rid, self.catalog.value("SELECT declaration FROM specs WHERE rid = ?", rid))

    def code(self, spec: Spec) -> bytes:
        return bytes(self.catalog.value("SELECT code FROM specs WHERE rid = ?", spec.rid))

    def load(self, spec: Spec) -> Transform:
        return thaw(self.code(spec), spec.name)

    def producer(self, dataset: str) -> Spec | None:
        rid = self.catalog.value("SELECT spec FROM producers WHERE dataset = ?", dataset)
        return self.get(rid) if rid else None

    def all(self) -> list[Spec]:
        return [
            self.get(rid) for (rid,) in self.catalog.rows("SELECT spec FROM producers GROUP BY spec ORDER BY dataset")
        ]

    def resolve(
        self, targets: Iterable[str], *, upstream: bool, inputs: Iterable[str] = (), ignored: Iterable[str] = ()
    ) -> list[Spec]:
        """The jobs of a build, each after those that it reads from. With `inputs`, only what connects them."""
        starts = set(inputs)
        skipped = set(ignored)
        targets = [target for target in targets if target not in skipped]
        specs: dict[str, Spec] = {}

        def visit(dataset: str) -> Iterable[str]:
            if dataset in skipped or (spec := self.producer(dataset)) is None:
                return ()
            specs.update(dict.fromkeys(spec.outputs.values(), spec))
            return spec.inputs.values() if upstream or starts else ()

        graphs.walk(targets, visit)
        if missing := [target for target in targets if target not in specs]:
            message = f"No published transform builds {missing[0]}. Publish one with Output({missing[0]!r})."
            rids = [self.resources.dataset(target).rid for target in missing]
            raise Refused(message, "BuildTargetsMissingJobSpecs", resourceRids=rids)
        graph = {dataset: [*spec.inputs.values()] for dataset, spec in specs.items()}
        try:
            order = [dataset for dataset in TopologicalSorter(graph).static_order() if dataset in specs]
        except CycleError as cycle:
            message = f"These datasets are built from each other: {' -> '.join(cycle.args[1])}."
            raise Refused(message, "BuildTargetsResolutionError", cycle=cycle.args[1]) from None
        if starts:
            connected = graphs.built_from(graph, starts)
            order = [dataset for dataset in order if dataset in connected]
        return list({specs[dataset].rid: specs[dataset] for dataset in order}.values())
