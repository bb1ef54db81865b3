"""Unit 5: reading run histories, and what schedules do when things overlap, pause or change hands."""

from labkit.course.unit import Step, Unit
from labkit.supply_chain import feeds as feeds
from labkit.supply_chain.unit05_schedules import checks, drills, world

UNIT = Unit(
    number=5,
    title="Operate schedules",
    summary="Read a week of runs, write a compound trigger, and keep schedules going through pauses and departures.",
    minutes=55,
    version=1,
    handout=world.handout,
    prepare=world.prepare,
    starts=world.WEEK_STARTS,
    steps=(
        Step(
            "5.1",
            "Read a week of runs",
            4,
            checks.findings_are_right,
            hints=(
                "Two of the findings follow from `run.result` alone. The third hides among the runs that Succeeded.",
                "Only a run that Succeeded has a `run.build`. `ws.builds.get(run.build).status` says how that ended.",
                'Test for "Ignored", then "Failed", then a build whose status is "FAILED". Otherwise return `None`.',
            ),
        ),
        Step(
            "5.2",
            "Fire at just the right moments",
            4,
            checks.fires_on_time,
            hints=(
                "Make `weekday_morning` for the time and `new_rows` for either feed. Then join them, and add the map.",
                'The time is `cron("30 6 * * 1-5", "Europe/Amsterdam")`: the zone takes care of the clock change.',
                'The whole is `(weekday_morning & new_rows) | updated("ref/supplier_map")`.',
            ),
            drill=drills.play_mornings,
        ),
        Step(
            "5.3",
            "Lose nothing during a long run",
            3,
            checks.follows_the_backbone,
            hints=(
                "Which dataset does the forecast read? It can do nothing useful until that one has changed.",
                "A trigger during a run is kept, so one `updated(...)` is the whole answer.",
            ),
            drill=drills.play_overlap,
        ),
        Step(
            "5.4",
            "Resume and catch up",
            3,
            checks.caught_up,
            hints=(
                "It takes two calls: one for the arrivals to come, and one for those that it missed.",
                "`resume()` only starts it listening again. `run()` builds whatever is stale now.",
            ),
        ),
        Step(
            "5.5",
            "Outlive the owner",
            3,
            checks.outlives_its_editor,
            hints=(
                "A dataset's project is the folder under `/Lab`. Look at every dataset in the schedule's `builds()`.",
                "It builds in two projects. Name both in `edit(projects=[...])`, and change nothing else.",
            ),
            drill=drills.play_departure,
        ),
        Step(
            "5.6",
            "Find schedules among dozens",
            3,
            checks.searches_are_right,
            hints=(
                "Set the browser's controls for one question, then copy its Query box. Set Last editor to any first.",
                "Each clause of a question is one filter, and what comes first is the `sort`.",
                'The second is `ws.find_schedules(editor="planner", paused=False, sort="last_run").query`.',
            ),
        ),
    ),
)
