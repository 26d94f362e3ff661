"""The SimPy model of the cores and the memory behind them.

Each core has a `unified_buffer`, a `register_file`, a `scalar_unit`, a `vector_pipe` and two of `transfer_pipe`. The
cores share the `barriers` and the memory system. `engine` wires the units together and runs them.
"""
