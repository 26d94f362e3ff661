from aicore_sim.asc import adv  # noqa: F401  # TRANSITIONAL
