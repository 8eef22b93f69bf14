"""What happened in a trial: the events, the barrier that reports them, and their database."""
