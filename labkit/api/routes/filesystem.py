"""Folders and paths."""

from labkit.api.routing import Call, Json, Routes, present
from labkit.errors import NotFound
from labkit.workspace.resources import SPACE, Kind, Resource, project_of

routes = Routes("/api/v2/filesystem")


def _rid_of(call: Call, path: str) -> str | None:
    found = call.workspace.resources.find(path)
    return found.rid if found else None


def resource_json(call: Call, resource: Resource) -> Json:
    creator = call.workspace.users.get(resource.creator).uuid
    return present(
        rid=resource.rid,
        displayName=resource.path.rpartition("/")[2],
        path=resource.path,
        type="FOUNDRY_DATASET" if resource.kind is Kind.DATASET else "COMPASS_FOLDER",
        createdBy=creator,
        updatedBy=creator,
        createdTime=resource.created,
        updatedTime=resource.created,
        trashStatus="DIRECTLY_TRASHED" if resource.trashed else "NOT_TRASHED",
        parentFolderRid=resource.parent,
        projectRid=_rid_of(call, f"{SPACE}/{project_of(resource.path)}"),
        spaceRid=_rid_of(call, SPACE),
    )


@routes("GET", "/resources/getByPath")
def get_by_path(call: Call) -> Json:
    path = call.request.get_param("path", required=True)
    if resource := call.workspace.resources.find("/" + path.removeprefix("/")):
        return resource_json(call, resource)
    raise NotFound(f"There is nothing at {path}.", "PathNotFound", path=path)


@routes("GET", "/folders/{rid}/children")
def list_children(call: Call, rid: str) -> Json:
    if (folder := call.workspace.resources.find(rid)) is None:
        raise NotFound(f"There is no folder {rid}.", "FolderNotFound", folderRid=rid)
    return call.page(call.workspace.resources.children(folder), lambda child: resource_json(call, child), 2000)
