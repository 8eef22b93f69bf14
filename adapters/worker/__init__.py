"""The code that runs inside a target's environment. It needs only the standard library."""
