"""Flags, barriers, masks, and what a kernel may ask about its core."""

from __future__ import annotations

from aicore_sim import asc
from aicore_sim.frontends.ascendc.link import CoreLink
from aicore_sim.frontends.ascendc.rows import Call, Code, Hook, Row
from aicore_sim.isa.enums import HardEvent, PipeID
from aicore_sim.lowering.core import current


def _event(source: PipeID, target: PipeID) -> HardEvent:
    name = "_".join(pipe.name.removeprefix("PIPE_") for pipe in (source, target))
    if name not in HardEvent.__members__:
        current().fail("flag", f"there is no flag from {source.name} to {target.name}")
    return HardEvent[name]


def _task_type(link: CoreLink, name: str) -> None:
    if "AIC_" in name:
        link.core.fail("unsupported", f"{name} is unsupported: the cube unit is not modelled")
    link.core.launch.task_type = name


ROWS: list[Row] = [
    Call("SetFlag", "<HardEvent event> (int32_t id)", lambda id, event: asc.set_flag(event, id)),
    Call("WaitFlag", "<HardEvent event> (int32_t id)", lambda id, event: asc.wait_flag(event, id)),
    Call("PipeBarrier", "<pipe_t pipe> ()", "pipe_barrier"),
    Call("SyncAll", "<bool isAIVOnly = true> ()", "sync_all"),
    Hook("set_flag", lambda _link, source, target, id: asc.set_flag(_event(source, target), id)),
    Hook("wait_flag", lambda _link, source, target, id: asc.wait_flag(_event(source, target), id)),
    Hook("pipe_barrier", lambda _link, pipe: asc.pipe_barrier(pipe)),
    Code(
        "set_flag wait_flag pipe_barrier",
        """
        inline void set_flag(pipe_t from, pipe_t to, int32_t id) { aicore::send("set_flag", from, to, id); }
        inline void wait_flag(pipe_t from, pipe_t to, int32_t id) { aicore::send("wait_flag", from, to, id); }
        inline void pipe_barrier(pipe_t pipe) { aicore::send("pipe_barrier", pipe); }""",
        namespace="",
    ),
    Code(
        "TQueSync",
        """template <pipe_t from, pipe_t to> struct TQueSync {
            void SetFlag(TEventID id) { set_flag(from, to, id); }
            void WaitFlag(TEventID id) { wait_flag(from, to, id); }
        };""",
    ),
    Call("InitSocState", "()", "init_soc_state"),
    Call("SetMaskCount", "()", "set_mask_count"),
    Call("SetMaskNorm", "()", "set_mask_norm"),
    Call("ResetMask", "()", "reset_mask"),
    *(
        Call(
            "SetVectorMask",
            f"<class T, MaskMode mode = MaskMode::NORMAL> (Type<T>, {parameters})",
            lambda dtype, *words, mode: asc.set_vector_mask(*words, dtype=dtype, mode=mode),
        )
        for parameters in ("int32_t length", "uint64_t high, uint64_t low")
    ),
    Code(
        "set_mask_count set_mask_norm set_vector_mask",
        """
        inline void set_mask_count() { AscendC::SetMaskCount(); }
        inline void set_mask_norm() { AscendC::SetMaskNorm(); }
        inline void set_vector_mask(uint64_t high, uint64_t low) { AscendC::SetVectorMask<half>(high, low); }""",
        namespace="",
    ),
    Code(
        "AscendCUtils",
        """struct AscendCUtils {
            template <class T, bool wanted = true, class... Mask> static void SetMask(Mask... mask) {
                if (wanted) SetVectorMask<T>(mask...);
            }
            static void SetOverflow(uint64_t keep_inf) { SetCtrlSpr<48, 48>(keep_inf == 1); }
            template <class T> static T* GetTemporaryBufferAddr(int32_t offset, int32_t) {
                return reinterpret_cast<T*>(aicore::UB_BASE + offset);
            }
            template <class T> static void FreeTemporaryBuffer(T*) {}
            static void ResetMask() { AscendC::ResetMask(); }
            static constexpr int32_t GetC0Size() { return ONE_BLK_SIZE; }
            static constexpr int32_t GetC0Count(int32_t size) { return ONE_BLK_SIZE / size; }
            static constexpr int32_t GetBitSize(int32_t size) { return 8 * size; }
        };""",
    ),
    Call("GetSystemCycle", "int64_t ()", "get_system_cycle"),
    Call("GetRuntimeUBSize", "uint32_t ()", lambda: current().chip.ub_size - current().chip.ub_reserved),
    Code("GetSubBlockIdx", "inline int64_t GetSubBlockIdx() { return 0; }"),
    Code("GetSubBlockNum", "inline int64_t GetSubBlockNum() { return 1; }"),
    Code("GetTaskRatio", "inline int64_t GetTaskRatio() { return 1; }"),
    Code("GetTaskRation", "inline int64_t GetTaskRation() { return 1; }"),
    Code("GetArchVersion", "inline void GetArchVersion(uint32_t& version) { version = ON_REGISTERS ? 3510 : 2201; }"),
    Hook("task_type", _task_type),
]
