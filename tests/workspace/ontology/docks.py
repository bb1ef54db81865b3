"""A small ontology for tests: three docks, and a schedule that lists those of one port."""

import polars as pl

from labkit.actions import Parameter, current_user, modify, param, run_rid, run_schedule
from labkit.transforms import Input, IntegerParam, Output, StringParam, transform

DOCKS = pl.DataFrame({"dock": ["A", "B", "C"], "port": ["Busan", "Busan", "Santos"], "cranes": [4, 1, 3]})
NOTES = {"state": "string", "by": "string", "run": "string"}
FORM = {"dock": Parameter("Dock"), "least": Parameter("integer", at_least=0)}
START = run_schedule("survey", port=param("dock", "port"), least=param("least"))
MARK = modify("dock", state="Surveyed", by=current_user, run=run_rid)


def publish_survey(workspace):
    @transform.using(output=Output("survey"), docks=Input("docks"), port=StringParam("Busan"), least=IntegerParam(0))
    def survey(output, docks, port, least):
        if least.value > 99:
            raise ValueError("no dock is that big")
        output.write_table(docks.polars().filter(pl.col("port") == port.value, pl.col("cranes") >= least.value))

    workspace.write("docks", DOCKS)
    workspace.publish(survey)


def schedule_survey(workspace, **options):
    defaults = {"parameters": {"port": "Busan", "least": 0}, "projects": ["Supply Chain"]}
    return workspace.create_schedule("survey", "survey", **defaults | options)


def furnish(workspace, criteria=()):
    publish_survey(workspace)
    schedule_survey(workspace)
    workspace.users.add("buyer", groups=["buyers", "day shift"])
    workspace.users.add("intern", groups=["interns"])
    workspace.ontology.create_object_type("Dock", "docks", "dock", edit_only=NOTES)
    workspace.ontology.create_action_type("survey", parameters=FORM, rules=[START, MARK], criteria=criteria)
    return workspace
