"""Plays schedules and records what happens. It knows no framework and no application."""
