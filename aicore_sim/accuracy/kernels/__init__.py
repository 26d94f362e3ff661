"""The measured kernels and probes, as ordinary programs. They keep their published hazards, so checks are off."""
