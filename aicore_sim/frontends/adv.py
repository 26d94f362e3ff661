from aicore_sim.asc.adv import *  # noqa: F403  # TRANSITIONAL
