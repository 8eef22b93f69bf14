"""The contract, its scorer, and the runner that makes the histories."""
