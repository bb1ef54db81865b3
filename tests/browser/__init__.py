"""A package, so that the browser closes when these tests end: while open, it keeps an event loop running."""
