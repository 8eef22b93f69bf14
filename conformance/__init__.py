"""Plays scenarios on targets, and judges what happened. docs/architecture.md has the map."""
