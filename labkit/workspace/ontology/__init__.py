"""A small ontology: objects backed by datasets, and actions that edit them and start builds.

It owns the tables of `ontology.sql`: `objects` has the object types and their edits, `action_types` the action types,
and `log` the actions applied. `audit` judges an action type, and `request` one use of it.
"""

from labkit.workspace.ontology.ontology import Ontology

__all__ = ["Ontology"]
