import subprocess
import sys


def test_the_api_loads_no_sql_engine_until_a_workload_needs_it():
    subprocess.run([sys.executable, "-c", "import sys, labkit.api; assert 'duckdb' not in sys.modules"], check=True)
