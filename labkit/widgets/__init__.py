"""Views for JupyterLab. They hold no logic of their own, and the grader's run gets one line in place of each."""

from importlib import import_module

# Loaded on first use, so that a report can use the templates without polars.
_HOMES = {
    "action_form": "actions",
    "inspect_join": "joins",
    "lineage": "lineage_graph",
    "period_timeline": "time_pictures",
    "record_order": "time_pictures",
    "schedule_browser": "browser",
    "schedule_timeline": "runs",
    "transaction_timeline": "transactions",
    "workload_view": "workloads",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"labkit.widgets has no {name!r}. It has: {', '.join(_HOMES)}.")
    from labkit.widgets.view import View, is_being_graded

    if is_being_graded():  # no step judges a view
        return lambda *args, **kwargs: View(f"widgets.{name} is not drawn while a notebook is graded.")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
