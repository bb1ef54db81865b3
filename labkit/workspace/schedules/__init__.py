"""Schedules and their runs, and the one scheduler that serves both clocks.

It owns the tables of `schedules.sql`: `records` has the schedules and their versions, `runs` their runs, `setups` the
run setups and `watches` what triggers wait for. Users meet `directory`, `handle` and `search`.
"""
