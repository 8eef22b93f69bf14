"""Frameworks as targets. Their calls are made by workers, which speak the worker protocol."""
