"""The SimPy model: scalar issue, pipes, flags and barriers, banks, DMA, L2 and HBM."""
