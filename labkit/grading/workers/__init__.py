"""Where notebooks are graded: processes on this machine, or on a cluster."""
