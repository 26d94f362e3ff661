"""The C API's synchronisation, control, atomic and cache calls."""

from __future__ import annotations

from typing import Annotated, Any

from aicore_sim.calls import caches, control, cross_core, scalar, sync, system
from aicore_sim.calls.declare import CALLS, Function, adapter, spell
from aicore_sim.calls.parameters import Cpp, Int32, Int64, PointerT, PythonOnly, Uint8, Uint16, Uint64, Unused
from aicore_sim.calls.reg.declare import HIDDEN
from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.enums import HardEvent, PipeID
from aicore_sim.lowering.core import current


def then_sync(target: Function) -> Function:
    """The ``_sync`` twin of a call: it waits for every pipe afterwards."""

    def synchronous(*arguments: Any, **named: Any) -> None:
        target(*arguments, **named)
        sync.pipe_barrier(PipeID.PIPE_ALL)

    return synchronous


def _like(function: Function, intrinsic: str, name: str) -> None:
    """A call that is only another name for one of the compiler's intrinsics."""
    known = next(each for each in CALLS[function].spellings if intrinsic in each.names)
    adapter(function, name, **known.options)(known.target)


_like(sync.set_flag, "set_flag", "asc_sync_notify")
_like(sync.wait_flag, "wait_flag", "asc_sync_wait")
_like(sync.pipe_barrier, "pipe_barrier", "asc_sync_pipe")
_like(control.set_vector_mask, "set_vector_mask", "asc_set_vector_mask")
spell(
    sync.pipe_barrier,
    "asc_sync",
    "asc_sync_vec",
    namespace="",
    retype={"pipe": HIDDEN},
    fixed={"pipe": PipeID.PIPE_ALL},
)
spell(
    sync.data_sync_barrier, "asc_sync_data_barrier", namespace="", retype={"arg0": Unused[Annotated[int, Cpp("T", "")]]}
)
spell(control.init_soc_state, "asc_init", namespace="")
spell(control.set_mask_count, "asc_set_mask_count", namespace="")
spell(control.set_mask_norm, "asc_set_mask_norm", namespace="")
spell(system.get_system_cycle, "asc_get_system_cycle", namespace="")


@adapter(control.get_ctrl_spr, "asc_get_ctrl", namespace="")
def _get_ctrl() -> Int64:
    control.get_ctrl_spr(48, 48)
    return current().registers.ctrl


@adapter(control.set_ctrl_spr, "asc_set_ctrl", namespace="")
def _set_ctrl(bits: Uint64) -> None:
    changed = bits ^ current().registers.ctrl
    for bit in (bit for bit in range(64) if changed >> bit & 1):
        control.set_ctrl_spr(bit, bit, bits >> bit & 1)


def _drain(event_id: Int32, pipe: PythonOnly[Any]) -> None:
    """Holds the other two pipes, and this one, until its work is complete."""
    events = [HardEvent[f"{pipe}_{other}"] for other in ("MTE2", "MTE3", "V") if other != pipe]
    for function in (sync.set_flag, sync.wait_flag):
        for event in events:
            function(event, event_id)
    sync.pipe_barrier(PipeID[f"PIPE_{pipe}"])


for _pipe in ("MTE2", "MTE3"):
    adapter(sync.pipe_barrier, f"asc_sync_{_pipe.lower()}", namespace="", fixed={"pipe": _pipe})(_drain)


def _arrive(pipe: PipeID, flag_id: Uint16, mode: PythonOnly[Any]) -> None:
    cross_core.cross_core_set_flag(flag_id, mode, pipe)


def _wait(pipe: PipeID, flag_id: Uint16, mode: PythonOnly[Any]) -> None:
    cross_core.cross_core_wait_flag(flag_id, mode, pipe)


for _mode, _word in enumerate(("inter", "subblock", "block")):
    adapter(cross_core.cross_core_set_flag, f"asc_sync_{_word}_arrive", namespace="", fixed={"mode": _mode})(_arrive)
    adapter(cross_core.cross_core_wait_flag, f"asc_sync_{_word}_wait", namespace="", fixed={"mode": _mode})(_wait)


@adapter(sync.mutex_lock, "asc_lock", namespace="")
def _lock(pipe: PipeID, mutex_id: Uint8, blocks: Unused[Int32] = 0) -> None:
    sync.mutex_lock(mutex_id, pipe)


@adapter(sync.mutex_unlock, "asc_unlock", namespace="")
def _unlock(pipe: PipeID, mutex_id: Uint8, blocks: Unused[Int32] = 0) -> None:
    sync.mutex_unlock(mutex_id, pipe)


_ATOMIC_TYPES = {
    "float": dt.float32,
    "float16": dt.float16,
    "bfloat": dt.bfloat16,
    "int": dt.int32,
    "int16": dt.int16,
    "int8": dt.int8,
}
for _function in (control.set_atomic_add, control.set_atomic_max, control.set_atomic_min):
    for _word, _dtype in _ATOMIC_TYPES.items():
        spell(
            _function,
            f"asc_{_function.__name__}_{_word}",
            namespace="",
            retype={"dtype": HIDDEN},
            fixed={"dtype": _dtype},
        )
for _same in (
    control.set_atomic_none,
    scalar.atomic_add,
    scalar.atomic_max,
    scalar.atomic_min,
    scalar.atomic_exch,
    scalar.atomic_cas,
):
    spell(_same, f"asc_{_same.__name__}", namespace="")
spell(scalar.write_gm_by_pass_dcache, "asc_store_dev", namespace="")


_clean = caches.data_cache_clean_and_invalid


@adapter(_clean, "asc_dcci_single", "asc_ub_dcci_single", namespace="")
def _clean_line(dst: PointerT) -> None:
    _clean(caches.CacheLine.SINGLE_CACHE_LINE, dst)


@adapter(_clean, *(f"asc_dcci_entire_{word}" for word in ("all", "out", "atomic")), namespace="")
def _clean_all() -> None:
    _clean(caches.CacheLine.ENTIRE_DATA_CACHE)


def _preload_form(code: Unused[Annotated[Any, Cpp("const void*")]], length: Uint64) -> None: ...


spell(caches.icache_preload, "asc_icache_preload", namespace="", forms=[_preload_form])
spell(
    caches.data_cache_preload, "asc_datacache_preload", namespace="", retype={"src": PointerT, "cache_offset": Uint64}
)
spell(caches.get_icache_preload_status, "asc_get_icache_preload_status", namespace="")
spell(caches.nd_dma_dci, "asc_ndim_copy_dci", namespace="")
