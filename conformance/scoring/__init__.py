"""Pure functions from a history to verdicts. They know no framework and no scenario."""
