"""The five operators: each has a tile routine, a whole-tensor program and a NumPy reference."""
