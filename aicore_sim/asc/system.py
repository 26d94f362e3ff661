"""Tensors, queues, copies, synchronisation, and the scalar and system calls."""

# ruff: noqa: F403
from aicore_sim.calls.caches import *
from aicore_sim.calls.control import *
from aicore_sim.calls.copies import *
from aicore_sim.calls.copy_params import *
from aicore_sim.calls.core_groups import *
from aicore_sim.calls.cross_core import *
from aicore_sim.calls.global_fills import *
from aicore_sim.calls.host_data import *
from aicore_sim.calls.layout_copies import *
from aicore_sim.calls.pipes import *
from aicore_sim.calls.printing import *
from aicore_sim.calls.queues import *
from aicore_sim.calls.scalar import *
from aicore_sim.calls.sync import *
from aicore_sim.calls.system import *
from aicore_sim.calls.tensors import *
