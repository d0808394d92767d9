"""From files and tables to checked arrays: reading, columns, encoding and splits."""
