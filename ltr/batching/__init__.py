"""From lists to training batches: document sampling, packing and padding."""
