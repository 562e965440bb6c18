"""From files to lists of documents, and from lists to batches."""
