"""Verdicts, and the diagnoses that several units share. Everything here only reads."""
