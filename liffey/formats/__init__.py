"""From bytes to rows: delimited text, JSON, Parquet, workbooks, GTFS and SIRI."""
