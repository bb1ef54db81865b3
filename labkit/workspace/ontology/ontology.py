"""The door to the ontology. It acts as the workspace's user."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import polars as pl

from labkit.actions import Criterion, Parameter, Rule
from labkit.errors import Denied, NotFound
from labkit.workspace.core.resources import project_of
from labkit.workspace.ontology.action_types import ActionType, ActionTypes
from labkit.workspace.ontology.audit import ActionTypeAudit, require_shape
from labkit.workspace.ontology.log import Applied, LinkStatus, Log, RunLink
from labkit.workspace.ontology.objects import Object, Objects, ObjectType
from labkit.workspace.ontology.request import ActionRefused, ActionRequest, Validation
from labkit.workspace.ontology.values import coerce

if TYPE_CHECKING:
    from labkit.workspace import Workspace


class Ontology:
    def __init__(self, workspace: "Workspace") -> None:
        self.user, self.log = workspace.user, Log(workspace.catalog)
        self._workspace, self._catalog, self._schedules = workspace, workspace.catalog, workspace.scheduler.schedules
        self._objects, self._actions = Objects(workspace.datasets), ActionTypes(workspace.catalog)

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
        """Each row of the dataset is an object and each column a property; `edit_only` adds others, with their types.

        It replaces the object type of this name, and keeps its edits unless `drop_edits`.
        """
        described = self._objects.describe(name, backed_by, primary_key, title or primary_key, edit_only or {})
        return self._objects.save(described, self.user, drop_edits)

    def object_type(self, name: str) -> ObjectType:
        return self._objects.type(name)

    def object_types(self) -> list[ObjectType]:
        return list(self._objects.types().values())

    def scan(self, object_type: str) -> pl.LazyFrame:
        """The objects as they stand now, edits included."""
        return self._objects.scan(self.object_type(object_type))

    def objects(self, object_type: str) -> pl.DataFrame:
        return self.scan(object_type).collect()

    def get(self, object_type: str, key: Any) -> Object:
        type = self.object_type(object_type)
        key = coerce(key, type.key_type, type.primary_key)
        if key not in (found := self._objects.find(type, [key])):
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
        """Makes an action type, or replaces the one with this name. Anyone who meets its criteria can apply it."""
        parameters = {} if parameters is None else parameters
        require_shape(name, parameters, rules, criteria, description)
        action = ActionType("", name, parameters, list(rules), list(criteria), description, None)
        with self._catalog.atomic():
            if rule := action.schedule_rule:
                action = replace(action, schedule=self._schedules.row(str(rule.target))["rid"])
            self.review(action).run()
            old = self.action_type(name) if name in self._actions.names() else None
            for version in filter(None, (old, action)):
                self._require_control(version)
            self._actions.save(replace(action, rid=old.rid if old else self._catalog.new_rid("action-type")))
        return self.action_type(name)

    def delete_action_type(self, name: str) -> None:
        """The edits that it made stay."""
        with self._catalog.atomic():
            self._require_control(self.action_type(name))
            self._catalog.execute("DELETE FROM action_types WHERE name = ?", name)

    def _require_control(self, action: ActionType) -> None:
        """An action lends its author's rights to whoever meets the criteria, so the author must have them."""
        review = self.review(action)
        projects = [project_of(review.edited_by(rule).backed_by) for rule in action.edit_rules]
        self._workspace.users.require_editor(self.user, projects, "EditActionTypePermissionDenied")
        if action.schedule in self._schedules.rids():
            definition = self._schedules.current(action.schedule).definition
            self._schedules.require_editor(definition, self.user, "Run", action.schedule)

    def action_type(self, name: str) -> ActionType:
        return self._actions.get(name)

    def action_types(self) -> list[ActionType]:
        return [self.action_type(name) for name in self._actions.names()]

    def review(self, action: ActionType) -> ActionTypeAudit:
        """Tells which object types and value types the parts of an action type stand for."""
        return ActionTypeAudit(action, self._objects.types(), self._schedules)

    def _submission(self, action_type: str, parameters: Mapping[str, Any]) -> ActionRequest:
        if not (user := self._workspace.users.get(self.user)).active:
            raise Denied(f"{user.name} has been deactivated, and can apply no action.", "EditObjectPermissionDenied")
        (review := self.review(self.action_type(action_type))).run()
        return ActionRequest(review, self._objects, user, self._catalog.clock.now, parameters)

    def validate(self, action_type: str, /, **parameters: Any) -> Validation:
        """Whether the parameters are valid and the criteria met. Nothing changes."""
        return self._submission(action_type, parameters).validate()

    def apply(self, action_type: str, /, **parameters: Any) -> Applied:
        """Validates, starts the schedule's run, then makes the edits: all or nothing. It waits for no build."""
        with self._catalog.atomic():
            submission = self._submission(action_type, parameters)
            action, run = submission.action, None
            if not (validation := submission.validate()):
                raise ActionRefused(action.name, validation)
            edits = submission.edits()
            if rule := action.schedule_rule:
                given = submission.schedule_parameters(rule)
                run = self._workspace.scheduler.request_run(str(action.schedule), "action", self.user, given).rid
                submission.context["run_rid"] = run
                edits = submission.edits()
            for edit in edits:
                self._objects.write(edit)
            return self.log.get(self.log.add(action.rid, self.user, submission.values, run, edits))

    def applied(self, action_type: str) -> list[Applied]:
        """Newest first."""
        return [self.log.get(rid) for rid in self.log.rids(self.action_type(action_type).rid)]

    def run_link(self, run_rid: str | None) -> RunLink:
        """Where a run stands now: Running, Ignored, Failed or Succeeded."""
        if not isinstance(run_rid, str):
            raise NotFound(f"{run_rid!r} is no run's RID. Does the action have a schedule rule?", "ScheduleRunNotFound")
        run = self._schedules.run(run_rid)
        return RunLink(run, self._workspace.builds.get(run.build) if run.build else None)

    def wait(self, run_rid: str | None) -> RunLink:
        """Does the run's build here, if no server is doing it. A simulated clock moves on as far as that takes."""
        self._workspace.scheduler.wait(lambda: self.run_link(run_rid).status is not LinkStatus.RUNNING)
        return self.run_link(run_rid)
