"""Grading: from the files that a class handed in to grades and feedback."""
