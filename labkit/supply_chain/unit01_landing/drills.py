"""Unit 1 has no drill: the history of the learner's own datasets shows all that it asks for."""
