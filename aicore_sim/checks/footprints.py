from aicore_sim.checks.reach import covered, describe, placed  # noqa: F401  # TRANSITIONAL
