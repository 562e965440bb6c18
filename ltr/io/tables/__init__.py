"""CSV, TSV, Parquet and JSON Lines, read through Apache Arrow."""
