"""One reader for each format."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, groupby
from pathlib import Path
from statistics import mode
from typing import NamedTuple, TextIO

import polars as pl

from labkit.errors import Refused
from labkit.workspace.datasets.landing.grid import Grid
from labkit.workspace.datasets.landing.layout import HEAD, MAX_COLUMNS, Table, lay_out
from labkit.workspace.datasets.landing.options import Options

SEPARATORS = ",;\t|"
BETWEEN_CELLS = "\uffff"  # a code point that Unicode keeps out of text
BLOCK = 4_000_000  # characters
MAX_UNZIPPED_BYTES = 2_000_000_000
MAX_SHEET_CELLS = 100_000_000


class Dialect(NamedTuple):
    separator: str
    is_spaced: bool  # the header has a space after each separator
    width: int  # how many cells most lines have


def opened(path: Path, options: Options) -> TextIO:
    """The file as text. A byte-order mark overrules `encoding=`. Every kind of line end reads as a newline."""
    with path.open("rb") as file:
        marked = json.detect_encoding(file.read(4))
    return path.open(encoding=options.encoding if marked == "utf-8" else marked)


def delimited(path: Path, options: Options) -> Table:
    with opened(path, options) as file:
        head = file.readlines(1_000_000)[: HEAD + (options.header or 0)]
        if head and "\0" in head[0]:
            raise UnicodeError
        dialect = _dialect(head[max((options.header or 0) - 1, 0) :], options.separator)
        file.seek(0)
        grid = Grid(_blocks(file, dialect))
    has_excels_hint = bool(head and re.fullmatch(r"sep=.\n", head[0]))
    return lay_out(grid.slice(1) if has_excels_hint else grid, options, "line", machine_written={})


def _blocks(file: TextIO, dialect: Dialect) -> Iterator[pl.DataFrame]:
    """The csv module reads whatever polars does not. It tells a short line from empty cells, and knows its number."""
    first = 1
    while block := file.read(BLOCK) + file.readline():
        if (columns := _even_columns(block, dialect)) is not None:
            count = columns.height
            yield _without_blanks(columns.with_row_index("line", first))
        elif not dialect.is_spaced and '"' not in block:  # then a line needs only splitting
            lines = pl.Series("cells", [block.removesuffix("\n")]).str.split("\n").explode()
            count = len(lines)
            yield _split(lines.to_frame().with_row_index("line", first), dialect.separator)
        else:
            count = block.count("\n") + (not block.endswith("\n"))
            # The last row may run on past the block.
            rest = chain(io.StringIO(block), file)
            reader = csv.reader(rest, delimiter=dialect.separator, skipinitialspace=dialect.is_spaced, strict=True)
            starts = []
            rows = []
            try:
                while (done := reader.line_num) < count:
                    starts.append(first + done)
                    rows.append(BETWEEN_CELLS.join(next(reader)))
            except csv.Error as error:
                raise Refused(
                    f"Line {starts[-1]} has a quote that does not close where its value ends, or too long a value "
                    f'({error}). Inside quotes, a quote is written twice: "12"" pipe". Correct it, or pass separator=.'
                ) from None
            count = reader.line_num
            yield _split(pl.DataFrame({"line": starts, "cells": rows}), BETWEEN_CELLS)
        first += count


def _even_columns(block: str, dialect: Dialect) -> pl.DataFrame | None:
    """The block's cells if each line is one row of the usual width, and any quotes are where they belong."""
    separator = dialect.separator
    if dialect.is_spaced or separator not in SEPARATORS or dialect.width > MAX_COLUMNS:
        return None
    ends = rf"\n\x{{{ord(separator):x}}}"
    cell = rf'(("[^"\n]*")+|[^"{ends}]*)'
    if '"' in block and not pl.Series([block]).str.contains(f"^{cell}([{ends}]{cell})*$").item():
        return None
    # polars pads a short line without a word, so each line gets one more cell, which a short line will lack. The
    # header is made up, since polars looks at a text's start for a byte-order mark or compression.
    names = [*map(str, range(dialect.width)), "end"]
    end = f"{separator}x\n".encode()
    lines = [f"{separator.join(names)}\n".encode(), block.encode().replace(b"\n", end)]
    marked = b"".join(lines if block.endswith("\n") else [*lines, end])
    try:
        columns = pl.read_csv(marked, separator=separator, infer_schema=False, empty_string_is_null=False)
    except pl.exceptions.PolarsError:
        return None
    return columns if columns.drop_in_place("end").eq_missing("x").all() else None


def _without_blanks(block: pl.DataFrame) -> pl.DataFrame:
    if (block["0"] >= "!").all() and (block["0"] <= "~").all():  # then no row starts with any kind of space
        return block
    return block.filter(pl.any_horizontal(pl.exclude("line").str.contains(r"\S")))


def _split(rows: pl.DataFrame, separator: str) -> pl.DataFrame:
    """Splits the rows into cells, leaving out those that have nothing in them."""
    filled = rows.filter(pl.col("cells").str.contains(rf"[^\s\x{{{ord(separator):x}}}]"))
    return filled.select("line", pl.col("cells").str.split(separator))


def _dialect(head: list[str], given: str | None) -> Dialect:
    """Its separator is the one that gives the longest run of lines one length."""
    scores = {}
    widths = {}
    text = "".join(head)
    for separator in given or [one for one in SEPARATORS if one in text or one == ","]:
        with suppress(csv.Error):  # reading the whole file says which line is at fault
            split = csv.reader(head, delimiter=separator, skipinitialspace=True)
            widths[separator] = list(map(len, split))
            runs = [len(list(run)) for width, run in groupby(widths[separator]) if width > 1]
            scores[separator] = max(runs, default=0), sum(runs)
    best, *others = sorted(scores, key=scores.__getitem__, reverse=True) or [given or ","]
    if others and scores[others[0]] == scores[best] > (0, 0):
        raise Refused(f"Both {best!r} and {others[0]!r} split its lines evenly. Pass the right one as separator=.")
    most = max((line.count(best) for line in head), default=0)
    header = next((line for line in head if line.count(best) > most / 2), "").rstrip(f"\n{best}")
    is_spaced = 0 < header.count(best) == header.count(f"{best} ")
    return Dialect(best, is_spaced, width=mode(widths.get(best) or [1]) or 1)


def workbook(path: Path, options: Options) -> Table:
    import fastexcel

    try:
        _refuse_vast(path)
        book = fastexcel.read_excel(path.read_bytes())

        def load(name: str, kind: "fastexcel.DType") -> "fastexcel.ExcelSheet":
            return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)

        sheets = {name: load(name, "string") for name in book.sheet_names if options.sheet in (None, name)}
        shown = [name for name, one in sheets.items() if options.sheet or (one.height and one.visible == "visible")]
        names = [name for name in shown if sheets[name].height > 1 and sheets[name].width > 1] or shown
        if len(names) != 1:
            raise Refused(f"Pass sheet= with one of its sheets: {', '.join(map(repr, book.sheet_names))}.")
        cells, errors = sheets[names[0]].to_arrow_with_errors()
        numbers = load(names[0], "float").to_polars()
        truths = load(names[0], "boolean").to_polars()
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        reason = str(error).partition("\n")[0]
        raise Refused(f"It is not a workbook, or is damaged or locked ({reason}). Save it again, or as CSV.") from None
    columns = pl.DataFrame(cells).get_columns()
    machine_written = {}
    for at, text in enumerate(columns):
        # As text, a number is rounded. Text that only looks like a number has no truth value.
        is_fraction = truths[:, at].is_not_null() & (numbers[:, at] % 1 != 0).fill_null(False)
        machine_written[at] = is_fraction.arg_true().cast(pl.Int64) + 1
        text = text.str.strip_prefix("1899-12-31 ")  # a time of day has this date
        columns[at] = numbers[:, at].cast(pl.String).zip_with(is_fraction, text).fill_null("")
    for fault in errors.errors if errors else ():
        row, at = fault.offset_position
        columns[at][row] = "#N/A" if "Error(NA)" in fault.detail else "#ERROR!"
    if not columns:
        raise Refused(f"The sheet {names[0]!r} is empty.")
    joined = pl.DataFrame(columns).select(cells=pl.concat_str(pl.all(), separator=BETWEEN_CELLS))
    grid = Grid([_split(joined.with_row_index("line", 1), BETWEEN_CELLS)])
    return lay_out(grid, options, "row", machine_written)


def _refuse_vast(path: Path) -> None:
    """A sheet is held in memory as a full rectangle, however few of its cells are used."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNZIPPED_BYTES:
            raise Refused("It unpacks to over 2 GB. Save it as CSV.")
        for member in archive.infolist():
            with archive.open(member) as content:
                corner = re.search(r'<dimension ref="\w+:([A-Z]+)(\d+)"', content.read(4096).decode("latin-1"))
            width = sum((ord(letter) - 64) * 26**at for at, letter in enumerate(corner[1][::-1])) if corner else 0
            if corner and width * int(corner[2]) > MAX_SHEET_CELLS:
                raise Refused(f"A sheet reaches as far as cell {corner[1]}{corner[2]}. Delete the unused part.")


def parquet(path: Path, options: Options) -> Table:
    try:
        rows = pl.read_parquet(path, glob=False)
    except pl.exceptions.PolarsError:
        raise Refused("It is not a Parquet file, or was cut short. Export it again.") from None
    return Table(rows, pl.int_range(1, rows.height + 1, eager=True), "row", is_typed=True)
