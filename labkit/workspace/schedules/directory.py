"""A workspace's schedules, as one user makes and finds them."""

from dataclasses import replace

from labkit.triggers import Event
from labkit.workspace.core.resources import Kind, project_path
from labkit.workspace.schedules.definition import Definition
from labkit.workspace.schedules.handle import Schedule
from labkit.workspace.schedules.records import ScheduleVersion
from labkit.workspace.schedules.scheduler import Scheduler
from labkit.workspace.schedules.search import Found, Search, find


class ScheduleDirectory:
    def __init__(self, scheduler: Scheduler, user: str) -> None:
        self._scheduler = scheduler
        self._schedules = scheduler.schedules
        self._user = user

    def get(self, name: str) -> Schedule:
        """Returns the schedule with this name or RID, or raises NotFound."""
        return Schedule(self._scheduler, self._schedules.get(name).rid, self._user)

    def all(self) -> list[Schedule]:
        """Returns every schedule, oldest first."""
        return [Schedule(self._scheduler, rid, self._user) for rid in self._schedules.rids()]

    def find(self, query: str = "", **filters: object) -> Found:
        """Returns the schedules that pass the filters of a query string, or the same filters as keywords."""
        return find(Search.of(query, **filters), self.all(), self._schedules.resources)

    def version(self, rid: str) -> ScheduleVersion:
        """Returns a version of any schedule, even a deleted one, or raises NotFound."""
        return self._schedules.version(rid)

    def create(self, name: str, targets: object, **settings: object) -> Schedule:
        """Makes a schedule, or a new version of the one with this name, from the arguments of `create_schedule`."""
        definition = Definition.of(name, targets, **settings)
        with self._schedules.catalog.atomic():
            rid = self._schedules.rid_named(definition.name)
            schedule = self.get(self._schedules.save(definition, self._user, rid))
            self._schedules.require_known_parameters(schedule.definition)
        return schedule

    def add(self, definition: Definition) -> Schedule:
        """Makes a new schedule even if another has its name, as Foundry's API does."""
        return self.get(self._schedules.save(definition, self._user))

    def copy(self, schedule: Schedule) -> Schedule:
        """Copies a schedule of another workspace, with the datasets, projects and last editor that it needs.

        The editor is given access to those projects. A paused schedule's copy is paused.
        """
        # The schedules that it watches have other RIDs here, so its trigger names them.
        definition = replace(schedule.definition, trigger=schedule.trigger)
        editor = schedule.editor
        request = definition.request
        resources = self._schedules.resources
        datasets = [*request.targets, *request.inputs, *request.ignored]
        events = [leaf for leaf in definition.trigger.leaves() if isinstance(leaf, Event)]
        watched = [event.subject for event in events if not event.watches_schedule]
        for name in datasets + watched:
            resources.ensure_dataset(name, self._user)
        projects = {*map(resources.project_of, datasets), *(definition.projects or ())}
        for project in sorted(projects):
            resources.ensure(project_path(project), Kind.FOLDER, self._user)
        resources.users.add(editor.name, groups=editor.groups, projects=projects)
        copy = self.get(self._schedules.save(definition, editor.name))
        if schedule.paused:
            copy.pause()
        return copy
