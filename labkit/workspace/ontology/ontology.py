"""The door to the ontology. It acts as the workspace's user."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from labkit.actions import Criterion, Parameter, Rule
from labkit.errors import Denied, NotFound
from labkit.workspace.ontology.action_types import ActionType, ActionTypes
from labkit.workspace.ontology.audit import ActionTypeAudit, require_shape
from labkit.workspace.ontology.log import Applied, LinkStatus, Log, RunLink
from labkit.workspace.ontology.objects import Object, Objects, ObjectType
from labkit.workspace.ontology.request import ActionRefused, ActionRequest, Validation
from labkit.workspace.ontology.values import coerce
from labkit.workspace.schedules.scheduler import Scheduler


class Ontology:
    """Object types, their objects and the actions on them, from `ws.ontology`.

    A method that is given an unknown name raises NotFound, and lists the known ones.
    """

    def __init__(self, scheduler: Scheduler, user: str) -> None:
        datasets = scheduler.builds.datasets
        self.user = user
        self.log = Log(scheduler.catalog)
        self._scheduler = scheduler
        self._catalog = scheduler.catalog
        self._schedules = scheduler.schedules
        self._resources = datasets.resources
        self._users = datasets.resources.users
        self._objects = Objects(datasets, self.log.newest_edit_id)
        self._actions = ActionTypes(scheduler.catalog)

    def __repr__(self) -> str:
        return f"<Ontology of {', '.join(self._objects.types()) or 'nothing yet'}, as {self.user}>"

    def create_object_type(
        self,
        name: str,
        backed_by: str,
        primary_key: str,
        *,
        title: str | None = None,
        edit_only: Mapping[str, str] | None = None,
        drop_edits: bool = False,
    ) -> ObjectType:
        """Makes and returns an object type: each row of the dataset is an object, and each column a property.

        `edit_only` adds other properties, with their types. It replaces the object type of this name, and keeps its
        edits unless `drop_edits`. Raises Conflict if the key is null or repeats, or if the edits no longer fit.
        """
        described = self._objects.describe(
            name, backed_by, key=primary_key, title=title or primary_key, edit_only=edit_only or {}
        )
        return self._objects.save(described, self.user, drop_edits=drop_edits)

    def object_type(self, name: str) -> ObjectType:
        """Returns the object type with this name."""
        return self._objects.type(name)

    def object_types(self) -> list[ObjectType]:
        """Returns every object type, by name."""
        return list(self._objects.types().values())

    def scan(self, object_type: str) -> pl.LazyFrame:
        """Returns the objects as they stand now, edits included, as a lazy frame."""
        return self._objects.scan(self.object_type(object_type))

    def objects(self, object_type: str) -> pl.DataFrame:
        """Returns the objects as they stand now, edits included, one to a row."""
        return self.scan(object_type).collect(engine="in-memory")

    def get(self, object_type: str, key: Any) -> Object:
        """Returns the properties of the object with this primary key, or raises NotFound."""
        type = self.object_type(object_type)
        key = coerce(key, type.key_type, type.primary_key)
        found = self._objects.find(type, [key])
        if key not in found:
            raise type.missing(key)
        return found[key]

    def create_action_type(
        self,
        name: str,
        *,
        parameters: dict[str, Parameter] | None = None,
        rules: Sequence[Rule],
        criteria: Sequence[Criterion] = (),
        description: str = "",
    ) -> ActionType:
        """Makes an action type, or replaces the one with this name, and returns it.

        Its parts come from `labkit.actions`. Anyone who meets its criteria can apply it. Raises Refused if a part does
        not fit the object types or the schedule, and Denied unless the user can edit those.
        """
        parameters = {} if parameters is None else parameters
        require_shape(name, parameters=parameters, rules=rules, criteria=criteria, description=description)
        action = ActionType(
            name=name, parameters=parameters, rules=list(rules), criteria=list(criteria), description=description
        )
        with self._catalog.atomic():
            if rule := action.schedule_rule:
                action = replace(action, schedule=self._schedules.get(str(rule.target)).rid)
            self.review(action).run()
            old = self.action_type(name) if name in self._actions.names() else None
            for version in filter(None, (old, action)):
                self._require_control(version)
            self._actions.save(replace(action, rid=old.rid if old else self._catalog.new_rid("action-type")))
        return self.action_type(name)

    def delete_action_type(self, name: str) -> None:
        """Deletes an action type. The edits that it made stay."""
        with self._catalog.atomic():
            self._require_control(self.action_type(name))
            self._actions.delete(name)

    def _require_control(self, action: ActionType) -> None:
        """An action lends its author's rights to whoever meets the criteria, so the author must have them."""
        review = self.review(action)
        projects = [self._resources.project_of(review.edited_by(rule).backed_by) for rule in action.edit_rules]
        self._users.require_editor(self.user, projects, "EditActionTypePermissionDenied")
        if action.schedule and self._schedules.exists(action.schedule):
            definition = self._schedules.current(action.schedule).definition
            self._schedules.require_editor(definition, self.user, "Run", action.schedule)

    def action_type(self, name: str) -> ActionType:
        """Returns the action type with this name."""
        return self._actions.get(name)

    def action_types(self) -> list[ActionType]:
        """Returns every action type, by name."""
        return [self.action_type(name) for name in self._actions.names()]

    def review(self, action: ActionType) -> ActionTypeAudit:
        """Tells which object types and value types the parts of an action type stand for."""
        return ActionTypeAudit(action, self._objects.types(), self._schedules)

    def _request(self, action_type: str, parameters: Mapping[str, Any]) -> ActionRequest:
        user = self._users.get(self.user)
        if not user.active:
            raise Denied(f"{user.name} has been deactivated, and can apply no action.", "EditObjectPermissionDenied")
        review = self.review(self.action_type(action_type))
        review.run()
        return ActionRequest(review, self._objects, user=user, now=self._catalog.clock.now, given=parameters)

    def validate(self, action_type: str, /, **parameters: Any) -> Validation:
        """Tests the parameters and the criteria, and changes nothing. The result is false if it has `problems`."""
        return self._request(action_type, parameters).validate()

    def apply(self, action_type: str, /, **parameters: Any) -> Applied:
        """Validates, starts the schedule's run, then makes the edits: all or nothing. It waits for no build.

        Returns what was applied, with the `run_rid` to `wait` for. Raises Refused, with the messages of the criteria
        that were not met.
        """
        with self._catalog.atomic():
            request = self._request(action_type, parameters)
            action = request.action
            validation = request.validate()
            if not validation:
                raise ActionRefused(action.name, validation)
            edits = request.edits()
            run = None
            if rule := action.schedule_rule:
                given = request.schedule_parameters(rule)
                run = self._scheduler.request_run(str(action.schedule), "action", self.user, given).rid
                request.context["run_rid"] = run
                edits = request.edits()
            for edit in edits:
                self._objects.write(edit)
            rid = self.log.add(action.rid, user=self.user, parameters=request.values, run=run, edits=edits)
            return self.log.get(rid)

    def applied(self, action_type: str) -> list[Applied]:
        """Returns each time that the action type was applied, newest first."""
        return [self.log.get(rid) for rid in self.log.rids(self.action_type(action_type).rid)]

    def run_link(self, run_rid: str | None) -> RunLink:
        """Returns where a run stands now: Running, Ignored, Failed or Succeeded."""
        if not isinstance(run_rid, str):
            raise NotFound(f"{run_rid!r} is no run's RID. Does the action have a schedule rule?", "ScheduleRunNotFound")
        run = self._scheduler.runs.get(run_rid)
        return RunLink(run, self._scheduler.builds.get(run.build) if run.build else None)

    def wait(self, run_rid: str | None) -> RunLink:
        """Waits for a run and its build to end, and returns where it stands then.

        The build is done here if no server is doing it. A simulated clock moves on as far as that takes.
        """
        self._scheduler.wait(lambda: self.run_link(run_rid).status is not LinkStatus.RUNNING)
        return self.run_link(run_rid)
