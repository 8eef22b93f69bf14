"""Servers that take the place of the outside world, record what is asked of them, and hold it."""
