"""Neural rankers trained with listwise losses."""

__version__ = "0.1.0"
