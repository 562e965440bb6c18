"""The kinds of feature column, one module each."""
