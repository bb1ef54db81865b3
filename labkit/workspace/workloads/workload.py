"""One workload, as a user runs it."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from labkit.errors import Conflict, Refused
from labkit.workspace.schedules.handle import Schedule
from labkit.workspace.schedules.scheduler import Scheduler
from labkit.workspace.workloads.config import WINDOW_SIZES, WINDOW_VALUES, Window, instant, plain
from labkit.workspace.workloads.job import FAULT, SimulatedFault
from labkit.workspace.workloads.ledger import Commit, Ledger, SourceVersion, WorkloadRun
from labkit.workspace.workloads.saved import SavedWorkload, owner_of

MAX_BACKFILL = 1000
Time = date | str


class Workload(SavedWorkload):
    """A SQL workload, from `ws.workloads.save` or `ws.workloads.get`. It always shows what the workspace holds now."""

    def __init__(self, scheduler: Scheduler, rid: str, user: str, *, workspace: Any) -> None:
        super().__init__(scheduler, rid, user)
        self.workspace = workspace  # the Workspace that holds it, a class that this layer may not import

    def ledger(self) -> Ledger:
        return Ledger(self._scheduler.schedules, self.rid)

    @property
    def schedule(self) -> Schedule:
        """The schedule that runs it, which has its trigger and can be paused."""
        return Schedule(self._scheduler, self._scheduler.schedules.get(self.rid).rid, self._user)

    @property
    def cursor(self) -> int | None:
        """The last source version that has been published. None before the first commit, and after a reset."""
        commit = self._last_commit(self.destinations[0])
        if not (commit and commit.progress and commit.progress["semantic_version"] == self._record.generation):
            return None
        return self.ledger().number(self.source, commit.progress["inputs"].get(self.source))

    @cursor.setter
    def cursor(self, _: object) -> None:
        raise Refused(
            "The cursor cannot be set by hand: only a successful publication moves it, so that no row is skipped. "
            'Run again to move it on, or call migrate("reset") to start over.',
            "CursorIsReadOnly",
        )

    def versions(self) -> list[SourceVersion]:
        """Returns the committed versions of the source, newest first."""
        return self.ledger().versions(self.source)

    def runs(self, limit: int = -1) -> list[WorkloadRun]:
        """Returns its runs, waiting ones included, newest first."""
        return self.ledger().runs(limit)

    def commits(self) -> list[Commit]:
        """Returns the commits of each destination, newest first."""
        return [commit for name in self.destinations for commit in self.ledger().commits(name, self.source)]

    def start(
        self,
        parameters: Mapping[str, Any] | None = None,
        *,
        window: tuple[Time, Time] | None = None,
        fault: str | None = None,
    ) -> WorkloadRun:
        """Asks for a run as `run` does, and returns it without waiting for the outcome."""
        if refusal := self.refusal:
            raise Refused(refusal, "WorkloadMigrationPending")
        given = self._overrides(parameters or {}) | self._window(window)
        if fault is not None:
            if fault not in list(SimulatedFault):
                raise Refused(
                    f"{fault!r} is not a fault. Use one of: {', '.join(map(repr, map(str, SimulatedFault)))}."
                )
            given[FAULT] = fault
        for destination in self.destinations:
            if owner_of(self._builds.specs, destination) != self.rid:
                raise Conflict(
                    f"{destination} was trashed, or something else was published for it. Save {self.name} again."
                )
        scheduler = self._scheduler
        scheduler.runner.fail_abandoned()  # a dead run is none to wait for
        scheduler.dispatch()
        rid = self.schedule.start(**given).rid
        if self._catalog.clock.is_simulated:
            scheduler.tick()
        return self.ledger().run(rid)

    def run(
        self,
        parameters: Mapping[str, Any] | None = None,
        *,
        window: tuple[Time, Time] | None = None,
        fault: str | None = None,
    ) -> WorkloadRun:
        """Runs it, waits, and returns the run. One that fails is returned too, with its `status` and `note`.

        An incremental run continues from the cursor. Others may override `parameters`, or name a `window=(start, end)`.
        A `fault` ("rejected", "lost request" or "lost reply") makes the publication go wrong on purpose.
        Raises Refused for a bad argument, and while a migration is undecided.
        """
        rid = self.start(parameters, window=window, fault=fault).rid
        self._scheduler.wait(lambda: self._scheduler.runs.is_settled(rid))
        return self.ledger().run(rid)

    def _overrides(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        config = self._config
        given = {name: plain(value) for name, value in parameters.items()}
        if unknown := sorted(given.keys() - config.parameters.keys()):
            known = ", ".join(config.parameters) or "none"
            raise Refused(f"{self.name} has no parameter {unknown[0]!r}. It has: {known}.", "InvalidWorkloadRun")
        for name, default in config.parameters.items():
            if config.incremental_source and given.get(name, default) != default:
                raise Refused(
                    f"An incremental run cannot override {name}: its batch would be read by another rule than the "
                    f"rest, and never again. Run with the default, {default!r}, or save a new default and migrate.",
                    "InvalidWorkloadRun",
                )
            if given.get(name, default) is None:
                raise Refused(f"{name} needs a value. Give the run one: run({{{name!r}: …}}).", "InvalidWorkloadRun")
        return {} if config.incremental_source else given

    def _window(self, window: tuple[Time, Time] | None) -> dict[str, Any]:
        if window is None and not self._config.window:
            return {}
        usual = self._require_window().before(self._catalog.clock.now)
        if window is not None and (not isinstance(window, tuple | list) or len(window) != 2):
            raise Refused("A window is a pair: window=(start, end).", "InvalidWorkloadRun")
        start, end = map(instant, window or usual)
        if start >= end:
            raise Refused("A window's end comes after its start, and is not part of it.", "InvalidWorkloadRun")
        return dict(zip(WINDOW_VALUES, (start.isoformat(), end.isoformat()), strict=True))

    def _require_window(self) -> Window:
        self._refuse_if_incremental("run for a window or backfilled")
        if window := self._config.window:
            return window
        raise Refused(
            f"{self.name} has no `window`. Add one, or give each run its own parameters.", "InvalidWorkloadRun"
        )

    def _refuse_if_incremental(self, verb: str) -> None:
        if self.source:
            raise Refused(
                f"An incremental workload cannot be {verb}: rows behind the cursor would be published twice. "
                'Run again to continue from the cursor, or call migrate("reset") to read everything again.',
                "InvalidWorkloadRun",
            )

    def backfill(self, start: Time, end: Time, parameters: Mapping[str, Any] | None = None) -> list[WorkloadRun]:
        """Runs each window from `start` up to `end`, oldest first, and returns the runs. It needs a `window`."""
        size = WINDOW_SIZES[self._require_window().size]
        first = instant(start)
        last = instant(end)
        count = -((first - last) // size)  # rounded up
        if not 0 < count <= MAX_BACKFILL:
            raise Refused(
                f"A backfill covers 1 to {MAX_BACKFILL:,} windows. Give a start, and a later end near enough."
            )
        starts = (first + size * number for number in range(count))
        return [self.run(parameters, window=(begins, min(begins + size, last))) for begins in starts]

    def rerun(self, run: WorkloadRun) -> WorkloadRun:
        """Runs today's SQL and tables with the parameters and window of an earlier run. Refused if incremental."""
        self._refuse_if_incremental("rerun for one past run")
        given = dict(run.parameters)
        window = self._config.window
        if window is None:
            return self.run(given)
        start, end = (
            given.pop(name, usual) for name, usual in zip(WINDOW_VALUES, window.before(run.time), strict=True)
        )
        return self.run(given, window=(start, end))

    def __repr__(self) -> str:
        cursor = self.cursor
        position = f"the cursor is at version {cursor}" if cursor else "there is no cursor yet"
        follows = f" It follows {self.source}, and {position}." if self.source else ""
        publishes = f"The {self.model} workload {self.name} publishes to {', '.join(self.destinations)}."
        return "\n".join(filter(None, [publishes + follows, self.refusal]))
