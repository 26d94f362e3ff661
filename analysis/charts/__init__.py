"""Charts. Each function returns its matplotlib Figure, and saves it when given a path."""
