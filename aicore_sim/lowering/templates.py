"""Build and check an instruction template. This happens once for each distinct call."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from aicore_sim.isa.dtypes import Array, DataType
from aicore_sim.isa.instruction import COMPUTE, UB, Access, Effect, Instruction, V
from aicore_sim.isa.lanes import Lanes, Walk, walk
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.work import BLOCK, REPEAT, Stream, VectorWork
from aicore_sim.lowering import buffers
from aicore_sim.lowering.core import Core
from aicore_sim.lowering.forms import Form
from aicore_sim.lowering.legality import Fault as Fault
from aicore_sim.lowering.legality import Operands, Takes, spelt, stop
from aicore_sim.lowering.narrowing import Field
from aicore_sim.lowering.tensors import LocalTensor

# On 3510 the repeat forms keep scratch in the reserved top of the unified buffer, but for these when given a mask.
_NO_SCRATCH = frozenset(
    {"and", "or", "not", "ands", "ors", "shift_left", "shift_right", "shift_right_round", "cast", "copy", "duplicate"}
    | {"compare", "compare_scalar", "select", "reduce_max", "reduce_min", "reduce_sum"}
    | {"create_vec_index", "gather", "gatherb", "scatter"}
)
_EMULATED = "3510 emulates the repeat forms of memory-based calls, and no published figure confirms our time for them."


class _ShortOverread(Fault):
    """A read of less than a repeat past a tensor. The vendor's library does so where a call takes whole repeats."""


class Template(NamedTuple):
    instruction: Instruction | None  # None when the call does nothing
    faults: tuple[Fault, ...] = ()
    uses_reserved: bool = False
    queue_buffers: tuple[int, ...] = ()  # the addresses of those that its operands lie in


def issue(core: Core, template: Template, address: int = 0, value: Any = None) -> None:
    instruction, faults, uses_reserved, queue_buffers = template
    for buffer in queue_buffers:
        if buffer in core.freed:
            headline = "a tensor is used after free_tensor, when the queue's flag no longer protects it"
            freeing, fix = core.freed[buffer], "free it after its last use"
            core.report("queue", "warning", headline, also=[(freeing, "freed it")], fix=fix, key=(headline, freeing))
    for fault in faults:
        code, severity, headline, remark, fix = fault
        if isinstance(fault, _ShortOverread) and core.site() in core.launch.findings.library_sites:
            severity = "warning"  # which the log makes a note
        core.report(code, severity, headline, remark=remark, fix=fix)
    if instruction is not None:
        if uses_reserved:
            buffers.use_reserved(core, instruction.op)
        core.emit(instruction, address, value)


class Operand(NamedTuple):
    role: str
    walk: Walk
    address: int
    dtype: DataType

    def read(self, memory: Memory) -> Array:
        return self.walk.read(memory, self.address, self.dtype.dtype)

    def write(self, memory: Memory, values: Array) -> None:
        self.walk.write(memory, self.address, self.dtype.dtype, values)


class Builder:
    """Collects a call's operands, checking each against the unified buffer and its own tensor."""

    def __init__(self, core: Core, op: str, call: str = "") -> None:
        """``op`` names the instruction, and ``call`` the Python call, if that differs."""
        self.core, self.op, self.call = core, op, call or op
        self.name = spelt(core, self.call)  # for findings
        self.accesses: list[Access] = []
        self.streams: list[Stream] = []
        self.faults: list[Fault] = []
        self.queue_buffers: tuple[int, ...] = ()

    def allow(self, takes: Takes, operands: Operands, form: Form | None = None, *, goes_on: bool = False) -> None:
        """Hold the call to its declaration. ``goes_on`` says that we can compute it even if it is illegal."""
        if fault := takes.fault(self.core, self.call, operands, form is not None and form.kind != "count"):
            self.refuse(fault, goes_on)

    def refuse(self, fault: Fault, goes_on: bool) -> None:
        if not goes_on:
            stop(self.core, fault)
        self.faults.append(fault)

    def fit(self, field: Field, name: str, value: int, matters: bool = True, spelling: str = "the field") -> int:
        """The value that the chip sees in this field. If that is another, and it matters, the call earns an error."""
        if matters and field.cut(value) != value:
            self.faults.append(field.fault(self.core, f"{self.name}: {name}", value, spelt(self.core, spelling)))
        return field.cut(value)

    def fit_strides(self, form: Form, lanes: Lanes, fields: Mapping[str, Field]) -> Form:
        """The same for a form's strides. ``fields`` are in their order: each operand's block and repeat stride."""
        several_blocks = lanes.active > 0 and lanes.bits.bit_length() > lanes.width // 8
        kinds = itertools.cycle([("a block stride", several_blocks), ("a repeat stride", lanes.repeats > 1)])
        given = zip(fields.items(), form.strides, kinds, strict=False)
        strides = (self.fit(field, kind, value, matters, name) for (name, field), value, (kind, matters) in given)
        return form._replace(strides=tuple(strides))

    def require_dtype(self, dtype: DataType, allowed: Collection[DataType]) -> None:
        if dtype not in allowed:
            chip = self.core.chip
            names = ", ".join(sorted(known.name for known in allowed))
            headline = (
                f"{self.name} does not {f'take {dtype}' if allowed else 'exist'} on {chip.name} (arch {chip.arch})"
            )
            self.core.fail("unsupported", headline, fix=f"cast to one of {names}" if allowed else "")

    def require_same_dtype(self, *tensors: LocalTensor) -> None:
        if len({tensor.dtype for tensor in tensors}) > 1:
            types = " and ".join(dict.fromkeys(tensor.dtype.name for tensor in tensors))
            self.core.fail(
                "unsupported", f"{self.name} cannot mix {types}", fix="cast or reinterpret_cast an operand first"
            )

    def require_range(self, name: str, value: int, highest: int, lowest: int = 0) -> None:
        if not lowest <= value <= highest:
            self.core.fail("bounds", f"{self.name}: {name} is {value}, and the hardware takes {lowest} to {highest}")

    def lanes(self, form: Form, width: int) -> Lanes:
        """The call's active elements. An absurd count stops here, before anything is laid out for it."""
        if form.kind != "normal" and not 0 <= form.mask <= 8 * self.core.chip.ub_size:
            self.core.fail("bounds", f"{self.name} is given a count of {form.mask}, which no unified buffer can hold")
        if form.kind == "normal" and form.repeats and form.mask >> width:
            self._check_ignored_lanes(form, width)
        return form.lanes(width)

    def _check_ignored_lanes(self, form: Form, width: int) -> None:
        """Kernels often reuse a full mask for wider types, so only a call that seems to need those lanes is blamed."""
        asked = form.mask.bit_length()
        spaced_for_them = form.repeats > 1 and BLOCK * min(form.strides[1::2], default=0) * width >= REPEAT * asked
        if not form.mask & ((1 << width) - 1):
            headline = f"{self.name} does nothing: its mask enables only lanes beyond the {width} of a repeat"
            self.faults.append(
                Fault("mask", "warning", headline, "", "a mask's words are [low, high]: put the bits in the low one")
            )
        elif form.mask_is_number and (asked > width * form.repeats or spaced_for_them):
            given = f"{asked} or more" if asked == 256 else asked
            headline = f"{self.name} ignores its mask of {given} beyond the {width} lanes of a repeat"
            self.faults.append(Fault("mask", "warning", headline, "", "use more repeats, or the form with a count"))

    def place(self, role: str, tensor: LocalTensor, alignment: int = BLOCK) -> None:
        """Check where an operand starts. The hardware does so even when the mask is empty."""
        address, size = tensor.address, self.core.chip.ub_size
        if not 0 <= address < size:
            headline = f"{self.name}: {role} starts at {address:#x}, outside the unified buffer of {size} bytes"
            self.core.fail("bounds", headline, fix="skip the call when there is nothing to do, or correct the offset")
        if address % alignment:
            self.core.fail(
                "alignment",
                f"{self.name}: {role} starts at byte {address} ({address:#x}), and it must be {alignment}-byte aligned",
                remark="uses it",
                also=[(tensor.site, "made the view")] if tensor.site >= 0 else [],
                fix=f"round its offset up to a multiple of {alignment} bytes",
            )

    def touch(self, tensor: LocalTensor, access: Access) -> None:
        """Add an access to the unified buffer, made through this tensor."""
        verb, size = "writes" if access.write else "reads", self.core.chip.ub_size
        remark = f"{verb} UB {access.start:#x}..{access.stop - 1:#x}"
        fix = "reduce the count or the strides, or make the buffer larger"
        if access.start < 0 or access.stop > size:
            headline = f"{self.name} {verb} {access.role} outside the unified buffer of {size} bytes"
            self.core.fail("bounds", headline, remark=remark, fix=fix)
        if access.stop > tensor.limit:
            headline = f"{self.name} {verb} {access.stop - tensor.limit} bytes past the end of {access.role}"
            kind = Fault if access.write or access.stop - tensor.limit >= REPEAT else _ShortOverread
            self.faults.append(kind("bounds", "error", headline, remark, fix))
        elif access.start < tensor.base:
            headline = f"{self.name} {verb} {tensor.base - access.start} bytes before the start of {access.role}"
            self.faults.append(Fault("bounds", "error", headline, remark, "keep the view's offset within the tensor"))
        if tensor.slot is not None and tensor.slot.address not in self.queue_buffers:
            self.queue_buffers += (tensor.slot.address,)
        self.accesses.append(access)

    def dense(self, role: str, tensor: LocalTensor, size: int, write: bool, alignment: int = BLOCK) -> None:
        """An operand of ``size`` consecutive bytes."""
        self.place(role, tensor, alignment)
        if size:
            self.touch(tensor, Access(UB, write, tensor.address, tensor.address + size, None, False, role))

    def scalar(self, tensor: LocalTensor, may_overlap: bool = False) -> None:
        """An operand of which only the first element is read. The destination must have been placed."""
        if not may_overlap and any(each.write and each.start <= tensor.address < each.stop for each in self.accesses):
            headline = f"{self.name}: its scalar lies within dst, which the manual forbids"
            self.faults.append(Fault("overlap", "warning", headline, "", "keep the scalar in another buffer"))
        self.dense("scalar", tensor, tensor.dtype.size, write=False, alignment=tensor.dtype.size)

    def operand(
        self, role: str, tensor: LocalTensor, lanes: Lanes, strides: tuple[int, ...], write: bool, read: bool = False
    ) -> Operand:
        """An operand that follows the lanes. ``strides`` is its block and repeat stride, or empty if contiguous."""
        self.place(role, tensor)
        size = tensor.dtype.size
        for stride in strides:
            self.require_range(f"a stride of {role}", stride, 0xFFFF)
        block, repeat = (BLOCK * int(strides[0]), BLOCK * int(strides[1])) if strides else (BLOCK, lanes.width * size)
        path = walk(lanes, size, block, repeat)
        if write and not block and lanes.active and lanes.per_repeat * size > BLOCK:
            headline = f"{self.name}: {role} has a block stride of 0, so which block's result stays is undefined"
            self.faults.append(Fault("overlap", "warning", headline, "", "give it a block stride of 1 or more"))
        if lanes.active:
            for writes in [False] * (read or not write) + [True] * write:
                self.touch(tensor, path.access(tensor.address, writes, role))
                self.streams.append(path.stream(tensor.address, writes, role))
        return Operand(role, path, tensor.address, tensor.dtype)

    def vector(
        self,
        form: Form,
        lanes: Lanes,
        dtype: DataType,
        source_dtype: DataType,
        effect: Effect | None,
        *,
        bitwise: bool = False,
        uses_reserved: bool = False,
    ) -> Template:
        if not lanes.active:
            if form.kind == "normal" and not lanes.repeats:
                fix = "skip the call when there is no work, and check any repeat count taken modulo 255"
                self.faults.append(Fault("mask", "note", f"{self.name} has 0 repeats, so it does nothing", "", fix))
            return Template(None, tuple(self.faults))
        streams = tuple(self.streams)
        work = VectorWork(
            self.op,
            dtype.name,
            source_dtype.name,
            lanes.repeats,
            lanes.width,
            lanes.active,
            streams,
            form.kind,
            form.sets_mask,
            self.core.inserter is not None,
        )
        instruction = Instruction(self.op, V, COMPUTE, work, tuple(self.accesses), effect, dtype.name, bitwise)
        if self.core.traits.runs_calls_on_registers and form.kind != "count":
            self.core.note(_EMULATED)
            uses_reserved |= self.op not in _NO_SCRATCH or (form.kind == "counter" and not form.sets_mask)
        return Template(instruction, tuple(self.faults), uses_reserved, self.queue_buffers)


def width_of(*dtypes: DataType) -> int:
    """Elements in a repeat: the widest type decides."""
    return REPEAT // max(dtype.size for dtype in dtypes)
