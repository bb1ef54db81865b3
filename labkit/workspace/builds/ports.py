"""The inputs and outputs that a transform's function is handed while its job runs."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, NoReturn

import polars as pl

from labkit.errors import LabkitError
from labkit.transforms import LightweightInput, LightweightOutput
from labkit.transforms.definition import Incremental
from labkit.workspace.datasets.blobs import Blob, DatasetFile
from labkit.workspace.datasets.frames import Frame, as_pandas, empty_table, extend_schema, storable
from labkit.workspace.datasets.history import DatasetView, History, Transaction, TransactionType
from labkit.workspace.datasets.scanning import is_small

if TYPE_CHECKING:
    import pandas as pd

READ_MODES = ("added", "previous", "current")
WRITE_MODES = ("replace", "modify", "append")


class Readable:
    default_mode: str

    def __init__(self, history: History, settings: Incremental | None) -> None:
        self.history = history
        self.settings = settings
        self.opened: dict[str, DatasetFile] = {}

    def _scan(self, mode: str, schema: Any) -> pl.LazyFrame:
        raise NotImplementedError

    def _open(self, view: DatasetView) -> pl.LazyFrame:
        files = view.files()
        self.opened |= {file.blob: file for file in files}
        return view.scan(files)

    def polars(self, lazy: bool | str = False, mode: Any = None, schema: Any = None) -> Frame:
        """The rows as a DataFrame, or with `lazy` as a LazyFrame. `schema` serves an output that is still empty."""
        if isinstance(lazy, str):  # Foundry's samples also write .polars("previous", schema)
            return self.polars(mode=lazy, schema=schema if mode is None else mode)
        if mode is not None and self.settings is None:
            raise LabkitError("Read modes belong to incremental transforms. Add @incremental(), or leave out mode=.")
        if mode not in (None, *READ_MODES):
            raise LabkitError(f"{mode!r} is not a read mode. Use one of: {', '.join(READ_MODES)}.")
        table = self._scan(mode or self.default_mode, schema)
        return table if lazy else table.collect()

    def pandas(self, mode: str | None = None, schema: Any = None) -> "pd.DataFrame":
        """The rows as a pandas DataFrame. `mode` and `schema` are as for `polars`."""
        return as_pandas(self._collect(mode, schema))

    dataframe = pandas

    def arrow(self, mode: str | None = None, schema: Any = None) -> Any:
        """The rows as an Arrow table. `mode` and `schema` are as for `polars`."""
        return self._collect(mode, schema).to_arrow()

    def _collect(self, mode: str | None, schema: Any) -> pl.DataFrame:
        return self.polars(lazy=True, mode=mode, schema=schema).lazy().collect()

    def filesystem(self, *_: object, **__: object) -> NoReturn:
        raise LabkitError("Here a transform reads and writes tables, not files. Use .polars() and .write_table().")

    path = filesystem

    def __getitem__(self, _: object = None) -> NoReturn:
        raise LabkitError("An input or output is not a frame: read it with .polars(lazy=True).")

    __len__ = __getitem__

    def __bool__(self) -> bool:
        return True


class JobInput(Readable, LightweightInput):
    default_mode = "added"

    def __init__(
        self, history: History, settings: Incremental | None, previous: Transaction | None, current: Transaction
    ) -> None:
        super().__init__(history, settings)
        whole = history.view(current)
        self.views = {
            "added": history.view(current, start=previous.id + 1) if previous else whole,
            "previous": history.view(previous) if previous else whole.emptied(),
            "current": whole,
        }

    def _scan(self, mode: str, schema: Any) -> pl.LazyFrame:
        return self._open(self.views[mode])


class JobOutput(Readable, LightweightOutput):
    default_mode = "current"

    def __init__(
        self, history: History, settings: Incremental | None, is_incremental: bool, inputs: Collection[JobInput] = ()
    ) -> None:
        super().__init__(history, settings)
        self._inputs = inputs
        self.is_incremental = is_incremental
        self.before = history.view()
        self.type = self._type_of("modify" if is_incremental else "replace")
        self.written: Blob | None = None

    def _type_of(self, mode: str) -> TransactionType:
        strict = self.is_incremental and self.settings and self.settings.strict_append
        if mode == "replace" and strict:
            raise LabkitError("strict_append=True promises to append, so it cannot go with set_mode('replace').")
        if mode == "append" or strict:
            return TransactionType.APPEND
        # A snapshot run has read everything again, so adding that to the old rows would repeat them.
        if mode == "replace" or (self.settings and not self.is_incremental):
            return TransactionType.SNAPSHOT
        return TransactionType.UPDATE

    def set_mode(self, mode: str) -> None:
        """Chooses, before writing, whether the rows "replace" the output, or "modify" or "append" to it."""
        if mode not in WRITE_MODES:
            raise LabkitError(f"{mode!r} is not a write mode. Use one of: {', '.join(WRITE_MODES)}.")
        if self.written:
            raise LabkitError("Call set_mode before write_table.")
        self.type = self._type_of(mode)

    @property
    def adds(self) -> bool:
        """Whether what is written joins rows that are already there."""
        return self.type is not TransactionType.SNAPSHOT and bool(self.before.end and self.before.end.schema)

    def write_table(self, df: Any, column_description: Any = None, column_descriptions: Any = None) -> None:
        """Writes a polars, pandas or Arrow table, once. It is committed if the job succeeds."""
        if self.written:
            raise LabkitError("Call write_table once for each output; combine the frames first with pl.concat.")
        frame = storable(df, self.before.schema if self.adds else None)
        if self.adds:
            extend_schema(self.before.schema, frame.collect_schema(), self.history.dataset.name)
        if isinstance(frame, pl.LazyFrame) and self._has_read_little():
            frame = frame.collect(engine="in-memory")  # on so few rows, streaming takes three times as long
        self.written = self.history.blobs.put_frame(frame)

    write_dataframe = write_pandas = write_polars = write_table

    def _has_read_little(self) -> bool:
        opened = [[*port.opened.values()] for port in (*self._inputs, self)]
        return any(opened) and all(map(is_small, opened))

    def new_rows(self) -> pl.LazyFrame:
        if self.written is None:
            return self.before.emptied().scan()
        return pl.scan_parquet(self.history.blobs.path(self.written.name), glob=False)

    def _scan(self, mode: str, schema: Any) -> pl.LazyFrame:
        parts = []
        has_old_rows = (mode == "previous" and self.is_incremental) or (mode == "current" and self.adds)
        if self.before.end and has_old_rows:
            parts.append(self._open(self.before))
        if self.written and mode != "previous":
            parts.append(self.new_rows())
        if parts:
            return pl.concat(parts, how="diagonal_relaxed")
        if schema is not None:
            return empty_table(schema)
        if self.before.end:
            return self.before.emptied().scan()
        raise LabkitError(
            f"{self.history.dataset.name} has no rows or schema yet. Read it only `if ctx.is_incremental:`, "
            "or pass schema= for this case."
        )
