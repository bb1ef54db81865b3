import subprocess
import sys

import pytest

FORKING = """
import os, tempfile
import psutil
from labkit.workspace.workloads import engine, prepare_for_forks

threads = psutil.Process().num_threads()
prepare_for_forks()
assert psutil.Process().num_threads() == threads
if os.fork():
    raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
tempfile.tempdir = os.getcwd()
with engine.connect() as database:
    settings = dict(database.sql("SELECT name, value FROM duckdb_settings()").fetchall())
assert (settings["enable_external_access"], settings["lock_configuration"]) == ("false", "true")
assert settings["temp_directory"].startswith(tempfile.tempdir)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux graders fork")
def test_a_fork_closes_the_database_that_it_inherits_and_spills_into_its_own_folder(tmp_path):
    subprocess.run([sys.executable, "-c", FORKING], cwd=tmp_path, check=True, timeout=60)
