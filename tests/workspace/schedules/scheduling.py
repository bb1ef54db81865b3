"""A small pipeline to schedule."""

from datetime import UTC, datetime, timedelta

import polars as pl

from labkit.transforms import Input, Output, transform_polars

MIDNIGHT = datetime(2027, 5, 3, tzinfo=UTC)


def land(workspace, dataset="feed", value=1):
    workspace.write(dataset, pl.DataFrame({"value": [value]}), "APPEND")


def publish_copy(workspace, output, source, minutes=1):
    """Its job fails while the newest value is negative."""

    @transform_polars(Output(output), rows=Input(source))
    def copy_rows(rows):
        if rows["value"][-1] < 0:
            raise ValueError("a negative value")
        return rows

    workspace.publish(copy_rows, takes=timedelta(minutes=minutes))


def until(workspace, time, day=0):
    hours, minutes = map(int, time.split(":"))
    workspace.clock.advance_to(MIDNIGHT + timedelta(days=day, hours=hours, minutes=minutes))


def history(schedule):
    return [f"{run.time:%H:%M} {run.result}" for run in reversed(schedule.runs())]
