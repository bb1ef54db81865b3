"""Cron expressions, and triggers as words and as code. tests/workspace/test_schedules.py has them firing."""

import calendar
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labkit.errors import Refused
from labkit.triggers import (
    cron,
    from_code,
    from_json,
    job_succeeded,
    manual,
    new_logic,
    schedule_failed,
    schedule_succeeded,
    updated,
)

FRIDAY = datetime(2027, 1, 1, tzinfo=UTC)


def times(trigger, count, after=FRIDAY, shown="%m-%d %H:%M"):
    return [time.strftime(shown) for time in trigger.next_times(after, count)]


@pytest.mark.parametrize(
    ("expression", "shown", "expected"),
    [
        ("0,59 0,23 * * *", "%H:%M", "00:59 23:00 23:59 00:00"),
        ("0 9 1,31 1,12 *", "%m-%d", "01-01 01-31 12-01 12-31"),
        ("0 9 1 JAN,mar-Apr,DEC *", "%b", "Jan Mar Apr Dec"),
        ("0 9 * * 0", "%a", "Sun Sun"),
        ("0 9 * * 7", "%a", "Sun Sun"),
        ("0 9 * * SUN,tue-Wed,SAT", "%a", "Sat Sun Tue Wed Sat"),
        ("25/10 * * * *", "%M", "25 35 45 55 25"),
        ("25-45/10 * * * *", "%M", "25 35 45 25"),
        ("1,10-12,30-50/20 * * * *", "%M", "01 10 11 12 30 50 01"),
        ("0 9 1 */5 *", "%b", "Jan Jun Nov Jan"),
        ("0 9 * * */3", "%a", "Sat Sun Wed Sat"),
        ("0 9 L * *", "%m-%d", "01-31 02-28 03-31 04-30"),
        ("0 9 * * L", "%a%d", "Sat02 Sat09"),
        ("0 9 * * 2L", "%a%d", "Tue26 Tue23 Tue30"),
        ("0 9 * * 2#4", "%a%d", "Tue26 Tue23 Tue23"),
        ("0 9 20 * 4", "%a%d", "Thu07 Thu14 Wed20 Thu21"),
        ("0 9 */10 * 1", "%a%d", "Fri01 Mon04 Mon11 Mon18 Thu21"),
        ("0 9 20 * */6", "%a%d", "Sat02 Sun03 Sat09 Sun10 Sat16 Sun17 Wed20"),
        ("30 17 * 2 1", "%m-%d@%H:%M", "02-01@17:30 02-08@17:30 02-15@17:30 02-22@17:30 02-07@17:30"),
        ("0 9-17/2 10 * *", "%m-%d@%H", "01-10@09 01-10@11 01-10@13 01-10@15 01-10@17 02-10@09"),
        ("0 9 L 2 *", "%Y-%m-%d", "2027-02-28 2028-02-29"),
        ("0 9 * 4 3#1", "%Y-%m-%d", "2027-04-07 2028-04-05"),
    ],
)
def test_a_cron_matches(expression, shown, expected):
    assert times(cron(expression), len(expected.split()), shown=shown) == expected.split()


def test_a_range_of_hours_runs_to_the_end_of_its_last_hour():
    found = times(cron("0/5 9-17 15 3 *"), 109)
    assert (found[0], found[107], found[108]) == ("03-15 09:00", "03-15 17:55", "03-15 09:00")


@pytest.mark.parametrize(
    "expression",
    [
        *("60 * * * *", "* 24 * * *", "* * 0 * *", "* * 32 * *", "* * * 0 *", "* * * 13 *", "* * * * 8"),
        *("0 9 ? * 1", "0 9 15W * *", "0 9 LW * *", "@daily", "0 9 2#4 * *", "L 9 * * *", "0 9 * * 2#6"),
        *("0 0 9 * * *", "0 9 * *", "", "*/0 * * * *", "9-1 * * * *", "0 9 30 2 *", None),
        pytest.param("9" * 5000 + " * * * *", id="a huge number"),
    ],
)
def test_what_is_no_cron_is_refused_with_the_shape_of_one(expression):
    with pytest.raises(Refused, match="minute hour day month weekday"):
        cron(expression)


@pytest.mark.parametrize("zone", ["Rotterdam", "Europe", "", "+01:00", None])
def test_what_is_no_zone_is_refused(zone):
    with pytest.raises(Refused, match="not a time zone"):
        cron("0 9 * * *", zone)


@pytest.mark.parametrize(
    ("expression", "after", "in_utc"),
    [
        pytest.param("0 9 * * *", "2027-03-27", ["03-27 08:00", "03-28 07:00"], id="follows the wall clock"),
        pytest.param("30 2 * * *", "2027-03-27", ["03-27 01:30", "03-29 00:30"], id="a skipped time never"),
        pytest.param("30 2 * * *", "2027-10-31", ["10-31 00:30", "10-31 01:30", "11-01 01:30"], id="a repeat twice"),
    ],
)
def test_a_clock_change(expression, after, in_utc):
    assert times(cron(expression, "Europe/Amsterdam"), len(in_utc), datetime.fromisoformat(after)) == in_utc


CHANGES = [
    ("Europe/Amsterdam", "2027-03-27"),
    ("Europe/Amsterdam", "2027-10-30"),
    ("America/New_York", "2027-11-06"),
    ("America/Havana", "2027-11-06"),  # at midnight
    ("Australia/Lord_Howe", "2027-04-02"),  # by half an hour
    ("Europe/Dublin", "2027-10-30"),  # whose winter is the exception
]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from(CHANGES),
    st.sets(st.sampled_from([0, 15, 30, 45]), min_size=1),
    st.sets(st.sampled_from([0, 1, 2, 3, 23]), min_size=1),
    st.none() | st.integers(0, 6),
    st.booleans(),
)
def test_a_cron_agrees_with_reading_the_wall_clock(change, minutes, hours, weekday, last_day):
    zone, start = change[0], datetime.fromisoformat(change[1]).replace(tzinfo=UTC)

    def matches(wall):
        days = [wall.isoweekday() % 7 == weekday] * (weekday is not None)
        days += [wall.day == calendar.monthrange(wall.year, wall.month)[1]] * last_day
        return wall.minute in minutes and wall.hour in hours and any(days or [True])

    instants = [start + timedelta(minutes=15 * number) for number in range(1, 4 * 72)]
    expected = [instant for instant in instants if matches(instant.astimezone(ZoneInfo(zone)))]
    listed = (",".join(map(str, values)) for values in (minutes, hours))
    expression = f"{' '.join(listed)} {'L' if last_day else '*'} * {'*' if weekday is None else weekday}"
    *found, later = cron(expression, zone).next_times(start, len(expected) + 1)
    assert found == expected
    assert later > instants[-1]


NESTED = (cron("30 6 * * 1-5", "Asia/Tokyo") & (updated('a "b"') | job_succeeded("é"))) | new_logic("c")


def test_a_trigger_says_itself_in_words():
    assert str(NESTED) == (
        '(at 06:30 on Monday through Friday (Asia/Tokyo) AND (a "b" is updated OR a job on é succeeds))'
        " OR c gets new logic"
    )


@pytest.mark.parametrize("trigger", [NESTED, manual(), schedule_failed("a") & schedule_succeeded("b")], ids=repr)
def test_a_trigger_survives_as_code_and_as_json(trigger):
    assert from_code(repr(trigger)) == trigger
    assert from_json(trigger.to_json()) == trigger


def test_code_may_span_lines_and_name_its_arguments():
    assert from_code('cron("0 9 * * *", zone="UTC")\n  & updated("a")') == cron("0 9 * * *") & updated("a")


@pytest.mark.parametrize(
    "code", ["", "0 9 * * *", 'print("hi")', "updated(name)", "updated()", "manual() and manual()"]
)
def test_other_code_is_refused_and_not_run(code, capsys):
    with pytest.raises(Refused, match="not a trigger"):
        from_code(code)
    assert capsys.readouterr().out == ""


def test_pythons_own_and_is_refused():
    with pytest.raises(Refused, match="with & and"):
        _ = updated("a") and updated("b")


def test_text_cannot_be_joined_to_a_trigger():
    with pytest.raises(Refused, match="is not a trigger"):
        _ = updated("a") & "0 9 * * *"


def test_nesting_has_a_limit():
    trigger = updated("a")
    with pytest.raises(Refused, match="at most 32 deep"):
        for _ in range(1000):
            trigger = (trigger & manual()) | manual()
