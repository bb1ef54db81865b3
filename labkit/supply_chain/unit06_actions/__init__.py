"""Unit 6: objects, and an action that lets a buyer start a build."""

from labkit.course.unit import Step, Unit
from labkit.supply_chain import feeds as feeds
from labkit.supply_chain.backbone import rows_from_elsewhere
from labkit.supply_chain.unit06_actions import checks, drills, world

UNIT = Unit(
    number=6,
    title="Trigger a build from an action",
    summary="Give buyers one button that escalates an order and rebuilds its region's watchlist.",
    minutes=55,
    version=1,
    handout=world.handout,
    prepare=world.prepare,
    guard=rows_from_elsewhere,
    steps=(
        Step(
            "6.1",
            "Orders are objects",
            4,
            checks.orders_are_objects,
            hints=(
                "The backbone has a row for each shipment line, and an object is an order. What changes the grain?",
                "Group by `po_id`. Each of the other three columns then needs a rule: first, sum or max. One is "
                '`pl.col("risk_score").max()`, or in pandas `risk_score=("risk_score", "max")`.',
                "The object type is "
                '`ontology.create_object_type("Order", backed_by="order_risk", primary_key="po_id", edit_only=notes)`.',
            ),
        ),
        Step(
            "6.2",
            "The action runs a schedule",
            5,
            checks.action_runs_the_schedule,
            hints=(
                "Follow one value all the way: the form, the rule, the schedule, the transform. It keeps its name.",
                "The schedule needs `projects` and `parameters`. In the transform, read `region.value`.",
                'The rule gives `region=param("order", "region")` and `min_score=param("min_score")`.',
            ),
        ),
        Step(
            "6.3",
            "The order links to its run",
            4,
            checks.edits_do_not_wait,
            drill=drills.three_escalations,
            hints=(
                "`modify` takes the name of the object parameter, then one keyword for each property that it sets.",
                "Only the status is fixed text. `current_user` and `run_rid` are filled in later, so take no quotes.",
            ),
        ),
        Step(
            "6.4",
            "Criteria decide who may",
            4,
            checks.criteria_decide,
            drill=drills.five_applicants,
            hints=(
                "Write two criteria, so that each has its own message. An action needs all of them to hold.",
                "Name the group that may, not a user, and not the groups that may not. New people join all the time.",
                'Use `user_groups.includes("buyers")` and `param("order", "exposure_usd").at_least(10_000)`.',
            ),
        ),
        Step(
            "6.5",
            "Each region builds on its own",
            3,
            checks.regions_build_apart,
            drill=drills.every_region_at_once,
            hints=(
                "Which parameter tells one watchlist from another? The other only changes what is on the list.",
                'Create the schedule as in step 6.2, under the same name, and add `parallel_by="region"`.',
            ),
        ),
    ),
)
