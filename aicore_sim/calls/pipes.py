"""TPipe and TBufPool: they hand out the unified buffer to queues."""

from __future__ import annotations

from operator import index as whole_number
from typing import Any

from aicore_sim.calls.declare import call
from aicore_sim.calls.queues import Slot, TBuf, TQueBind, lowest_free_id
from aicore_sim.isa.dtypes import as_dtype
from aicore_sim.isa.enums import HardEvent, TPosition
from aicore_sim.lowering import buffers, flags, registers, scalars
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.legality import spelt
from aicore_sim.lowering.tensors import LocalTensor, local_tensor
from aicore_sim.record.finding import Severity

__all__ = ["TBufPool", "TPipe", "get_tpipe_ptr", "pop_stack_buffer"]

_MAX_BUFFERS = 64
_MESSAGE_BYTES = 64  # the end of the unified buffer on arch 2201, where messages for the cube core are put together


class _Arena:
    def __init__(self) -> None:
        self.start = self.next = 0
        self.size: int | None = None  # None: up to the end of the unified buffer
        self._slots: list[Slot] = []
        self._pools: list[TBufPool] = []
        self._buffer_count = 0

    @call("InitBuffer", forms=[])
    def init_buffer(self, que: Any = None, num: int = 0, len: int | None = None, *, buf: Any = None) -> bool:
        """For a queue, ``num`` buffers of ``len`` bytes each. For a TBuf, just its bytes."""
        core, target = current(), buf if que is None else que
        core.port.spend(int(core.chip["scalar.init_buffer"]))
        if isinstance(target, TBuf):
            count, size = 1, whole_number(num if len is None else len)
        elif isinstance(target, TQueBind) and len is not None:
            count, size = whole_number(num), whole_number(len)
        else:
            raise TypeError("init_buffer takes (queue, count, bytes) or (TBuf, bytes)")
        if count < 1 or size < 0:
            core.fail("queue", f"init_buffer asks for {count} buffers of {size} bytes")
        self._buffer_count += count
        if self._buffer_count > _MAX_BUFFERS:
            headline = f"{self._buffer_count} buffers wanted, and a kernel may have {_MAX_BUFFERS}"
            core.fail("capacity", headline, detail=buffers.table(core), fix="carve several tensors from one TBuf")
        size = buffers.round_to_block(size)
        owner = "TBuf" if isinstance(target, TBuf) else "TQue"
        target.attach(core, self._take(core, size, count, owner, target.position), size, count)
        if isinstance(target, TQueBind):
            self._slots += target.slots
        return True

    @call("InitBufPool", forms=[])
    def init_buf_pool(self, buf_pool: TBufPool, len: int = 0, share_buf: TBufPool | None = None) -> bool:
        """Give a pool ``len`` bytes: new ones, or those of ``share_buf``."""
        core, size = current(), buffers.round_to_block(len)
        core.port.spend(int(core.chip["scalar.init_buffer"]))
        if share_buf is None:
            start = self._take(core, size, 1, "TBufPool", buf_pool.position)
        elif size > (share_buf.size or 0):
            core.fail("capacity", f"a pool of {size} bytes cannot share one of {share_buf.size or 0}")
        else:
            start = share_buf.start
        buf_pool.start, buf_pool.next, buf_pool.size = start, start, size
        self._pools.append(buf_pool)
        return True

    def _take(self, core: Core, size: int, count: int, owner: str, position: TPosition) -> int:
        start = self.next
        self.next += size * count
        buffers.allocate(core, start, size, count, owner, position)
        if self.size is not None and self.next > self.start + self.size:
            headline = f"the pool is full: {self.next - self.start} bytes wanted of {self.size}"
            core.fail("capacity", headline, detail=buffers.table(core), fix="give init_buf_pool a greater size")
        return start

    def _release(self, core: Core) -> None:
        for pool in self._pools:
            pool._release(core)
        for slot in self._slots:
            slot.release(core)
        self._slots, self._buffer_count, self.next = [], 0, self.start


class TBufPool(_Arena):
    """Part of the unified buffer, which hands out buffers as a TPipe does, and which another pool may share."""

    def __init__(self, pos: TPosition = TPosition.VECCALC, buf_id_size: int = 4) -> None:
        super().__init__()
        self.position, self.size = TPosition(pos), 0

    @call("Reset", forms=[])
    def reset(self) -> None:
        """Wait for its freed buffers, and start handing out its memory again."""
        self._release(current())


def _start_afresh(core: Core) -> None:
    """A pipe's memory and event ids are free again once it is reset or destroyed."""
    buffers.forget_pipe(core)
    for ids in core.sync.event_ids.values():
        ids.taken = 0


class TPipe(_Arena):
    """Hands out the unified buffer and the event ids. Only one may be live; the kernel's end destroys it."""

    def __init__(self) -> None:
        super().__init__()
        self._live = False
        self.init()

    @call("Init", forms=[])
    def init(self) -> None:
        """Make it live again after `destroy`."""
        core = current()
        if not self._live:
            if core.pipe is not None:
                headline = "a second TPipe is made while the first is live; they share one state, and the chip may hang"
                # One that is merely declared has nothing to lose.
                severity: Severity = "error" if core.pipe.next else "warning"
                fix = f"pass one TPipe around by pointer, or call {spelt(core, 'destroy')} on the first"
                core.report("queue", severity, headline, also=[(core.pipe._site, "made the first")], fix=fix)
            self._live, self._site, core.pipe = True, core.site(), self
            scalars.occupy(core, "TPipe", "pipe")
            registers.reset_state(core)
            core.at_exit.append(self._destroy_at_exit)

    @call("Reset", forms=[])
    def reset(self) -> None:
        """Wait for the freed buffers, and start handing out memory and event ids again."""
        core = current()
        self._release(core)
        _start_afresh(core)
        registers.reset_state(core)

    @call("Destroy", "DestroyWithoutPipeAll", forms=[])
    def destroy(self, barrier: bool = True) -> None:
        """Let go of everything, and with ``barrier`` wait for every pipe."""
        if self._live:
            core, self._live = current(), False
            self._release(core)
            if core.pipe is self:
                core.pipe = None
                _start_afresh(core)
            if barrier:
                flags.barrier(core, None, "destroy", core.site())

    def _destroy_at_exit(self) -> None:
        core = current()
        core.pinned_site, before = self._site, core.pinned_site
        self.destroy()
        core.pinned_site = before

    @call("AllocEventID", forms=[])
    def alloc_event_id(self, event: HardEvent = HardEvent.V_S) -> int:
        """Reserve the lowest free id of an event."""
        core = current()
        event_id = lowest_free_id(core, event)
        core.sync.event_ids[event].taken |= 1 << event_id
        core.sync.allocated.add((event, event_id))
        return event_id

    @call("FetchEventID", forms=[])
    def fetch_event_id(self, event: HardEvent = HardEvent.V_S) -> int:
        """The lowest free id. It is not reserved, so two fetches give the same one."""
        core = current()
        event_id = lowest_free_id(core, event)
        core.sync.fetched.add((event, event_id))
        return event_id

    @call("ReleaseEventID", forms=[])
    def release_event_id(self, id: int, event: HardEvent = HardEvent.V_S) -> None:
        """Give back an id from `alloc_event_id`."""
        core = current()
        if (event, id) not in core.sync.allocated:
            headline = f"release_event_id is given id {id}, which alloc_event_id did not hand out"
            severity: Severity = "warning" if core.sync.event_ids[event].taken >> int(id) & 1 else "note"  # a queue's
            core.report("flag", severity, headline, fix="release only allocated ids: a fetched one needs no release")
        core.sync.allocated.discard((event, id))
        core.sync.event_ids[event].taken &= ~(1 << int(id))

    @call()
    def get_base_addr(self, logic_pos: TPosition | None = None) -> int:
        """0: where the unified buffer starts."""
        return 0


@call("GetTPipePtr", forms=[])
def get_tpipe_ptr() -> TPipe:
    """The live TPipe."""
    core = current()
    if core.pipe is None:
        core.fail("queue", "get_tpipe_ptr is called while no TPipe exists", fix="create a TPipe first")
    pipe: TPipe = core.pipe
    return pipe


@call("PopStackBuffer", forms=[])
def pop_stack_buffer(dtype: Any, position: TPosition = TPosition.VECCALC) -> LocalTensor:
    """The part of the unified buffer that no buffer holds. On arch 2201 it takes in most of the reserved top."""
    core = current()
    start = buffers.round_to_block(buffers.top(core))
    kept = core.chip.ub_reserved if core.traits.compiler_keeps_reserve else _MESSAGE_BYTES
    length = max(core.chip.ub_size - kept - start, 0)
    return local_tensor(as_dtype(dtype), start, length, position)
