"""Files for other tools and other people: the report, the trace and the vendor's CSV files."""
