"""A seed stands for its data: attempts that the released labkit stored are judged against these same rows."""

import hashlib

from labkit.course.scenario import Scenario
from labkit.supply_chain import feeds
from tests import released

RELEASED_DIGESTS = """
import hashlib
from labkit.course.scenario import Scenario
one = Scenario(seed=77, scale=2)
batch = one.batch(3, generation=1)
tables = [*one.feeds().values(), *one.feeds_with_old_ids().values()]
tables += [batch.orders, batch.shipments, one.stragglers(2), one.supplier_map(1)]
print(*(hashlib.sha256(rows.write_csv().encode()).hexdigest() for rows in tables))
"""


def test_a_seed_gives_the_rows_that_it_gave_in_the_released_course(tmp_path):
    scenario = Scenario(seed=77, scale=2)
    batch = feeds.batch(scenario, 3, generation=1)
    tables = [*feeds.initial(scenario).values(), *feeds.with_old_ids(scenario).values()]
    tables += [batch.orders, batch.shipments, feeds.stragglers(scenario, 2), feeds.supplier_map(scenario, 1)]
    digests = [hashlib.sha256(rows.write_csv().encode()).hexdigest() for rows in tables]
    assert digests == released.python("-c", RELEASED_DIGESTS, cwd=tmp_path).split()


def test_the_default_seed_gives_the_released_data_folder():
    shipped = {path.name: path.read_bytes() for path in (released.checkout() / "data").iterdir()}
    assert feeds.data_files(Scenario()) == shipped
