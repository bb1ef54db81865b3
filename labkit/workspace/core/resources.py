"""The tree of folders and datasets: each top folder, such as /Lab, is a space, and its children are projects."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum, StrEnum
from sqlite3 import Row

from labkit.errors import Conflict, NotFound, Refused
from labkit.workspace.core.catalog import Catalog
from labkit.workspace.core.clock import moment
from labkit.workspace.core.users import FIRST_USER, Users

SPACE = "/Lab"
DEFAULT_PROJECT = "Supply Chain"  # the home of a workspace that is made with no other
ROOT_RID = "ri.compass.main.folder.0"
MAX_NAME_LENGTH = 700
MAX_DEPTH = 64
WITH_DESCENDANTS = (
    "WITH RECURSIVE tree(rid) AS (SELECT ?1 UNION SELECT child.rid FROM resources AS child, tree"
    " WHERE child.parent = tree.rid AND child.trashed = ?2)"
)

Names = str | Iterable[str]


class Kind(StrEnum):
    SPACE = "SPACE"
    PROJECT = "PROJECT"
    FOLDER = "FOLDER"
    DATASET = "DATASET"


class Trashed(IntEnum):
    NOT_TRASHED = 0
    DIRECTLY_TRASHED = 1
    ANCESTOR_TRASHED = 2


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def project_name(path: str) -> str:
    """How grants and scopes name the project at a path: by that path, or within /Lab by its last part."""
    return path.removeprefix(f"{SPACE}/")


def project_path(project: str) -> str:
    return project if project.startswith("/") else f"{SPACE}/{project}"


def check_display_name(name: str) -> None:
    is_printable = isinstance(name, str) and name.isprintable()
    if not is_printable or name.strip() in ("", ".", "..") or "/" in name or len(name) > MAX_NAME_LENGTH:
        shown = str(name)[:80]
        message = f"{shown!r} cannot name a folder or dataset: use 1 to {MAX_NAME_LENGTH} characters, and no '/'."
        raise Refused(message, "InvalidDisplayName", displayName=name)


@dataclass(frozen=True)
class Resource:
    rid: str
    path: str
    name: str  # how it is named everywhere but the API: relative to the home project, if it is in it
    kind: Kind
    parent: str
    creator: str
    created: datetime
    trashed: Trashed

    @property
    def project(self) -> str | None:
        """Its name as a project, if it can be granted and scoped to."""
        is_project = self.kind in (Kind.PROJECT, Kind.SPACE) and self.path != SPACE
        return project_name(self.path) if is_project else None

    @property
    def display_name(self) -> str:
        return self.path.rpartition("/")[2]


class Resources:
    """The tree of one workspace. A workspace that is new gets `project` as its home, or else the default one."""

    def __init__(self, catalog: Catalog, users: Users, project: str | None) -> None:
        self.catalog = catalog
        self.users = users
        if project is not None:
            check_display_name(project)
        self.home_project: str = self._stored_home() or self._store_home(project or DEFAULT_PROJECT)
        self.home = project_path(self.home_project)
        if project not in (None, self.home_project):
            raise Conflict(f"The home project of {catalog.folder} is {self.home_project!r}, and cannot be changed.")
        if not self.find(self.home):
            with catalog.atomic():
                users.add(FIRST_USER)
                self.ensure(self.home, Kind.FOLDER, FIRST_USER)

    def _stored_home(self) -> str | None:
        project: str | None = self.catalog.value("SELECT project FROM home")
        return project

    def _store_home(self, project: str) -> str:
        with self.catalog.atomic():
            if stored := self._stored_home():  # another process was quicker
                return stored
            self.catalog.insert("home", project=project)
        return project

    def full_path(self, name: str) -> str:
        return name if name.startswith("/") else f"{self.home}/{name}"

    def _short_name(self, path: str) -> str:
        name = path.removeprefix(f"{self.home}/")
        return path if name.startswith("ri.") else name  # or it would pass for a RID

    def project_of(self, name: str) -> str:
        """The name of a dataset's project. For one straight in a space, such as /examples/x, that is the space."""
        folders = self.full_path(name).split("/")[:-1]
        return project_name("/".join(folders[:3]))

    def _from_row(self, row: Row) -> Resource:
        return Resource(
            rid=row["rid"],
            path=row["path"],
            name=self._short_name(row["path"]),
            kind=Kind(row["kind"]),
            parent=row["parent"],
            creator=row["creator"],
            created=moment(row["created"]),
            trashed=Trashed(row["trashed"]),
        )

    def find(self, name: str) -> Resource | None:
        """What has this RID, absolute path, or path within the home project, if anything does."""
        if not isinstance(name, str):
            raise Refused(f"A dataset is named by its path, such as 'raw/orders', not by a {type(name).__name__}.")
        if name.startswith("ri."):
            row = self.catalog.row("SELECT * FROM resources WHERE rid = ?", name)
        else:
            row = self.catalog.row("SELECT * FROM resources WHERE path = ? AND NOT trashed", self.full_path(name))
        return self._from_row(row) if row else None

    def get(self, rid: str) -> Resource:
        """The resource with this RID, in the trash or not."""
        if found := self.find(rid):
            return found
        raise NotFound(f"There is no folder or dataset {rid}.", "ResourceNotFound", resourceRid=rid)

    def last_known(self, name: str) -> Resource | None:
        """What is at a path, or else the newest that was: a schedule or a job may name what is now in the trash."""
        if found := self.find(name):
            return found
        row = self.catalog.row("SELECT * FROM resources WHERE path = ? ORDER BY rowid DESC", self.full_path(name))
        return self._from_row(row) if row else None

    def folder(self, rid: str) -> Resource:
        if (found := self.find(rid)) is None:
            raise NotFound(f"There is no folder {rid}.", "FolderNotFound", folderRid=rid)
        if found.kind is Kind.DATASET:
            raise Refused(f"{found.name} is a dataset, not a folder.", "InvalidFolder", resourceRid=rid)
        return found

    def dataset(self, name: str) -> Resource:
        found = self.find(name)
        if found and found.kind is Kind.DATASET and not found.trashed:
            return found
        similar = difflib.get_close_matches(name, [dataset.name for dataset in self.datasets()], 1)
        suggestion = f" Did you mean {similar[0]!r}?" if similar else ""
        raise NotFound(f"There is no dataset {name!r}.{suggestion}", "DatasetNotFound", datasetRid=name)

    def canonical(self, name: str) -> str:
        """One spelling for a dataset, which need not exist yet unless it is named by RID."""
        if found := self.find(name):
            return found.name
        if name.startswith("ri."):
            return self.dataset(name).name
        return self._short_name(name)

    def datasets(self) -> list[Resource]:
        return self._all("SELECT * FROM resources WHERE kind = 'DATASET' AND NOT trashed ORDER BY path")

    def children(self, folder: Resource) -> list[Resource]:
        return self._all("SELECT * FROM resources WHERE parent = ? AND NOT trashed ORDER BY path", folder.rid)

    def _all(self, query: str, *values: str) -> list[Resource]:
        return [self._from_row(row) for row in self.catalog.rows(query, *values)]

    def project(self, name: str) -> str:
        """The name of the project with this name, path or RID. Raises NotFound if there is none."""
        found = self.find(name if name.startswith("ri.") else project_path(name))
        if found and found.project:
            return found.project
        tops = self._all("SELECT * FROM resources WHERE kind IN ('SPACE', 'PROJECT') AND NOT trashed ORDER BY path")
        known = ", ".join(top.project for top in tops if top.project)
        raise NotFound(f"There is no project {name!r}. The projects are: {known}.", "ProjectNotFound", projectRid=name)

    def ensure_dataset(self, name: str, user: str) -> Resource:
        """Makes the dataset, and the folders above it, where they are missing."""
        found = self.find(name)
        if name.startswith("ri.") or (found and found.kind is Kind.DATASET):
            return self.dataset(name)
        path = self.full_path(name)
        if path.rpartition("/")[0] in ("", SPACE) or path.count("/") > MAX_DEPTH:
            message = f"{name!r} is outside every project. Write 'raw/orders' or '{SPACE}/A Project/orders'."
            raise Refused(message, "InvalidPath", path=name)
        return self.ensure(path, Kind.DATASET, user)

    def ensure(self, path: str, kind: Kind, user: str) -> Resource:
        above, _, name = path.rpartition("/")
        if kind is Kind.FOLDER:
            kind = {1: Kind.SPACE, 2: Kind.PROJECT}.get(path.count("/"), kind)
        check_display_name(name)
        with self.catalog.atomic():
            parent = self.ensure(above, Kind.FOLDER, user).rid if above else ROOT_RID
            if found := self.find(path):
                if found.kind is not kind:
                    message = f"{found.name!r} is a {found.kind.lower()}, so it cannot also be a {kind.lower()}."
                    raise Conflict(message, "ResourceNameAlreadyExists", parentFolderRid=parent, displayName=name)
                return found
            rid = self.catalog.new_rid("dataset" if kind is Kind.DATASET else "folder")
            now = self.catalog.now()
            self.catalog.insert("resources", rid=rid, path=path, kind=kind, parent=parent, creator=user, created=now)
            made = self.get(rid)
            if made.project:
                self.users.grant(user, made.project)
                self.users.grant(FIRST_USER, made.project)
            return made

    def create(self, folder: str, name: str, kind: Kind, user: str) -> Resource:
        """A new dataset or folder, within a project."""
        check_display_name(name)
        with self.catalog.atomic():
            parent = self.folder(folder)
            if parent.trashed:
                raise NotFound(f"{parent.path} is in the trash.", "FolderNotFound", folderRid=folder)
            if parent.kind is Kind.SPACE:
                message = f"Folders and datasets go in a project, such as {self.home}."
                raise Refused(message, "CreateFolderOutsideProjectNotSupported", parentFolderRid=folder)
            if (path := f"{parent.path}/{name}").count("/") > MAX_DEPTH:
                raise Refused(f"Folders nest at most {MAX_DEPTH} deep.", "InvalidPath", path=path)
            if self.find(path):
                message = f"There is already something at {path}."
                raise Conflict(message, "ResourceNameAlreadyExists", parentFolderRid=folder, displayName=name)
            return self.ensure(path, kind, user)

    def trash(self, resource: Resource) -> list[Resource]:
        """Frees the paths of a resource and of all below it, and returns all that went to the trash."""
        if resource.kind is Kind.SPACE:
            message = "A space cannot be moved to the trash."
            raise Refused(message, "TrashingSpaceNotSupported", resourceRid=resource.rid)
        if resource.trashed:
            return []
        rows = self.catalog.rows(
            f"{WITH_DESCENDANTS} UPDATE resources SET trashed = iif(rid = ?1, ?3, ?4) WHERE rid IN tree RETURNING *",
            resource.rid,
            Trashed.NOT_TRASHED,
            Trashed.DIRECTLY_TRASHED,
            Trashed.ANCESTOR_TRASHED,
        )
        return [self._from_row(row) for row in rows]

    def restore(self, resource: Resource) -> None:
        """Brings a resource back from the trash, and all that went there with it."""
        if not resource.trashed:
            return
        with self.catalog.atomic():
            if self.get(resource.parent).trashed:
                message = f"The folder of {resource.name} is in the trash too. Restore that first."
                raise Refused(message, "ResourceNotDirectlyTrashed", resourceRid=resource.rid)
            if self.find(resource.path):
                about = {"parentFolderRid": resource.parent, "displayName": resource.display_name}
                raise Conflict(f"Something else is now at {resource.path}.", "ResourceNameAlreadyExists", **about)
            restore = f"{WITH_DESCENDANTS} UPDATE resources SET trashed = 0 WHERE rid IN tree"
            self.catalog.execute(restore, resource.rid, Trashed.ANCESTOR_TRASHED)
