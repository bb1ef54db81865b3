"""The units. Each is a module or package `unitNN_<topic>` here that defines `UNIT`, and a solution notebook."""

from importlib import import_module
from pathlib import Path

from labkit.course.unit import Unit
from labkit.errors import LabkitError


def _modules() -> dict[int, str]:
    return {
        int(path.stem[4:6]): path.stem
        for path in sorted((Path(__file__).parents[1] / "supply_chain").glob("unit[0-9][0-9]_*"))
    }


def find_unit(number: int) -> Unit:
    if not isinstance(number, int) or number not in (modules := _modules()):
        raise LabkitError(f"There is no unit {number!r}. The units are: {', '.join(map(str, _modules()))}.")
    unit: Unit = import_module(f"labkit.supply_chain.{modules[number]}").UNIT
    return unit


def units() -> dict[int, Unit]:
    return {number: find_unit(number) for number in _modules()}
