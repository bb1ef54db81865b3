"""Holding the names of a build's parameters against those that its transforms declare."""

from collections.abc import Iterable

from labkit.errors import Refused
from labkit.workspace.builds.specs import Spec


def require_known(names: Iterable[str], specs: Iterable[Spec]) -> None:
    """Refuses a name that none of the transforms declares, since its value would be ignored."""
    declared = dict.fromkeys(name for spec in specs for name in spec.parameters)
    if unknown := [name for name in names if name not in declared]:
        raise Refused(
            f"No transform of this build has a parameter {unknown[0]!r}. They have: {', '.join(declared) or 'none'}."
        )
