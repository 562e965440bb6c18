"""The Python API: the command line's models and metrics, on arrays and data frames."""
