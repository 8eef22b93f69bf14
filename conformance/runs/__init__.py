"""What the commands run: each turns a request into cases, and hands them to the engine."""
