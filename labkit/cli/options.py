"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Grades = Annotated[Path, typer.Argument(metavar="DIR", help="The folder that `labkit grade --out` wrote.")]
Timeout = Annotated[int, typer.Option(min=1, metavar="SECONDS", help="How long one cell may run.")]
CELL_SECONDS = 30
