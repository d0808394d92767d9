"""Files of rows and columns: CSV, TSV, Excel and Parquet."""
