"""SQL workloads. Each is a transform for every task and one schedule, so its runs are builds like any other.

It owns the tables of `workloads.sql`, through `records` and `views`. `rules` judges a configuration, `saved` publishes
and migrates it, `job` computes a task, and `ledger` tells what the runs did.
"""

from labkit.workspace.workloads.directory import Workloads
from labkit.workspace.workloads.statement import prepare_for_forks
from labkit.workspace.workloads.workload import Workload

__all__ = ["Workload", "Workloads", "prepare_for_forks"]
