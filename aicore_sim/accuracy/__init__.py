"""Published measurements, the programs that reproduce them, and the fit of the chip files to them."""
