import polars as pl
import pytest

from labkit import Workspace
from labkit.errors import Refused


@pytest.mark.parametrize("type", ["SNAPSHOT", "APPEND", "UPDATE"])
def test_a_second_file_at_one_path_is_refused_and_the_first_is_kept(tmp_path, type):
    file = tmp_path / "day.csv"
    file.write_text("n\n2\n", encoding="utf-8")
    with Workspace(tmp_path / "workspace") as ws:
        with ws.transaction("d", type) as tx:
            tx.write("day.parquet", pl.DataFrame({"n": [1]}))
            for second in (
                lambda: tx.write("day.parquet", pl.DataFrame({"n": [2]})),
                lambda: tx.write("day.parquet", b"n"),
                lambda: tx.land(file),
                lambda: tx.land(file, "day.parquet"),
            ):
                with pytest.raises(Refused, match=r"already has day\.parquet"):
                    second()
        assert ws.read("d")["n"].to_list() == [1]
