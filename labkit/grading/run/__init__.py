"""Grading one notebook: its kernel, its drills and its judge, each in a process of its own."""
