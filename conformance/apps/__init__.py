"""A user's application as a target. Its calls are its own commands."""
