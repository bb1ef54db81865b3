"""Users, and the projects that they may edit."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from sqlite3 import Row

from labkit.errors import Denied, NotFound
from labkit.workspace.core.catalog import Catalog

FIRST_USER = "learner"


@dataclass(frozen=True)
class User:
    name: str
    uuid: str
    groups: tuple[str, ...]
    active: bool

    @classmethod
    def from_row(cls, row: Row) -> "User":
        groups = tuple(json.loads(row["groups"]))
        return cls(name=row["name"], uuid=row["uuid"], groups=groups, active=bool(row["active"]))


class Users:
    """A workspace's users. A name that is none of theirs raises NotFound."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog

    def add(self, name: str, *, groups: Iterable[str] = (), projects: Iterable[str] = ()) -> User:
        """Adds a user, or resets the groups of one who exists, and grants the projects. Returns the user."""
        with self.catalog.atomic():
            self.catalog.execute(
                "INSERT INTO users VALUES (?, ?, ?, 1) ON CONFLICT DO UPDATE SET groups = excluded.groups, active = 1",
                name,
                self.catalog.new_uuid(),
                json.dumps(list(groups)),
            )
            for project in projects:
                self.grant(name, project)
        return self.get(name)

    def get(self, name: str) -> User:
        """The user with this name, active or not."""
        if row := self.catalog.row("SELECT * FROM users WHERE name = ?", name):
            return User.from_row(row)
        known = ", ".join(user.name for user in self.all())
        raise NotFound(f"There is no user {name!r}. The users are: {known}.", "UserNotFound", userId=name)

    def all(self) -> list[User]:
        """Every user, by name."""
        return [User.from_row(row) for row in self.catalog.rows("SELECT * FROM users ORDER BY name")]

    def deactivate(self, name: str) -> None:
        """Closes every project to the user, until they are added again."""
        self.catalog.execute("UPDATE users SET active = 0 WHERE name = ?", self.get(name).name)

    def grant(self, name: str, project: str) -> None:
        """Lets the user edit the project with this name."""
        self.catalog.execute("INSERT OR IGNORE INTO grants VALUES (?, ?)", self.get(name).name, project)

    def revoke(self, name: str, project: str) -> None:
        """Takes back the user's access to the project with this name."""
        self.catalog.execute("DELETE FROM grants WHERE user = ? AND project = ?", self.get(name).name, project)

    def projects_of(self, name: str) -> set[str]:
        """The names of the projects that the user may edit."""
        granted = "SELECT project FROM grants JOIN users ON name = user WHERE user = ? AND active"
        return {project for (project,) in self.catalog.rows(granted, name)}

    def require_editor(self, name: str, projects: Iterable[str], error_name: str, **parameters: object) -> None:
        if closed := sorted(set(projects) - self.projects_of(name)):
            raise Denied(f"{name} has no access to the project {closed[0]!r}.", error_name, **parameters)
