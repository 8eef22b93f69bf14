"""Finds releases, builds their environments, and starts the servers that backends need."""
