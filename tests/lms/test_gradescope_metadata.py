import json

import pytest

from labkit.lms import gradescope

DUE = {"due_date": "2027-05-03T23:59:00-07:00"}
EXTENDED = {"assignment": {"due_date": "2027-05-06T00:00:00Z"}}


@pytest.mark.parametrize(
    ("handed_in", "users", "days"),
    [
        ("2027-05-04T06:59:00Z", [{}], 0),
        ("2027-05-04T06:59:01Z", [{}], 1),
        ("2027-05-05T00:00:00Z", [], 1),
        ("2027-05-05T00:00:00Z", [{}, EXTENDED], 0),
        ("2027-05-07T00:00:00Z", [{}, EXTENDED], 1),
    ],
)
def test_work_is_late_only_if_it_is_late_for_all_who_handed_it_in(tmp_path, handed_in, users, days):
    metadata = {"created_at": handed_in, "assignment": DUE, "users": users}
    (tmp_path / gradescope.METADATA).write_text(json.dumps(metadata), encoding="utf-8")
    assert gradescope.read_hand_in(tmp_path).days_late == days


def test_without_metadata_work_is_on_time(tmp_path):
    assert gradescope.read_hand_in(tmp_path) == gradescope.HandIn(days_late=0, names=[])
