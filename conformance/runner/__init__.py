"""Makes histories: builds environments, starts workers, plays schedules and kills."""
