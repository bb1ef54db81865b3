"""Where an author's mistake is, as a file and a line."""

import re
import traceback
from pathlib import Path

HEADER = re.compile(r"\s*\[+\s*([\w-]+)\s*\]")


def in_toml(path: Path, *setting: str | int) -> str:
    """The file and the line of a setting, such as ("step", 0, "points"). A missing one has its table's line."""
    number = 0
    table: tuple[str | int, ...] = ()
    counts: dict[str, int] = {}
    for index, line in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):
        if header := HEADER.match(line):
            name = header[1]
            counts[name] = counts.get(name, -1) + 1
            table = (name, counts[name]) if "[[" in header[0] else (name,)
            if setting[: len(table)] == table or setting == (name,):
                number = number or index
        elif setting[: len(table)] == table and len(setting) > len(table):
            name = re.escape(str(setting[len(table)]))
            if re.match(rf"""\s*["']?{name}["']?\s*=""", line):
                return f"{path}, line {index}"
    return f"{path}, line {number or 1}"


def in_module(error: BaseException, folder: Path) -> str:
    """An error in one of a folder's modules, with the name of that file and the line."""
    frames = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno))
    own = [f"{Path(name).name}, line {line}: " for name, line in frames if Path(name).parent == folder]
    return f"{''.join(own[-1:])}{described(error)}"


def described(error: BaseException) -> str:
    """An error's type and the first paragraph of its message."""
    message = str(error).strip().partition("\n\n")[0]
    return f"{type(error).__name__}: {message[:600]}"
