"""Schedules and their runs, and the one scheduler that serves both clocks."""
