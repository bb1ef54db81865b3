"""Moving folders and datasets to the trash, and back. Their files and history are kept."""

from labkit.errors import Conflict, Refused
from labkit.workspace.builds.records import Builds
from labkit.workspace.core.resources import Kind, Resource, Resources, Trashed

WITH_DESCENDANTS = (
    "WITH RECURSIVE tree(rid) AS (SELECT ?1 UNION SELECT child.rid FROM resources AS child, tree"
    " WHERE child.parent = tree.rid AND child.trashed = ?2)"
)


def trash(builds: Builds, resource: Resource) -> None:
    """Frees the paths. Whatever built the datasets is unpublished, or its next job would make them again."""
    if resource.kind is Kind.SPACE:
        raise Refused("A space cannot be moved to the trash.", "TrashingSpaceNotSupported", resourceRid=resource.rid)
    if resource.trashed:
        return
    catalog = builds.catalog
    with catalog.atomic():
        rows = catalog.rows(
            f"{WITH_DESCENDANTS} UPDATE resources SET trashed = iif(rid = ?1, ?3, ?4) WHERE rid IN tree RETURNING *",
            *(resource.rid, Trashed.NOT_TRASHED, Trashed.DIRECTLY_TRASHED, Trashed.ANCESTOR_TRASHED),
        )
        names = {Resource.from_row(row).name for row in rows}
        for spec in filter(None, map(builds.specs.producer, names)):
            catalog.execute("DELETE FROM producers WHERE spec = ?", spec.rid)
        for job in builds.unfinished_jobs():
            if names & set(job.outputs):
                builds.cancel(job.build)


def restore(resources: Resources, resource: Resource) -> None:
    """Brings back all that went to the trash with it."""
    if not resource.trashed:
        return
    with resources.catalog.atomic():
        if resources.get(resource.parent).trashed:
            message = f"The folder of {resource.name} is in the trash too. Restore that first."
            raise Refused(message, "ResourceNotDirectlyTrashed", resourceRid=resource.rid)
        if resources.find(resource.path):
            about = {"parentFolderRid": resource.parent, "displayName": resource.display_name}
            raise Conflict(f"Something else is now at {resource.path}.", "ResourceNameAlreadyExists", **about)
        resources.catalog.execute(
            f"{WITH_DESCENDANTS} UPDATE resources SET trashed = 0 WHERE rid IN tree",
            *(resource.rid, Trashed.ANCESTOR_TRASHED),
        )
