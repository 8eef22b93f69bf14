"""Crash-tests a user's own application through its commands and a stand-in for its providers."""
