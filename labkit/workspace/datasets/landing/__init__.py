"""Reading a file as people save it. Whatever could be read in two ways is refused, with the option that settles it."""

import gzip
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import polars as pl

from labkit.errors import Refused
from labkit.workspace.datasets.landing import records, sources
from labkit.workspace.datasets.landing.columns import typed
from labkit.workspace.datasets.landing.notation import Destination, Landed
from labkit.workspace.datasets.landing.options import Options
from labkit.workspace.datasets.landing.totals import refuse_sums

MAX_BYTES = 1_000_000_000
READERS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], sources.delimited),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], sources.workbook),
    **dict.fromkeys([".jsonl", ".ndjson"], records.json_lines),
    ".json": records.json_array,
    ".parquet": sources.parquet,
}

LAYOUT = {"header", "columns", "footer"}
NO_USE_FOR = {
    sources.delimited: {"sheet"},
    sources.workbook: {"encoding", "separator", "pad"},
    **{reader: {"sheet", "separator", "pad", *LAYOUT} for reader in (records.json_lines, records.json_array)},
    sources.parquet: {"sheet", "encoding", "separator", "pad", "nulls", *LAYOUT},
}


class NotLanded(Refused):
    def __init__(self, file: Path, problem: str) -> None:
        super().__init__(f"{file.name} was not landed. {problem}")
        self.problem = problem


def unpacked_name(file: str | PurePath) -> PurePath:
    """The file's name, less any `.gz`."""
    file = PurePath(file)
    return PurePath(file.stem if file.suffix.lower() == ".gz" else file.name)


def read_table(path: Path, options: Mapping[str, Any], destination: Destination) -> Landed:
    """Types a file's rows so that they can join the destination, or raises NotLanded. `Options` lists the options."""
    settings = Options.parse(options)
    path = path.expanduser()
    suffix = unpacked_name(path).suffix
    try:
        if not path.is_file():
            raise Refused(f"There is no such file in {path.resolve().parent}.")
        if (reader := READERS.get(suffix.lower())) is None:
            raise Refused(f"Its name must end in one of {', '.join(READERS)}, and then .gz if it is packed with gzip.")
        if idle := [name for name in options if name in NO_USE_FOR[reader] and options[name] is not None]:
            raise Refused(f"{idle[0]}= does nothing for a {suffix} file. Leave it out.")
        with _unpacked(path) as source:
            size = source.stat().st_size
            if size == 0:
                raise Refused("It is empty. Export it again.")
            if size > MAX_BYTES:
                raise Refused("It holds over 1 GB. Land it in parts.")
            table = reader(source, settings)
        landed = typed(table, destination, settings)
        if "footer" not in NO_USE_FOR[reader] and settings.footer != 0:
            refuse_sums(landed.rows, table, settings)
        if landed.rows.width == 1 or table.is_typed or not all(column.has_nulls() for column in landed.rows):
            return landed
        # A row of nothing but dashes is an empty row.
        return replace(landed, rows=landed.rows.filter(pl.any_horizontal(pl.all().is_not_null())))
    except UnicodeError:
        problem = (
            f"It is not {settings.encoding} text. Say how it was saved: Excel on Windows writes "
            'encoding="cp1252" for CSV in Western Europe and the Americas, and encoding="utf-16" for Unicode Text.'
        )
    except OSError as error:
        problem = f"{error.strerror or error}. If another program has it open, close it there."
    except Refused as refusal:
        problem = str(refusal)
    raise NotLanded(path, problem)


@contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    """The file, or an unpacked copy of a .gz. Unpacking stops just past the limit, however much more it holds."""
    if path.suffix.lower() != ".gz":
        yield path
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        copy = Path(folder, "unpacked")
        try:
            with gzip.open(path) as packed, copy.open("wb") as file:
                while file.tell() <= MAX_BYTES and (chunk := packed.read(1 << 20)):
                    file.write(chunk)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise Refused("It is not a gzip file, or was cut short. Get it again.") from None
        yield copy
