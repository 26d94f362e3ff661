"""Reductions of a matrix along its rows or down its columns, in the type of its elements."""
