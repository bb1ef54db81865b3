"""Unit 2 has no drill: its checks read the backbone that the learner deployed."""
