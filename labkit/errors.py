"""The errors that users meet.

LabkitError           says what went wrong and what to do
    Refused           the platform said no; `name` and `parameters` are Foundry's where it has them
        NotFound
        Conflict
        Denied
    BuildFailed
"""


class LabkitError(Exception):
    """What labkit raises on purpose. The message says what went wrong and what to do."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows these lines instead of a traceback through labkit's own code.
        return [f"labkit: {self}"]


class Refused(LabkitError):
    """The platform said no. `name` and `parameters` are those of the API's error."""

    def __init__(self, message: str, name: str = "Conjure:InvalidArgument", /, **parameters: object) -> None:
        super().__init__(message)
        self.name = name
        self.parameters = parameters


class NotFound(Refused):
    """What was named does not exist."""


class Conflict(Refused):
    """The request clashes with what is there now."""


class Denied(Refused):
    """The user lacks the access that the request needs."""


class BuildFailed(LabkitError):
    """A build failed or was canceled. The message is its error."""
