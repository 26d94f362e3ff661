"""Measured kernels of 1 to 50 microseconds, where start-up and the scalar unit decide the time."""
