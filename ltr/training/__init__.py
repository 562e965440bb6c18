"""The training loop, and the run folder around it."""
