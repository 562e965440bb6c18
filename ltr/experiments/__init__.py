"""Many trainings at once: comparisons over folds, and tuning."""
