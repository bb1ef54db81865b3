"""Playing a unit's story: all of it happens, once, or none of it does."""

from labkit.course.scenario import Scenario
from labkit.course.unit import Unit
from labkit.errors import LabkitError
from labkit.workspace import Workspace


def play(unit: Unit, story: str, workspace: Workspace, scenario: Scenario) -> bool:
    """Returns False if the story has already happened. One that fails or is interrupted can be played again."""
    if story not in unit.stories:
        raise LabkitError(f"This unit has no story {story!r}. It has: {', '.join(unit.stories) or 'none'}.")
    return workspace.once(story, lambda: unit.stories[story](workspace, scenario))
