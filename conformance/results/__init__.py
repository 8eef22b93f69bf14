"""A run's results and its folder, and the diffs, baselines and gates that are made from them."""
