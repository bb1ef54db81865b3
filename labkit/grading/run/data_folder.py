"""The workbook's data/ folder as a notebook finds it under the grader: with the feeds of the grader's seed."""

from contextlib import suppress
from pathlib import Path

from labkit.course.scenario import DEFAULT_SEED, SUPPLIER_MAP, Scenario, file_name
from labkit.course.unit import Unit


def offer(work: Path, unit: Unit, seed: int) -> None:
    """Puts the feeds in data/ and ../data/, and in place of every copy of one that came with the notebook."""
    feeds = _files(seed)
    handed_in = [path for path in work.parent.rglob("*.csv") if path.name in feeds and path.is_file()]
    # Where a unit starts from files, a learner's own orders.csv is their work.
    if handed_in and not unit.handout(Scenario(seed)) and not _are_the_workbooks(handed_in):
        return
    for path in {*handed_in, *(folder / "data" / name for folder in (work, work.parent) for name in feeds)}:
        with suppress(FileExistsError, IsADirectoryError):  # the learner has something else of that name
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(feeds[path.name])


def _are_the_workbooks(paths: list[Path]) -> bool:
    shipped = _files(DEFAULT_SEED)
    return all(path.read_bytes().splitlines() == shipped[path.name].splitlines() for path in paths)


def _files(seed: int) -> dict[str, bytes]:
    scenario = Scenario(seed)
    feeds = scenario.feeds() | {SUPPLIER_MAP: scenario.supplier_map()}
    return {file_name(name): rows.write_csv().encode() for name, rows in feeds.items()}
