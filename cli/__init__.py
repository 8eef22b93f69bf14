"""One thin module for each command. They import the rest late, so that `--help` is quick."""
