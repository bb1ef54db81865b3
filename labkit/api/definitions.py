"""What a build or a schedule is asked to do, to and from the wire. There datasets are RIDs; here they are paths."""

from dataclasses import dataclass, field
from typing import Literal

from labkit.api.routing import Body, Call, Json, present
from labkit.errors import NotFound, Refused
from labkit.triggers import Compound, Event, Manual, Time, Trigger
from labkit.workspace.builds.records import BuildRequest
from labkit.workspace.core.resources import Kind, Resource, project_path
from labkit.workspace.datasets.history import BRANCH
from labkit.workspace.schedules.definition import Definition

MILLISECONDS = {"MILLISECONDS": 1, "SECONDS": 1000, "MINUTES": 60_000, "HOURS": 3_600_000, "DAYS": 86_400_000}
MAX_TRIGGERS = 500


def rids_of(call: Call, names: list[str]) -> list[str]:
    return [found.rid for found in map(call.workspace.resources.last_known, names) if found]


def _live(call: Call, rid: str) -> Resource | None:
    found = call.workspace.resources.find(rid)
    return found if found and found.rid == rid and not found.trashed else None


def _names_of(call: Call, rids: list[str], error_name: str) -> list[str]:
    names = {rid: one.name for rid in rids if (one := _live(call, rid)) and one.kind is Kind.DATASET}
    if missing := [rid for rid in dict.fromkeys(rids) if rid not in names]:
        raise NotFound(f"There is no dataset {missing[0]}.", error_name, resourceRids=missing)
    return list(names.values())


def _project_of(call: Call, rid: str) -> str:
    if (found := _live(call, rid)) and found.project:
        return found.project
    raise NotFound(f"There is no project {rid}.", "ProjectNotFound", projectRid=rid)


def require_default_branch(branch: str | None, dataset: str) -> None:
    if branch not in (None, BRANCH):
        raise NotFound(f"A dataset here has only {BRANCH}.", "BranchNotFound", datasetRid=dataset, branchName=branch)


@dataclass
class Duration(Body):
    value: int
    unit: str

    def seconds(self) -> float:
        if self.unit not in MILLISECONDS or not 0 <= self.value < 2**31:
            raise Refused(f"A back-off is at most a day, in one of: {', '.join(MILLISECONDS)}.")
        return self.value * MILLISECONDS[self.unit] / 1000


@dataclass
class BuildTarget(Body):
    type: Literal["manual", "upstream", "connecting"]
    target_rids: list[str] = field(default_factory=list)
    input_rids: list[str] = field(default_factory=list)
    ignored_rids: list[str] | None = None


@dataclass
class Action(Body):
    target: BuildTarget
    branch_name: str | None = None
    fallback_branches: list[str] | None = None
    force_build: bool | None = None
    retry_count: int | None = None
    retry_backoff_duration: Duration | None = None
    abort_on_failure: bool | None = None

    def request(self, call: Call) -> BuildRequest:
        target = self.target
        if target.type == "connecting" and not target.input_rids:
            raise Refused("A connecting build needs at least one input.", "MissingConnectingBuildInputs")
        if self.branch_name in (self.fallback_branches or ()):
            message = "The branch cannot also be a fallback."
            raise Refused(message, "DuplicateBuildBranches", duplicateBranchNames=[self.branch_name])
        request = BuildRequest(
            targets=_names_of(call, target.target_rids, "BuildTargetsNotFound"),
            upstream=target.type == "upstream",
            inputs=_names_of(call, target.input_rids if target.type == "connecting" else [], "BuildInputsNotFound"),
            ignored=_names_of(call, target.ignored_rids or [], "BuildTargetsNotFound"),
            force=bool(self.force_build),
            retries=self.retry_count or 0,
            backoff_seconds=self.retry_backoff_duration.seconds() if self.retry_backoff_duration else 0,
            abort_on_failure=bool(self.abort_on_failure),
        )
        require_default_branch(self.branch_name, target.target_rids[0])
        return request


@dataclass
class TriggerTree(Body):
    type: str
    triggers: "list[TriggerTree]" = field(default_factory=list)
    cron_expression: str | None = None
    time_zone: str = "UTC"
    dataset_rid: str | None = None
    branch_name: str | None = None
    schedule_rid: str | None = None

    def size(self) -> int:
        return 1 + sum(part.size() for part in self.triggers)

    def trigger(self, call: Call) -> Trigger:
        missing = "ScheduleTriggerResourcesNotFound"
        match self.type:
            case "manual":
                return Manual()
            case "and" | "or":
                return Compound.of(self.type, *(part.trigger(call) for part in self.triggers))
            case "time" if self.cron_expression is not None:
                return Time(self.cron_expression, self.time_zone)
            case "datasetUpdated" | "jobSucceeded" | "newLogic" if self.dataset_rid:
                require_default_branch(self.branch_name, self.dataset_rid)
                [dataset] = _names_of(call, [self.dataset_rid], missing)
                return Event(self.type, dataset)
            case "scheduleSucceeded" | "scheduleFailed" if self.schedule_rid:
                try:
                    return Event(self.type, call.workspace.schedule(self.schedule_rid).rid)
                except NotFound as error:
                    raise NotFound(str(error), missing, resourceRids=[self.schedule_rid]) from None
        raise Refused(f"The {self.type[:80]!r} trigger lacks a field, or watches what labkit does not have.")


@dataclass
class Scope(Body):
    type: Literal["user", "project"]
    project_rids: list[str] = field(default_factory=list)


@dataclass
class ScheduleRequest(Body):
    action: Action
    trigger: TriggerTree | None = None
    scope_mode: Scope | None = None
    display_name: str | None = None
    description: str | None = None

    def definition(self, call: Call) -> Definition:
        if self.trigger and self.trigger.size() > MAX_TRIGGERS:
            raise Refused(f"A schedule has at most {MAX_TRIGGERS} triggers.")
        request = self.action.request(call)
        projects = None
        if self.scope_mode and self.scope_mode.type == "project":
            projects = [_project_of(call, rid) for rid in self.scope_mode.project_rids]
        return Definition(
            name=f"Build {request.targets[0][-200:]}" if self.display_name is None else self.display_name,
            request=request,
            trigger=self.trigger.trigger(call) if self.trigger else Manual(),
            projects=projects,
            description=self.description or "",
        )


def _trigger_json(call: Call, trigger: Trigger) -> Json:
    match trigger:
        case Compound():
            return {"type": trigger.type, "triggers": [_trigger_json(call, part) for part in trigger.triggers]}
        case Event(watches_schedule=True):
            return {"type": trigger.type, "scheduleRid": trigger.subject}
        case Event():
            return {"type": trigger.type, "datasetRid": rids_of(call, [trigger.subject])[0], "branchName": BRANCH}
    return trigger.to_json()


def _target_json(call: Call, request: BuildRequest) -> Json:
    target: Json = {"type": "manual", "targetRids": rids_of(call, request.targets)}
    if request.inputs:
        target |= {"type": "connecting", "inputRids": rids_of(call, request.inputs)}
    elif request.upstream:
        target["type"] = "upstream"
    return target if target["type"] == "manual" else target | {"ignoredRids": rids_of(call, request.ignored)}


def settings_json(request: BuildRequest) -> Json:
    unit = "MILLISECONDS" if request.backoff_seconds % 1 else "SECONDS"
    return present(
        branchName=BRANCH,
        fallbackBranches=[],
        retryCount=request.retries,
        retryBackoffDuration={"value": round(request.backoff_seconds * 1000 / MILLISECONDS[unit]), "unit": unit},
        abortOnFailure=request.abort_on_failure,
    )


def definition_json(call: Call, definition: Definition) -> Json:
    request = definition.request
    projects = rids_of(call, [project_path(project) for project in definition.projects or ()])
    action = {"target": _target_json(call, request), "forceBuild": request.force, "notificationsEnabled": False}
    return {
        "action": action | settings_json(request),
        "trigger": _trigger_json(call, definition.trigger),
        "scopeMode": {"type": "user"} if definition.projects is None else {"type": "project", "projectRids": projects},
    }
