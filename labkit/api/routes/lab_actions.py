"""What Foundry's API does not show of actions: their rules and criteria, who applied them, and a run's live status."""

from dataclasses import asdict

from labkit.api.routing import Call, Json, Routes, present

routes = Routes("/api/lab")


@routes("GET", "/actionTypes/{name}")
def get_action_type(call: Call, name: str) -> Json:
    return asdict(call.workspace.ontology.action_type(name))


@routes("GET", "/actionTypes/{name}/applied")
def list_applied(call: Call, name: str) -> Json:
    ontology = call.workspace.ontology

    def show(rid: str) -> Json:
        applied = ontology.log.get(rid)
        edits = [
            {"kind": edit.kind, "objectType": edit.object_type, "primaryKey": edit.key, "properties": edit.properties}
            for edit in applied.edits
        ]
        return present(
            rid=rid,
            user=applied.user,
            time=applied.time,
            parameters=applied.parameters,
            runRid=applied.run_rid,
            edits=edits,
        )

    return call.page(ontology.log.rids(ontology.action_type(name).rid), show, 100)


@routes("GET", "/runLinks/{rid}")
def get_run_link(call: Call, rid: str) -> Json:
    link = call.workspace.ontology.run_link(rid)
    return present(
        status=link.status,
        reason=link.reason,
        errorName=link.run.error_name,
        scheduleRid=link.run.schedule,
        parameters=link.run.parameters,
        setup=link.run.setup,
        buildRid=link.run.build,
    )
