"""Synchronisation between cores, mutexes, control bits, scalar atomics, the data cache and bit counts."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

from aicore_sim import asc
from aicore_sim.frontends.ascendc.link import CoreLink
from aicore_sim.frontends.ascendc.rows import Call, Code, Enum, Hook, Row, Struct, snake_case

_WORKSPACES = "Global<int32_t> gm, Local<int32_t> ub"
_FIELD = "int8_t startBit, int8_t endBit"
# The CTRL bit behind each SaturationMode, and its value when saturation is on.
_SATURATION = {"FLOAT": (48, 0), "FLOAT8": (50, 0), "INT": (53, 1), "CAST": (59, 0)}


def _enum(source: type[IntEnum]) -> Enum:
    return Enum(source.__name__, " ".join(f"{each.name}={each.value}" for each in source), source)


def _nop(count: int) -> None:
    if count > 0:
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.scalar_cycles(count)


def _set_saturation(enable: bool, mode: str) -> None:
    bit, on = _SATURATION[mode]
    asc.set_ctrl_spr(bit, bit, on if enable else 1 - on)


def _get_saturation(mode: str) -> bool:
    bit, on = _SATURATION[mode]
    return asc.get_ctrl_spr(bit, bit) == on


def _group_barrier(_link: CoreLink, workspace: Any, arrivers: int, waiters: int, waits: bool, index: int) -> None:
    barrier = asc.GroupBarrier(workspace, arrivers, waiters)
    (barrier.wait if waits else barrier.arrive)(index)


def _bits(names: str, body: str, template: str = "") -> list[Row]:
    """They issue nothing, so they are plain C++."""
    return [Code(name, f"{template} inline int64_t {name}(uint64_t bits) {{ {body} }}") for name in names.split()]


ROWS: list[Row] = [
    Call("SyncAll", f"<bool isAIVOnly = true> ({_WORKSPACES}, int32_t usedCores = 0)", "sync_all"),
    Struct("SyncAllConfig", "pipe_t triggerPipe = PIPE_ALL; pipe_t waitPipe = PIPE_ALL"),
    Call(
        "SyncAll",
        "<bool _isAIVOnly, const SyncAllConfig& config> ()",
        lambda config: asc.sync_all(trigger_pipe=config.trigger_pipe, wait_pipe=config.wait_pipe),
    ),
    Call("CrossCoreSetFlag", "<uint8_t modeId, pipe_t pipe> (uint16_t flagId)", "cross_core_set_flag"),
    Call("CrossCoreWaitFlag", "<uint8_t modeId = 0, pipe_t pipe = PIPE_S> (uint16_t flagId)", "cross_core_wait_flag"),
    *(
        Call(name, f"<bool isAIVOnly = true> ({_WORKSPACES}, int32_t block, int32_t event)", snake_case(name))
        for name in ("IBSet", "IBWait")
    ),
    *(
        Call(name, f"({_WORKSPACES})", snake_case(name))
        for name in ("InitDetermineComputeWorkspace", "WaitPreBlock", "NotifyNextBlock")
    ),
    Enum("PipeMode", "SCALAR_MODE MTE3_MODE"),
    Hook("group_barrier", _group_barrier),
    Code(
        "GroupBarrier",
        """template <PipeMode mode> class GroupBarrier {
        public:
            GroupBarrier(uint8_t* workspace, uint32_t arrivers, uint32_t waiters)
                : workspace_(workspace), arrivers_(arrivers), waiters_(waiters) {}
            void Arrive(uint32_t index) { send_(false, index); }
            void Wait(uint32_t index) { send_(true, index); }
            uint64_t GetWorkspaceLen() { return 512 * uint64_t(arrivers_ > waiters_ ? arrivers_ : waiters_); }
        private:
            void send_(bool waits, uint32_t index) {
                aicore::send("group_barrier", workspace_, arrivers_, waiters_, waits, index);
            }
            uint8_t* workspace_;
            uint32_t arrivers_, waiters_;
        };""",
    ),
    Call(
        "SetNextTaskStart",
        "<pipe_t _v = PIPE_MTE3, pipe_t _c = PIPE_FIX, bool _force = false> ()",
        "set_next_task_start",
    ),
    Call("WaitPreTaskEnd", "<bool _force = false> ()", "wait_pre_task_end"),
    Hook("mutex_lock", lambda _link, id, pipe: asc.mutex_lock(id, pipe)),
    Hook("mutex_unlock", lambda _link, id, pipe: asc.mutex_unlock(id, pipe)),
    Code(
        "Mutex",
        """struct Mutex {
            template <pipe_t pipe> static void Lock(MutexID id) { aicore::send("mutex_lock", id, pipe); }
            template <pipe_t pipe> static void Unlock(MutexID id) { aicore::send("mutex_unlock", id, pipe); }
        };""",
    ),
    Call("AllocMutexID", "uint8_t ()", "alloc_mutex_id"),
    Call("ReleaseMutexID", "(uint8_t id)", "release_mutex_id"),
    Call("SetCtrlSpr", f"<{_FIELD}> (int64_t value)", lambda value, **field: asc.set_ctrl_spr(value=value, **field)),
    Call("GetCtrlSpr", f"<{_FIELD}> int64_t ()", "get_ctrl_spr"),
    Call("ResetCtrlSpr", f"<{_FIELD}> ()", "reset_ctrl_spr"),
    Enum("SaturationMode", " ".join(_SATURATION)),
    Call("SetSaturationFlag", "<SaturationMode mode> (bool enable)", _set_saturation),
    Call("GetSaturationFlag", "<SaturationMode mode> bool ()", _get_saturation),
    *(
        Call(f"Atomic{op}", "<class T> T (T* address, Scalar<T> value)", f"atomic_{op.lower()}")
        for op in ("Add", "Max", "Min", "Exch")
    ),
    Call("AtomicCas", "<class T> T (T* address, Scalar<T> expected, Scalar<T> value)", "atomic_cas"),
    Call("ReadGmByPassDCache ReadGmByPassDcache", "<class T> T (T* address)", "read_gm_by_pass_dcache"),
    Call(
        "WriteGmByPassDCache WriteGmByPassDcache", "<class T> (T* address, Scalar<T> value)", "write_gm_by_pass_dcache"
    ),
    *map(_enum, (asc.CacheLine, asc.DcciDst, asc.MemDsbT)),
    *(
        Call(
            "DataCacheCleanAndInvalid",
            f"<class T, CacheLine entireType, DcciDst _where = DcciDst::CACHELINE_ALL> ({kind}<T> dst)",
            lambda dst, entire_type: asc.data_cache_clean_and_invalid(entire_type, dst),
        )
        for kind in ("Global", "Local")
    ),
    Call("DataSyncBarrier", "<MemDsbT arg0> ()", "data_sync_barrier"),
    Call("DataCachePreload", "<class T> (Global<uint64_t> src, T offset)", "data_cache_preload"),
    Call("ICachePreLoad", "(int64_t length)", "icache_preload"),
    Call("GetICachePreloadStatus", "int64_t ()", "get_icache_preload_status"),
    Call("Nop", "<int count = 1> ()", _nop),
    Call(
        "Cast ScalarCast",
        "<class T, class U, RoundMode roundMode> U (T value, Type<U>)",
        "scalar_cast",
    ),
    Code("ToFloat", "template <class T> constexpr float ToFloat(const T& value) { return float(value); }"),
    Code("ToBfloat16", "inline bfloat16_t ToBfloat16(float value) { return bfloat16_t(value); }"),
    Code(
        "Cast",
        """inline bfloat16_t Cast(const float& value) { return bfloat16_t(value); }
        inline float Cast(const bfloat16_t& value) { return float(value); }""",
    ),
    Call("MetricsProfStart", "()", "metrics_prof_start"),
    Call("MetricsProfStop", "()", "metrics_prof_stop"),
    Call("PrintTimeStamp", "(uint32_t label)", "print_time_stamp"),
    *_bits("CountLeadingZero ScalarCountLeadingZero", "return bits ? __builtin_clzll(bits) : 64;"),
    *_bits(
        "GetBitCount ScalarGetCountOfValue", "return __builtin_popcountll(bit ? bits : ~bits);", "template <int bit>"
    ),
    *_bits("GetSFFValue ScalarGetSFFValue", "return __builtin_ffsll(bit ? bits : ~bits) - 1;", "template <int bit>"),
    *_bits("CountBitsCntSameAsSignBit", "return bits && ~bits ? __builtin_clrsbll(bits) : -1;"),
]
