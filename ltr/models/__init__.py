"""The scorer: raw features in, scores out."""
