"""Finding the table among a file's rows: its header, its width and its end."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NoReturn

import polars as pl

from labkit.errors import Refused
from labkit.workspace.datasets.landing.grid import Grid, Row
from labkit.workspace.datasets.landing.options import Options

HEAD = 200  # the rows in which the header is looked for
LONGEST_TITLE = 10  # rows; more may be a table of their own
MAX_COLUMNS = 2000
LOOKS_LIKE_DATA = re.compile(r"[-+]?\d[\d\s.,:/-]*")
TOTAL = r"(?i)(\b|_)((sub|grand)?total(s|e|es|i)?|(sub)?totaal|sum|summa|suma|\w*summe|(ins)?gesamt\w*|ergebnis)(\b|_)"
PART_OF_TOTAL = re.compile("(?i)tota|sum|gesamt|ergebnis")  # a quick look that rules most text out


@dataclass(frozen=True)
class Table:
    rows: pl.DataFrame
    lines: pl.Series  # where each row stands in the file
    noun: str = "line"
    # By column, the lines whose numbers the format itself wrote, and so with a decimal point.
    machine_written: Mapping[str, pl.Series] = field(default_factory=dict)
    is_typed: bool = False  # the format has a schema, so its text is meant as text

    def place(self, index: int) -> str:
        return f"{self.noun} {self.lines[index]}"

    def shown(self, index: int) -> str:
        return repr(" | ".join(_filled(self.rows.row(index)))[:100])


def _filled(cells: Iterable[str | None]) -> list[str]:
    return list(filter(None, map(str.strip, filter(None, cells))))


def lay_out(grid: Grid, options: Options, noun: str, machine_written: Mapping[int, pl.Series]) -> Table:
    if not grid.height:
        raise Refused("It is empty. Export it again.")
    header = _header_line(grid.slice(0, HEAD).rows(), noun) if options.header is None else options.header
    start = int((grid.lines() <= header).sum())
    found = [cells for line, cells in grid.slice(start - 1, start).rows() if line == header]
    if not found and (header or not options.columns):
        raise Refused(f"There are no column names on {noun} {header}. Pass header= with theirs, or columns=[...].")
    names = [name.strip() for name in options.columns or found[0]]
    if options.footer and options.footer >= grid.height - start:
        raise Refused(f"footer={options.footer} leaves none of its {grid.height - start} rows.")
    body = grid.slice(start, grid.height - (options.footer or 0))
    names = _widened(names, body, options, noun)
    columns = body.columns(len(names))
    kept = _named(names, columns, header, noun)
    rows = pl.DataFrame({name: columns.to_series(at) for at, name in kept.items()})
    table = Table(rows, body.lines(), noun, {kept[at]: machine_written[at] for at in machine_written if at in kept})
    if found and options.footer != 0:
        _refuse_second_header(table, [found[0][at] for at in kept if at < len(found[0])])
    if options.footer is None:
        _refuse_footer(table)
    return table


def _refuse_second_header(table: Table, header: list[str]) -> None:
    """Two exports that were pasted together. In one column, a value may well be the column's name."""
    if len(header) < 2 or not (table.rows.to_series() == header[0]).any():
        return
    matches = (pl.nth(at) == name for at, name in enumerate(header))
    repeats = table.rows.select(pl.all_horizontal(matches).arg_true()).to_series()
    if len(repeats):
        fix = "Delete that row, or pass footer=0 to keep every row."
        raise Refused(f"The column names come again on {table.place(repeats[0])}. {fix}")


def _header_line(head: list[Row], noun: str) -> int:
    """The first row that is more than half as full as the fullest. Only a title or a block set apart may be above."""
    counts = [len(_filled(cells)) for _, cells in head]
    most = max(counts)
    at = next(at for at, count in enumerate(counts) if count > most / 2)
    choice = f'Pass header= with the {noun} of the column names, or header=0 and columns=["…", "…"] if there are none.'
    if at and (line := head[at][0]) == head[at - 1][0] + 1:
        above, *rows = (cells for _, cells in head[at - 1 :])
        if _heads_a_series(above, rows[0]):
            at -= 1
        elif counts[at - 1] > 1 or _may_lack_a_name(rows):
            raise Refused(
                f"{noun.title()} {line - 1} has {counts[at - 1]} values and {noun} {line} has {counts[at]}, "
                f"so either could be the header. {choice}"
            )
    line, cells = head[at]
    if at > LONGEST_TITLE:
        raise Refused(f"{at} rows stand above the widest part of the table, which starts on {noun} {line}. {choice}")
    if data := list(filter(LOOKS_LIKE_DATA.fullmatch, _filled(cells))):
        single = ' If it has one column only, pass separator="\\t".' if at and noun == "line" else ""
        raise Refused(f"{noun.title()} {line} has {data[0]!r}, which looks like no column's name. {choice}{single}")
    return line


def _heads_a_series(above: list[str], row: list[str]) -> bool:
    """pandas and R name the values and not their labels, whereas a title starts at the left."""
    last = max(at for at, cell in enumerate(row) if cell.strip())
    return len(_filled(row)) > 1 and len(above) == len(row) and _filled(above) == [above[last].strip()]


def _may_lack_a_name(rows: list[list[str]]) -> bool:
    """Over two columns of words, nothing tells a title just above them from a header with one name missing."""
    has_numbers = any(LOOKS_LIKE_DATA.fullmatch(cell) for cells in rows for cell in cells)
    return len(_filled(rows[0])) == 2 and not has_numbers


def _widened(names: list[str], body: Grid, options: Options, noun: str) -> list[str]:
    """The names, with blank ones for any further cells that every row has. Rows of other lengths are refused."""
    lengths = body.lengths()
    width = len(names)
    named = max((at + 1 for at, name in enumerate(names) if name), default=0)
    if body.height and lengths.min() == lengths.max() and lengths[0] >= named:
        width = lengths[0]  # a separator ends the header alone, or all but the header
    if width > MAX_COLUMNS:
        raise Refused(f"It has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if (is_ragged := lengths > width if options.pad else lengths != width).any():
        at = is_ragged.arg_true()[0]
        [(line, cells)] = body.slice(at, at + 1).rows()
        fix = "Put quotes round a value that holds the separator, or pass separator= or header= if those are wrong."
        if len(cells) < width:
            fix = "If the file was cut short, get it again. Pass pad=True to fill short lines with nulls"
            fix += ", or footer= to leave out notes at the end." if line in body.lines().tail(10) else "."
        raise Refused(f"{noun.title()} {line} has {len(cells)} of {width} values: {' | '.join(cells)[:100]!r}. {fix}")
    return (names + [""] * width)[:width]


def _named(names: list[str], columns: pl.DataFrame, header: int, noun: str) -> dict[int, str]:
    """The names of the columns, by position. A column with neither a name nor values is no column."""
    kept = {at: name for at, name in enumerate(names) if name or (columns[:, at].str.strip_chars() != "").any()}
    if kept.get(0) == "":
        kept[0] = "column_1"  # pandas and R leave their row labels unnamed
    fix = f"Pass header= if the names are not on {noun} {header}, or name every column with columns=[...]."
    if unnamed := [at for at, name in kept.items() if not name]:
        raise Refused(f"Column {unnamed[0] + 1} has values but no name. {fix}")
    if repeated := [name for name, times in Counter(map(str.lower, kept.values())).items() if times > 1]:
        raise Refused(f"Two columns are called {repeated[0]!r}. {fix}")
    return kept


def _refuse_footer(table: Table) -> None:
    """A row of totals would double every sum; but a supplier may be called Total."""
    if table.rows.height < 2 or table.rows.width < 2:
        return
    *above, last = table.rows.tail(HEAD).rows()
    label = "".join(_filled(last)[:1])
    is_total = PART_OF_TOTAL.search(label) and pl.Series([label]).str.contains(TOTAL).item()
    is_unlabelled = not _filled(last[:1]) and all(_filled(row[:1]) for row in above)
    is_note = len(_filled(last)) == 1 and all(len(_filled(row)) > 1 for row in above)
    if is_total or (len(above) > 2 and (is_unlabelled or is_note)):
        refuse_last_row(table)


def refuse_last_row(table: Table) -> NoReturn:
    raise Refused(
        f"The last row, on {table.place(-1)}, looks like a total or a note: {table.shown(-1)}. "
        "Pass footer=1 to leave it out, or footer=0 to keep it."
    )
