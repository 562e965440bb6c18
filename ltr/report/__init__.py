"""What is in the data, and what a run learned from it."""
