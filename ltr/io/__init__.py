"""Files and data frames in; scores, tables and sampled copies out."""
