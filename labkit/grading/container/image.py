"""The image: this very labkit and its libraries, for the grader and for learners alike."""

import hashlib
import os
import sys
import tempfile
from pathlib import Path

from labkit.disk import write_atomically, write_files
from labkit.errors import LabkitError
from labkit.grading import wheel
from labkit.grading.container.engines import Engine
from labkit.grading.gradebook import storage

BASE_VARIABLE = "LABKIT_BASE_IMAGE"
DEFAULT_BASE = f"python:{sys.version_info.major}.{sys.version_info.minor}-slim"
REPOSITORY = "localhost/labkit"  # with no host, an engine that lacks the image would fetch a stranger's
DEVCONTAINER = "devcontainer.json"
TEMPLATES = Path(__file__).parent / "templates"


class Image:
    """The files that an image is built from, and a `name` that changes with any of them."""

    def __init__(self) -> None:
        self.base = os.environ.get(BASE_VARIABLE) or DEFAULT_BASE
        wheel_name, content = wheel.build(with_data=True, with_notebooks=True)
        self._files = {
            "Dockerfile": f"FROM {self.base}\n".encode() + _template("Dockerfile"),
            "as-owner": _template("as-owner"),
            "requirements.txt": wheel.requirements().encode(),
            wheel_name: content,
        }
        self.name = f"{REPOSITORY}:{hashlib.sha256(b''.join(self._files.values())).hexdigest()[:12]}"

    def is_built(self, engine: Engine) -> bool:
        return engine.ask("image", "inspect", self.name)[0]

    def build(self, engine: Engine) -> None:
        """Builds it, with the engine's own progress on standard error. Raises `LabkitError` if that fails."""
        with tempfile.TemporaryDirectory(prefix="labkit-") as folder:
            write_files(Path(folder), self._files)
            failed = engine.start("build", "--tag", self.name, folder, stdout=sys.stderr).wait()
        if failed:
            raise LabkitError(
                f"{engine.name} could not build labkit's image, and says why above. It needs the network, to fetch "
                f"{self.base} and labkit's libraries. To start from another image, set {BASE_VARIABLE}."
            )

    def write_devcontainer(self, folder: Path) -> Path:
        """Writes the folder's .devcontainer, from which a learner's own engine builds this image, and returns it."""
        target = folder / ".devcontainer"
        earlier = list(target.glob("labkit-*.whl"))
        if not earlier and any((target / name).exists() for name in (DEVCONTAINER, *self._files)):
            raise LabkitError(f"{target} holds files that labkit did not write. Move them, or give another folder.")
        files = self._files | {".gitattributes": b"* -text\n"}  # or Git on Windows would break the script
        if not (target / DEVCONTAINER).exists():  # the instructor may have added to it
            files[DEVCONTAINER] = _template(DEVCONTAINER)
        with storage.writing(target):
            for name, content in files.items():
                write_atomically(target / name, content)
            for path in earlier:
                if path.name not in files:
                    path.unlink()
        return target


def _template(name: str) -> bytes:
    # Read as text, because a checkout on Windows has line ends that a shell cannot run.
    return (TEMPLATES / name).read_text(encoding="utf-8").encode()
