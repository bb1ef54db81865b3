"""The read client that every check uses."""

from labkit.client.client import ApiError, Client, Json, Missing, Unavailable

__all__ = ["ApiError", "Client", "Json", "Missing", "Unavailable"]
