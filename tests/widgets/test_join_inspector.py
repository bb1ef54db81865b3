import re

import polars as pl
import pytest

from labkit import LabkitError, widgets
from tests.widgets.clicking import code, control, text

BILLS = pl.DataFrame({"Invoice": ["I-1", "I-2", "I-3"], "Line": [1, 2, 1], "Haulier": ["ab ", "CD", None]})
FIRMS = pl.DataFrame({"name": ["Abel", "Cody", "?"], "line_count": [1, 2, 2], "code": ["AB", "CD", None]})
KINDS = {
    "polars": lambda frame: frame,
    "lazy": pl.DataFrame.lazy,
    "pandas": pl.DataFrame.to_pandas,
    "indexed": lambda frame: frame.to_pandas().set_index(frame.columns[-1]),
    "arrow": pl.DataFrame.to_arrow,
}


def agrees_with_its_code(inspector, names):
    for how in control(inspector, "Type").options:
        for clean in (False, True):
            control(inspector, "Type").value = how
            control(inspector, "Strip and upper-case the keys first").value = clean
            [rows] = re.findall(r"<b>(\d+)</b>result rows", text(inspector))
            assert len(eval(code(inspector), {"pl": pl, **names})) == int(rows), code(inspector)


@pytest.mark.parametrize(
    ("left", "right"), [("pandas", "pandas"), ("indexed", "pandas"), ("polars", "indexed"), ("lazy", "arrow")]
)
def test_the_code_is_for_the_kinds_of_frame_that_it_was_given(left, right):
    names = {"bills": KINDS[left](BILLS), "firms": KINDS[right](FIRMS)}
    agrees_with_its_code(widgets.inspect_join(**names).widget, names)


def test_names_that_no_variable_could_have(ws):
    tables = {"may-bills": BILLS, "class": FIRMS}
    agrees_with_its_code(widgets.inspect_join(**tables).widget, {"tables": tables})
    for name, rows in tables.items():
        ws.write(name, rows)
    agrees_with_its_code(widgets.inspect_join(ws, *tables).widget, {"ws": ws})


def test_it_opens_on_columns_that_share_values_whatever_their_names():
    assert 'left_on="Haulier", right_on="code"' in repr(widgets.inspect_join(bills=BILLS, firms=FIRMS))


def test_frames_need_names():
    with pytest.raises(LabkitError, match="Name at least two frames"):
        widgets.inspect_join(BILLS, FIRMS)
