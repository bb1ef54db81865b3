"""Folders, paths, the trash, and who the caller is."""

from dataclasses import dataclass

from labkit.api.routing import Body, Call, Json, Routes, present
from labkit.errors import NotFound, Refused
from labkit.workspace.builds.trash import trash
from labkit.workspace.core.resources import ROOT_RID, Kind, Resource

routes = Routes("/api/v2")


@dataclass
class NewFolder(Body):
    parent_folder_rid: str
    display_name: str


def _ancestor(call: Call, resource: Resource, depth: int) -> str | None:
    """The RID of its space at depth 1, and of its project at depth 2."""
    parts = resource.path.split("/")[: depth + 1]
    found = call.workspace.resources.last_known("/".join(parts)) if len(parts) > depth else None
    return found.rid if found else None


def resource_json(call: Call, resource: Resource) -> Json:
    creator = call.workspace.users.get(resource.creator).uuid
    return present(
        rid=resource.rid,
        displayName=resource.display_name,
        path=resource.path,
        type="FOUNDRY_DATASET" if resource.kind is Kind.DATASET else "COMPASS_FOLDER",
        createdBy=creator,
        updatedBy=creator,
        createdTime=resource.created,
        updatedTime=resource.created,
        trashStatus=resource.trashed.name,
        parentFolderRid=resource.parent,
        projectRid=_ancestor(call, resource, 2),
        spaceRid=_ancestor(call, resource, 1),
    )


def _refuse_root(name: str) -> None:
    if name in (ROOT_RID, "/"):
        raise Refused("The root is not a folder that can be read. Start at a project.", "GetRootFolderNotSupported")


@routes("GET", "/filesystem/resources/getByPath")
def get_by_path(call: Call) -> Json:
    path = call.request.get_param("path", required=True)
    absolute = "/" + path.strip("/")
    _refuse_root(absolute)
    if resource := call.workspace.resources.find(absolute):
        return get_resource(call, resource.rid)
    raise NotFound(f"There is nothing at {path}.", "PathNotFound", path=path)


@routes("GET", "/filesystem/resources/{rid}")
def get_resource(call: Call, rid: str) -> Json:
    _refuse_root(rid)
    resource = call.workspace.resources.get(rid)
    if resource.kind is Kind.SPACE:
        raise Refused("A space is not a resource. Start at a project.", "GetSpaceResourceNotSupported", spaceRid=rid)
    return resource_json(call, resource)


@routes("DELETE", "/filesystem/resources/{rid}")
def trash_resource(call: Call, rid: str) -> None:
    trash(call.workspace.builds, call.workspace.resources.get(rid))


@routes("POST", "/filesystem/resources/{rid}/restore")
def restore_resource(call: Call, rid: str) -> None:
    call.workspace.resources.restore(call.workspace.resources.get(rid))


@routes("POST", "/filesystem/folders")
def create_folder(call: Call) -> Json:
    workspace = call.workspace
    body = call.body(NewFolder)
    folder = workspace.resources.create(body.parent_folder_rid, body.display_name, Kind.FOLDER, workspace.user)
    return get_folder(call, folder.rid)


@routes("GET", "/filesystem/folders/{rid}")
def get_folder(call: Call, rid: str) -> Json:
    _refuse_root(rid)
    folder = call.workspace.resources.folder(rid)
    return resource_json(call, folder) | {"type": folder.kind}


@routes("GET", "/filesystem/folders/{rid}/children")
def list_children(call: Call, rid: str) -> Json:
    _refuse_root(rid)
    resources = call.workspace.resources
    return call.page(resources.children(resources.folder(rid)), lambda child: resource_json(call, child), 2000)


@routes("GET", "/admin/users/getCurrent")
def get_current_user(call: Call) -> Json:
    user = call.workspace.users.get(call.workspace.user)
    status = "ACTIVE" if user.active else "DELETED"
    return present(id=user.uuid, username=user.name, realm="labkit", status=status, attributes={})
