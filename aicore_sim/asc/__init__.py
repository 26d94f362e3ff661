"""The kernel API. Names and keywords follow pyasc; ``asc.reg`` holds the register API, and ``asc.adv`` the library."""

# ruff: noqa: F403
from builtins import range as range

from aicore_sim.asc import adv as adv
from aicore_sim.asc import reg as reg
from aicore_sim.asc.arithmetic import align_up as align_up
from aicore_sim.asc.arithmetic import ceildiv as ceildiv
from aicore_sim.asc.arithmetic import number as number
from aicore_sim.asc.jit import jit as jit
from aicore_sim.asc.language import *
from aicore_sim.asc.reg import vf_call as vf_call
from aicore_sim.asc.structs import Field as Field
from aicore_sim.asc.structs import Struct as Struct
from aicore_sim.asc.structs import StructField as StructField
from aicore_sim.calls.arithmetic import *
from aicore_sim.calls.caches import *
from aicore_sim.calls.casts import *
from aicore_sim.calls.control import *
from aicore_sim.calls.copies import *
from aicore_sim.calls.copy_params import *
from aicore_sim.calls.core_groups import *
from aicore_sim.calls.cross_core import *
from aicore_sim.calls.fills import *
from aicore_sim.calls.fused_casts import *
from aicore_sim.calls.gather_mask import *
from aicore_sim.calls.gathers import *
from aicore_sim.calls.global_fills import *
from aicore_sim.calls.host_data import *
from aicore_sim.calls.indices import *
from aicore_sim.calls.layout_copies import *
from aicore_sim.calls.pipes import *
from aicore_sim.calls.printing import *
from aicore_sim.calls.queues import *
from aicore_sim.calls.reductions import *
from aicore_sim.calls.repeats import *
from aicore_sim.calls.scalar import *
from aicore_sim.calls.selection import *
from aicore_sim.calls.sorting import *
from aicore_sim.calls.sync import *
from aicore_sim.calls.system import *
from aicore_sim.calls.tensor_reductions import *
from aicore_sim.calls.tensors import *
from aicore_sim.calls.transposes import *
from aicore_sim.calls.types import *
