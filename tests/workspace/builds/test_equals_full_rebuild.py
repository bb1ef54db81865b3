"""Whatever happens to the input, the incremental output equals a full rebuild."""

import contextlib
import itertools
import tempfile
from pathlib import Path

import polars as pl
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

import labkit
from labkit.transforms import Input, Output, incremental, transform
from tests.workspace.pipelines import copier, ids, rows


def scaled(version, strict, poison):
    @incremental(semantic_version=version, strict_append=strict)
    @transform.using(output=Output("mid"), source=Input("in"))
    def scale(ctx, output, source):
        output.write_table(source.polars(lazy=True).filter(pl.col("id") % 3 > 0).select(pl.col("id") * version))
        if poison.exists():
            ctx.abort_job() if poison.read_bytes() else 1 / 0

    return scale


class Pipeline(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.ws = labkit.Workspace(self.folder.name, scratch="property")
        self.poison, self.numbers, self.files = Path(self.folder.name, "poison"), itertools.count(1), {}

    def write(self, type, size, name=None):
        batch = [next(self.numbers) for _ in range(size)]
        name = name or f"{next(self.numbers)}.parquet"
        self.ws.write("in", rows(*batch), type, file=name)
        self.files = ({} if type == "SNAPSHOT" else self.files) | {name: batch}

    @initialize()
    def start(self):
        self.write("SNAPSHOT", 2)
        self.change_version(1, strict=False)
        self.ws.publish(copier("mid", "out"))

    @rule(type=st.sampled_from(["APPEND", "APPEND", "UPDATE", "SNAPSHOT"]), size=st.integers(0, 3))
    def add(self, type, size):
        self.write(type, size)

    @precondition(lambda self: self.files)
    @rule(data=st.data(), delete=st.booleans())
    def overwrite_or_delete(self, data, delete):
        name = data.draw(st.sampled_from(sorted(self.files)))
        if not delete:
            return self.write("UPDATE", 2, name)
        with self.ws.transaction("in", "DELETE") as tx:
            tx.delete(name)
        del self.files[name]
        return None

    @rule(version=st.integers(1, 3), strict=st.booleans())
    def change_version(self, version, strict):
        self.version = version
        self.ws.publish(scaled(version, strict, self.poison))

    @rule(how=st.sampled_from([b"", b"abort"]))
    def fail(self, how):
        self.poison.write_bytes(how)
        with contextlib.suppress(labkit.BuildFailed):
            self.ws.build("out")
        self.poison.unlink()

    @rule(force=st.booleans())
    def build(self, force):
        self.ws.build("out", force)
        whole = [number for batch in self.files.values() for number in batch]
        assert ids(self.ws, "out") == sorted(number * self.version for number in whole if number % 3)

    def teardown(self):
        if hasattr(self, "version"):
            self.build(force=False)
        self.ws.close()
        self.folder.cleanup()


TestPipeline = Pipeline.TestCase
TestPipeline.settings = settings(max_examples=25, stateful_step_count=20)
