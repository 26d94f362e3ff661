"""TQue, TQueBind and TBuf. A queue is a set of buffers and the flags that guard them."""

from __future__ import annotations

from collections import deque
from numbers import Integral
from operator import index as whole_number
from typing import Any

from aicore_sim.calls.declare import call
from aicore_sim.isa.dtypes import DataType, as_dtype
from aicore_sim.isa.enums import HardEvent, TPosition
from aicore_sim.isa.work import BLOCK
from aicore_sim.lowering import buffers, flags
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.legality import illegal, report
from aicore_sim.lowering.state import Flag
from aicore_sim.lowering.tensors import LocalTensor, local_tensor

__all__ = ["TBuf", "TQue", "TQueBind"]

_FREE, _HELD, _QUEUED = "free", "held", "queued"
_new = object.__new__
_MODELLED_IDS = flags.HIDDEN_ID - 1  # the check for needless synchronisation keeps one more for itself


def lowest_free_id(core: Core, event: HardEvent, for_queue: bool = False) -> int:
    count = min(int(core.chip["sync.event_ids"]), flags.HIDDEN_ID)
    # A queue that guards its buffers with mutexes neither uses up the kernel's ids nor meets them.
    first = count if for_queue and core.traits.queues_use_mutexes else 0
    ids = core.sync.event_ids[event]
    event_id = first + (~(ids.taken >> first) & ((ids.taken >> first) + 1)).bit_length() - 1
    limit = _MODELLED_IDS if first else count
    if event_id >= limit:
        headline = f"all {limit - first} ids of HardEvent.{HardEvent(event).name} are in use"
        fix = f"release ids, or use fewer queue buffers: one position can have {limit - first} live ones"
        if not for_queue or event_id >= _MODELLED_IDS:
            core.fail("flag", headline, fix=fix)
        core.report("flag", "error", headline, fix=fix, key=headline)  # go on, as if there were more
    elif for_queue:
        ids.next_for_queue[ids.taken] = flags.flag_of(core, event, event_id)
    return event_id


class Slot:
    """One buffer of a queue."""

    __slots__ = ("address", "blocks", "flag", "ids", "queue", "site", "size", "state")

    def __init__(self, queue: TQueBind, address: int, size: int) -> None:
        self.queue, self.size = queue, size
        self.move_to(address)
        self.state = _FREE
        self.site = -1  # of the latest call on it
        self.flag: Flag | None = None  # set, and not yet waited for

    def move_to(self, address: int) -> None:
        self.address, self.blocks = address, (1 << self.size // BLOCK) - 1 << address // BLOCK

    def signal(self, core: Core, event: HardEvent, origin: str) -> None:
        ids = self.ids = core.sync.event_ids[event]
        flag = ids.next_for_queue.get(ids.taken) or flags.flag_of(core, event, lowest_free_id(core, event, True))
        ids.taken |= 1 << flag.id
        self.flag = flag
        flags.raise_flag(core, flag, origin, self.site)

    def settle(self, core: Core, origin: str, site: int, stale: tuple[int, bool] | None = None) -> None:
        flag = self.flag
        if flag is not None:
            self.flag = None
            flags.await_flag(core, flag, origin, site, stale)
            self.ids.taken &= ~(1 << flag.id)

    def release(self, core: Core) -> None:
        """Its pipe or pool is done with it."""
        core.freed.pop(self.address, None)
        if self.state is _FREE:
            self.settle(core, "destroy", core.site())
        elif self.state is _HELD:
            headline = "a queue buffer is never freed"
            core.report("queue", "warning", headline, remark="takes it", fix="call free_tensor", site=self.site)
        else:
            headline = "a tensor is enqueued and never dequeued, so its flag stays set"
            core.report("queue", "error", headline, fix="call deque, then free_tensor", site=self.site)


def _events(core: Core, src: TPosition, dst: TPosition) -> tuple[HardEvent, HardEvent]:
    """The flags that guard filling a buffer and freeing it."""
    for position in (src, dst):
        if position != TPosition.GM:
            buffers.require_ub(core, position)
    if src == TPosition.GM:
        return HardEvent.MTE2_V, HardEvent.V_MTE2
    if dst == TPosition.GM:
        return HardEvent.V_MTE3, HardEvent.MTE3_V
    return HardEvent.MTE2_MTE3, HardEvent.MTE3_MTE2


class TQueBind:
    """A queue from one position to another. ``depth`` is how many tensors may wait in it.

    Double buffering comes from ``init_buffer``'s count.
    """

    def __init__(
        self, src: TPosition = TPosition.VECIN, dst: TPosition = TPosition.VECIN, depth: int = 0, mask: int = 0
    ) -> None:
        self.src, self.dst, self.depth = TPosition(src), TPosition(dst), depth
        self.position = self.dst if self.src == TPosition.GM else self.src
        self.slots: list[Slot] = []
        self._waiting: deque[Slot] = deque()
        self._cursor = 0

    def attach(self, core: Core, start: int, size: int, count: int) -> None:
        self._filled, self._freed = _events(core, self.src, self.dst)
        self.slots = [Slot(self, start + i * size, size) for i in range(count)]
        self._waiting.clear()
        self._cursor = 0

    @call("AllocTensor", forms=[])
    def alloc_tensor(self, dtype: Any = None, *, tensor: LocalTensor | None = None) -> LocalTensor:
        """Take a free buffer, once its last user is done. Its bytes are undefined.

        Give a type for a new tensor; or, on a queue of depth 0, a tensor to point at the buffer.
        """
        core, slots = current(), self.slots
        if self.depth and type(tensor or dtype) is LocalTensor:
            self.refuse_form("alloc_tensor")
        for _ in slots:
            slot = slots[self._cursor]
            self._cursor = (self._cursor + 1) % len(slots)
            if slot.state is _FREE:
                slot.state, slot.site = _HELD, core.site()
                core.freed.pop(slot.address, None)
                slot.settle(core, "alloc", slot.site, (slot.blocks, len(slots) == 1))
                return self._tensor(slot, tensor or dtype)
        if not slots:
            core.fail("queue", "alloc_tensor on a queue that has no buffers", fix="call init_buffer on it first")
        core.fail(
            "queue",
            f"alloc_tensor would wait for ever: all {len(slots)} of the queue's buffers are in use",
            also=[(slot.site, f"left the buffer at {slot.address:#x} {slot.state}") for slot in slots],
            fix="call free_tensor first, or give the queue more buffers",
        )

    @call("EnQue", forms=[])
    def enque(self, tensor: Any, *rest: Any, src_user_pos: Any = None, dst_user_pos: Any = None) -> bool:
        """Hand a filled buffer on to the next pipe. Positions, before or after the tensor, choose the flag."""
        core = current()
        if rest:
            given = (tensor, *rest)
            tensor, src_user_pos, dst_user_pos = given if isinstance(tensor, LocalTensor) else (rest[1], *given[:2])
        slot = self._slot(core, tensor, "enque")
        if slot.state is _QUEUED:  # the new hand-over takes the place of the last
            self._waiting.remove(slot)
            slot.settle(core, "enque", core.site())
        if self.depth and len(self._waiting) >= self.depth:
            core.fail(
                "queue",
                f"enque on a full queue: its depth is {self.depth}",
                also=[(self._waiting[0].site, "enqueued a tensor that is still waiting")],
                fix="call deque first, or give the queue a greater depth",
            )
        slot.state, slot.site = _QUEUED, core.site()
        self._waiting.append(slot)
        slot.signal(
            core, self._filled if src_user_pos is None else _events(core, src_user_pos, dst_user_pos)[0], "enque"
        )
        return True

    @call("DeQue", forms=[])
    def deque(
        self,
        dtype: Any = None,
        src_user_pos: Any = None,
        dst_user_pos: Any = None,
        *,
        tensor: LocalTensor | None = None,
    ) -> LocalTensor:
        """Take the oldest buffer that was handed on, once it is filled. It takes a type or a tensor."""
        core, wanted = current(), tensor or dtype
        if self.depth and type(wanted) is LocalTensor:
            self.refuse_form("deque")
        if not self._waiting:
            core.fail("queue", "deque on an empty queue", fix="call enque first, on this same queue")
        if not self.depth and isinstance(wanted, LocalTensor) and wanted.slot in self._waiting:
            self._waiting.remove(slot := wanted.slot)
        else:
            slot = self._waiting.popleft()
        slot.state, slot.site = _HELD, core.site()
        slot.settle(core, "deque", slot.site)
        return self._tensor(slot, wanted)

    @call("FreeTensor", forms=[])
    def free_tensor(self, tensor: LocalTensor) -> None:
        """Give a buffer back. Its next user waits for the work that is issued so far."""
        core = current()
        slot = self._slot(core, tensor, "free_tensor")
        slot.state, slot.site = _FREE, core.site()
        if slot.size:  # an empty buffer has the address of the next one
            core.freed[slot.address] = slot.site
        slot.signal(core, self._freed, "free")

    @call("FreeAllEvent", forms=[])
    def free_all_event(self) -> None:
        """Wait for the flags of the freed buffers, so that other queues can have their event ids."""
        core = current()
        for slot in self.slots:
            if slot.state is _FREE:
                slot.settle(core, "destroy", core.site())

    @call("GetTensorCountInQue", forms=[])
    def get_tensor_count_in_que(self) -> int:
        """How many tensors are enqueued and not yet dequeued."""
        return len(self._waiting)

    @call("HasTensorInQue", forms=[])
    def has_tensor_in_que(self) -> bool:
        """Whether `deque` has a tensor to give."""
        return bool(self._waiting)

    @call("VacantInQue", forms=[])
    def vacant_in_que(self) -> bool:
        """Whether `enque` has room."""
        return len(self._waiting) < self.depth

    @call("HasIdleBuffer", forms=[])
    def has_idle_buffer(self) -> bool:
        """Whether `alloc_tensor` has a buffer to give."""
        return any(slot.state is _FREE for slot in self.slots)

    def refuse_form(self, name: str) -> None:
        """The forms that work in place are for a depth of 0, and the others for any other."""
        used, wanted = ("in place", "returns a tensor") if self.depth else ("returning a tensor", "works in place")
        headline = f"{name} {used} does not compile for a queue of depth {self.depth}"
        report(current(), illegal(headline, f"use the form that {wanted}, or a depth of {int(not self.depth)}"))

    def _tensor(self, slot: Slot, wanted: Any) -> LocalTensor:
        if type(wanted) is LocalTensor:
            tensor, dtype = wanted, wanted.dtype
        elif wanted is None:
            raise TypeError("give the element type, such as asc.float32")
        else:
            tensor, dtype = _new(LocalTensor), wanted if type(wanted) is DataType else as_dtype(wanted)
        return tensor.point(dtype, slot.address, slot.size, slot.address + slot.size, self.position, slot)

    def _slot(self, core: Core, tensor: LocalTensor, name: str) -> Slot:
        slot: Slot | None = tensor.slot
        if slot is None or slot.queue is not self:
            also = [(slot.site, "took it from another queue")] if slot else []
            fix = "pass the tensor to the queue whose alloc_tensor gave it"
            headline = f"{name} is given a tensor that is not this queue's"
            if slot is None or name != "free_tensor":
                core.fail("queue", headline, also=also, fix=fix)
            core.report("queue", "error", headline, also=also, fix=fix)  # the library frees it all the same
        if slot.state is not _HELD:
            fix = "call deque first" if slot.state is _QUEUED else "free a tensor once, and take it again to reuse it"
            headline = f"{name} is given a tensor that is already {slot.state}"
            also = [(slot.site, f"left it {slot.state}")]
            if (name, slot.state) != ("enque", _QUEUED):
                core.fail("queue", headline, also=also, fix=fix)
            core.report("queue", "error", headline, also=also, fix="enque it once, after its last load")
        return slot


class TQue(TQueBind):
    """A queue for loads (VECIN) or for stores (VECOUT). ``depth`` is how many tensors may wait in it."""

    def __init__(self, pos: TPosition = TPosition.VECIN, depth: int = 1, mask: int = 0) -> None:
        # The vendor's library gives a VECCALC queue the flags of a VECIN one.
        src, dst = (pos, TPosition.GM) if pos == TPosition.VECOUT else (TPosition.GM, pos)
        super().__init__(src, dst, depth)


class TBuf:
    """Plain memory. It synchronises nothing."""

    def __init__(self, pos: TPosition = TPosition.VECCALC) -> None:
        self.position = TPosition(pos)
        self.address, self.size = -1, 0

    def attach(self, core: Core, start: int, size: int, count: int) -> None:
        buffers.require_ub(core, self.position)
        self.address, self.size = start, size

    @call("Get", forms=[])
    def get(self, dtype: Any, len: int | None = None, shape: Any = None) -> LocalTensor:
        """The whole buffer as a tensor, or its first ``len`` elements."""
        tensor = self._part(as_dtype(dtype), 0, self.size)
        if isinstance(len, Integral):
            self._check_fits(int(len) * tensor.dtype.bits // 8)
            tensor.set_size(int(len))
        return tensor

    @call("GetWithOffset", forms=[])
    def get_with_offset(self, size: int, buf_offset: int, dtype: Any) -> LocalTensor:
        """A tensor of ``size`` elements, from byte ``buf_offset``."""
        dtype, size, buf_offset = as_dtype(dtype), whole_number(size), whole_number(buf_offset)
        if buf_offset % BLOCK:
            current().fail("alignment", f"the offset {buf_offset} is no multiple of 32 bytes", fix="round it up")
        self._check_fits(buf_offset + size * dtype.bits // 8)
        return self._part(dtype, buf_offset, size * dtype.bits // 8)

    alloc_tensor = get

    def free_tensor(self, tensor: LocalTensor) -> None:
        """pyasc kernels call this; there is nothing to hand back."""

    def _part(self, dtype: Any, offset: int, length: int) -> LocalTensor:
        core = current()
        if self.address < 0:
            core.fail("queue", "a TBuf is used before it has memory", fix="call init_buffer on it first")
        core.port.spend(int(core.chip["scalar.get_buffer"]))
        return local_tensor(dtype, self.address + offset, length, self.position)

    def _check_fits(self, end: int) -> None:
        if end > self.size and self.address >= 0:
            headline = f"the tensor would end at byte {end} of a TBuf of {self.size}"
            current().report("bounds", "error", headline, fix="give init_buffer a greater size")
