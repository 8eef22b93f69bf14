"""Crash-test the way agent frameworks resume."""

__version__ = "0.1.0"
