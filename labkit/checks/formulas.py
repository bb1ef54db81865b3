"""Arithmetic on a table's columns, as a learner declares it in text: "Unit price * Qty - Rebate"."""

import re
from dataclasses import dataclass

import polars as pl

LONGEST_FORMULA = 300  # characters
ARITHMETIC = re.compile(r"[\d\s.+\-*/()]*")


@dataclass(frozen=True)
class Arithmetic:
    """A number for each row, made of columns, numbers, brackets and the signs + - * /."""

    columns: list[str]
    _sql: str  # in which the columns are called c0, c1 and so on

    @classmethod
    def read(cls, text: str, schema: pl.Schema) -> "Arithmetic | None":
        """None unless the text is arithmetic on one or more of the schema's numbers. A name may stand in quotes."""
        numbers = sorted((name for name, dtype in schema.items() if dtype.is_numeric()), key=len, reverse=True)
        if text in numbers:
            return cls([text], "c0")
        if not numbers or len(text) > LONGEST_FORMULA:
            return None
        name = re.compile(rf"""(?<!\w)(["'`]?)({"|".join(map(re.escape, numbers))})\1(?!\w)""")
        columns = list(dict.fromkeys(found[2] for found in name.finditer(text)))
        if not columns or not ARITHMETIC.fullmatch(name.sub("", text)):
            return None
        # The brackets make two names in a row an error. SQL would take the second for an alias.
        formula = cls(columns, name.sub(lambda found: f" (c{columns.index(found[2])}) ", text))
        try:
            formula.of(schema.to_frame())
        except pl.exceptions.PolarsError:
            return None
        return formula

    def of(self, table: pl.DataFrame) -> pl.Series:
        """Its value in each row, as a float."""
        named = pl.DataFrame({f"c{at}": table[name].cast(pl.Float64) for at, name in enumerate(self.columns)})
        return named.select(pl.sql_expr(f"({self._sql})")).to_series()
