"""Doing something to a workspace exactly once."""

from collections.abc import Callable

from labkit.workspace.core.catalog import Catalog


def once(catalog: Catalog, name: str, action: Callable[[], object]) -> bool:
    """Calls the action unless one of this name has been done, and returns whether it did."""
    with catalog.atomic():  # the note commits with the action's own writes
        if catalog.row("SELECT 1 FROM done_once WHERE name = ?", name):
            return False
        action()
        catalog.insert("done_once", name=name)
    return True
