"""The errors that users meet.

LabkitError           says what went wrong and what to do
    Refused           the platform said no; `name` and `parameters` are Foundry's where it has them
        NotFound
        Conflict
        Denied
    BuildFailed
"""


class LabkitError(Exception):
    def _render_traceback_(self) -> list[str]:
        # IPython shows these lines instead of a traceback through labkit's own code.
        return [f"labkit: {self}"]


class Refused(LabkitError):
    def __init__(self, message: str, name: str = "Conjure:InvalidArgument", /, **parameters: object) -> None:
        super().__init__(message)
        self.name = name
        self.parameters = parameters


class NotFound(Refused):
    pass


class Conflict(Refused):
    pass


class Denied(Refused):
    pass


class BuildFailed(LabkitError):
    pass
