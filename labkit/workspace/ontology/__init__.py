"""A small ontology: objects backed by datasets, and actions that edit them and start builds."""

from labkit.workspace.ontology.ontology import Ontology

__all__ = ["Ontology"]
