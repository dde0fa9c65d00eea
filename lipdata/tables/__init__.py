"""Reading and writing the tables that users keep: CSV, TSV, XLSX and JSON Lines."""
