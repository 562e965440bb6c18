"""The dataset: a table's rows grouped into lists, and its splits."""
