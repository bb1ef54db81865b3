"""Reading a file as people save it. Whatever could be read in two ways is refused, with the option that settles it."""

from pathlib import Path
from typing import Any

import polars as pl

from labkit.errors import Refused
from labkit.workspace.landing import sources
from labkit.workspace.landing.columns import typed
from labkit.workspace.landing.options import Options

MAX_BYTES = 1_000_000_000
READERS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], sources.delimited),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], sources.workbook),
    **dict.fromkeys([".jsonl", ".ndjson"], sources.json_lines),
    ".parquet": sources.parquet,
}

LAYOUT = {"header", "columns", "footer"}
NO_USE_FOR = {
    sources.delimited: {"sheet"},
    sources.workbook: {"encoding", "separator", "pad"},
    sources.json_lines: {"sheet", "separator", "pad", *LAYOUT},
    sources.parquet: {"sheet", "encoding", "separator", "pad", "nulls", *LAYOUT},
}


def read_table(path: Path, *, like: pl.Schema | None = None, **options: Any) -> pl.DataFrame:
    """`like` is the schema of the view that the file joins. `Options` lists the options."""
    settings, path = Options.parse(options), path.expanduser()
    try:
        if not path.is_file():
            raise Refused(f"There is no such file in {path.resolve().parent}.")
        if (reader := READERS.get(path.suffix.lower())) is None:
            raise Refused(f"Its name must end in one of {', '.join(READERS)}. Save it as one of those.")
        if idle := [name for name in options if name in NO_USE_FOR[reader] and options[name] is not None]:
            raise Refused(f"{idle[0]}= does nothing for a {path.suffix} file. Leave it out.")
        if not 0 < (size := path.stat().st_size) <= MAX_BYTES:
            raise Refused("It is over 1 GB. Land it in parts." if size else "It is empty. Export it again.")
        return typed(reader(path, settings), like or pl.Schema(), settings)
    except UnicodeError:
        problem = (
            f"It is not {settings.encoding} text. Say how it was saved: Excel on Windows writes "
            'encoding="cp1252" for CSV in Western Europe and the Americas, and encoding="utf-16" for Unicode Text.'
        )
    except OSError as error:
        problem = f"{error.strerror or error}. If another program has it open, close it there."
    except Refused as refusal:
        problem = str(refusal)
    raise Refused(f"{path.name} was not landed. {problem}")
