"""Run by each kernel of a JupyterLab that labkit started, before its first cell. It leaves no name behind."""

try:  # noqa: SIM105
    __import__("importlib").import_module("labkit.widgets.advice").follow_tracebacks()
except ImportError:  # a kernel from an environment without labkit
    pass
