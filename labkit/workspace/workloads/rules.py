"""From a configuration to what its tasks will do, refusing whatever cannot work."""

from collections.abc import Collection, Iterable
from graphlib import CycleError, TopologicalSorter
from typing import Any

from labkit.errors import Refused
from labkit.workspace.core.resources import Resources, project_path
from labkit.workspace.workloads.config import RUN_VALUES, WINDOW_VALUES, Config, Source, SqlTask
from labkit.workspace.workloads.engine import Query, datasets_of
from labkit.workspace.workloads.statement import Path, parse
from labkit.workspace.workloads.views import find_view

ENGINE_NAMES = ("temp", "system", "memory", "information_schema", "pg_catalog")


def _refuse(message: str) -> Refused:
    return Refused(message, "InvalidWorkload")


def _can_mean(path: Path, full_path: str) -> bool:
    """Whether a name in the SQL can stand for a table. It may leave out the catalog, and the first folders too."""
    return full_path.lower().split("/")[-len(path) :] == [part.lower() for part in path]


def bind(resources: Resources, sql: str, declared: Iterable[str], coming: Collection[str] = ()) -> Query:
    """Ties each table that the SQL names to a declared one. Those `coming` need not exist yet."""
    statement = parse(sql)
    tables: dict[str, str | Query] = {}
    for name in map(resources.canonical, declared):
        if view := find_view(resources.catalog, name):
            tables[name] = view
        else:
            tables[name] = name if name in coming else resources.dataset(name).name
    query = Query(sql=sql, parameters=sorted(statement.parameters), tables=[])
    for path in sorted(statement.tables):
        meant = [name for name in tables if _can_mean(path, resources.full_path(name))]
        meant = [name for name in meant if name.lower() == "/".join(path)] or meant
        if not meant:
            raise _refuse(
                f"The SQL reads {'.'.join(path)}, which is not among its declared tables "
                f"({', '.join(tables) or 'there are none'}). Add the dataset to `tables`; a/b is written a.b in SQL."
            )
        if len(meant) > 1:
            raise _refuse(f"{'.'.join(path)} could be {' or '.join(meant)}. Write its folders too, joined by dots.")
        if path[1:] and path[0] in ENGINE_NAMES:
            project = resources.project_of(meant[0])
            raise _refuse(f'DuckDB keeps the name {path[0]}. Write "{project}".{".".join(path)} instead.')
        query["tables"].append((path, tables[meant[0]]))
    return query


def _statements(query: Query) -> list[str]:
    return [query["sql"], *(table["sql"] for _, table in query["tables"] if not isinstance(table, str))]


class Blueprint:
    """A configuration that has passed every rule. Its lists run in step with the tasks."""

    def __init__(self, resources: Resources, config: Config) -> None:
        self.resources = resources
        self.config = config
        self.source = self._tracked(config.incremental_source) if config.incremental_source else None
        self.destinations = [resources.canonical(task.destination) for task in config.tasks]
        self.queries = [
            bind(resources, task.sql, [*filter(None, [self.source]), *task.tables], self.destinations)
            for task in config.tasks
        ]
        self.inputs = [
            sorted(datasets_of(query) | self._dependencies(task))
            for task, query in zip(config.tasks, self.queries, strict=True)
        ]
        self._check_publication()
        if self.source:
            self._check_repeatable()
            self._check_row_by_row(self.source)
        self._check_parameters()

    @property
    def terms(self) -> dict[str, Any]:
        """Everything that decides the destination's rows, by the name that a migration gives it."""
        config = self.config
        return {
            "SQL": [[parse(sql).canonical for sql in _statements(query)] for query in self.queries],
            "parameters": config.parameters,
            "source": self.source,
            "other tables": [[name for name in inputs if name != self.source] for inputs in self.inputs],
            "destination": self.destinations,
            "publication rule": [[config.rule(task), sorted(task.key)] for task in config.tasks],
        }

    def _tracked(self, source: Source) -> str:
        """Returns the dataset that the cursor follows, or refuses a workload that cannot have a cursor."""
        config = self.config
        table = source.table
        if len(config.tasks) > 1 or config.tasks[0].depends_on:
            raise _refuse(
                "An incremental workload has exactly one SQL task and no dependencies, since one commit must carry "
                "both its rows and its cursor. Join the steps with WITH, or make each a workload of its own."
            )
        if source.branch != "main":
            raise _refuse(f'The cursor follows only the branch "main", not {source.branch!r}. Write "branch": "main".')
        if config.overlap == "allow":
            raise _refuse(
                'An incremental workload cannot have "overlap": "allow", since two runs moving one cursor would break '
                'its order. Use "wait" to queue the second run, or "skip" to drop it.'
            )
        if config.window:
            raise _refuse("Progress is a window or a cursor, not both. Take out `window` or `incremental_source`.")
        project = self.resources.find(
            table.catalog_id if table.catalog_id.startswith("ri.") else project_path(table.catalog_id)
        )
        if project is None or project.project is None:
            home = self.resources.home_project
            raise _refuse(f'There is no catalog {table.catalog_id!r}. A catalog is a project, such as "{home}".')
        name = self.resources.canonical("/".join([project.path, *table.namespace, table.name]))
        statement = parse(config.tasks[0].sql)
        full_path = self.resources.full_path(name)
        is_read = self.resources.find(name) and any(_can_mean(path, full_path) for path in statement.tables)
        view = find_view(self.resources.catalog, name)
        if view or (table.name.lower() in statement.inline and not is_read):
            raise _refuse(
                f"{table.name} is {'a view' if view else 'an inline WITH'}, not a tracked table: it has no versions "
                "for a cursor to follow. Name the table that it reads as the source, and filter that in the task's SQL."
            )
        return self.resources.dataset(name).name

    def _dependencies(self, task: SqlTask) -> set[str]:
        named = {other.name: made for other, made in zip(self.config.tasks, self.destinations, strict=True)}
        if unknown := [name for name in task.depends_on if name not in named]:
            raise _refuse(f"`depends_on` takes the names of other tasks, and none has the `name` {unknown[0]!r}.")
        return {named[name] for name in task.depends_on}

    def _check_publication(self) -> None:
        for task, destination in zip(self.config.tasks, self.destinations, strict=True):
            if self.destinations.count(destination) > 1 or find_view(self.resources.catalog, destination):
                raise _refuse(f"{destination} is a view or another task's destination. Give each task its own table.")
            if (self.config.rule(task) == "merge") != bool(task.key):
                raise _refuse('"publish": "merge" and a `key` of column names go together. Give both or neither.')
            if self.source and self.config.rule(task) == "replace":
                raise _refuse('An incremental "replace" would keep only the newest batch. Use "append" or "merge".')
        try:
            TopologicalSorter(dict(zip(self.destinations, self.inputs, strict=True))).prepare()
        except CycleError as cycle:
            raise _refuse(f"{cycle.args[1][0]} would be made from itself. Publish to another destination.") from None

    def _check_repeatable(self) -> None:
        if unset := [name for name, default in self.config.parameters.items() if default is None]:
            raise _refuse(
                f"The parameter {unset[0]} has no fixed default, so each batch could be read by another rule. "
                "Give it a value in `parameters`."
            )
        changing = [f"${name}" for name in self.queries[0]["parameters"] if name in RUN_VALUES + WINDOW_VALUES]
        changing += [word for sql in _statements(self.queries[0]) for word in parse(sql).unrepeatable]
        if changing:
            raise _refuse(
                f"{changing[0]} changes from run to run, so a batch that is read again would give other rows. "
                "Take it out: the cursor already picks the new rows. Use a column or a fixed parameter instead."
            )

    def _check_row_by_row(self, source: str) -> None:
        task = self.config.tasks[0]
        tables = self.queries[0]["tables"]
        if any(source in datasets_of(table) for _, table in tables if not isinstance(table, str)):
            raise _refuse(f"The SQL reads {source} through a view, which the cursor does not track. Read it directly.")
        paths = {tuple(path) for path, table in tables if table == source}
        if not parse(task.sql).reads(paths):
            raise _refuse(f"The SQL never reads its source, {source}. Select FROM it, or name another source.")
        if fault := parse(task.sql).across_rows(paths, may_qualify=self.config.rule(task) == "merge"):
            raise _refuse(
                f"A run sees only the new rows of {source}, so with {fault} the result would depend on how they were "
                "batched. Keep this SQL row by row, and do that in a batch workload that reads the destination."
            )

    def _check_parameters(self) -> None:
        declared = self.config.parameters
        built_in = RUN_VALUES + (WINDOW_VALUES if self.config.window else ())
        used = {name for query in self.queries for name in query["parameters"]}
        if undeclared := sorted(used - {*declared, *built_in}):
            name = undeclared[0]
            if name in WINDOW_VALUES:
                advice = "Add a `window`"
            elif name.isidentifier():
                advice = f'Add "parameters": {{"{name}": …}}, in lower case'
            else:
                advice = "Write it as $name"
            raise _refuse(f"The SQL uses ${name}, which the workload does not declare. {advice}.")
        for name, default in declared.items():
            if name in RUN_VALUES + WINDOW_VALUES:
                raise _refuse(f"${name} is built in. Take it out of `parameters`.")
            if default in [f"${value}" for value in RUN_VALUES + WINDOW_VALUES]:
                raise _refuse(f"The default of {name} must be a fixed value, and {default} changes from run to run.")
            if name not in used:
                raise _refuse(f"No SQL uses the parameter {name}. Write ${name} there, without quotes, or take it out.")
