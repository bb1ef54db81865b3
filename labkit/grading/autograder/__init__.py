"""Grading in Gradescope's container: the zip to upload, and the run inside it."""
