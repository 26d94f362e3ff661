"""Memory-based calls. Architecture 3510 has no such instructions: its library runs a register function for each."""

from __future__ import annotations

from collections.abc import Iterable

from aicore_sim.isa.elementwise import OPCODES
from aicore_sim.isa.work import BLOCK, REPEAT, Stream, VectorWork
from aicore_sim.machine.vector3510.banks import bank_use
from aicore_sim.machine.vector3510.nodes import STORE_TO_LOAD, Node
from aicore_sim.machine.vector3510.recipes import recipe
from aicore_sim.machine.vector3510.unit import STORE, VectorUnit

_MOVES = ("copy", "brcb", "get_cmp_mask", "set_cmp_mask")
_MASK_RESULTS = ("update_mask", "compare", "compare_scalar")
# The library's routines for these are longer than the loop that stands for them here.
_SKETCHED = ("gather_mask", "interleave", "deinterleave", "rsqrt", "cast_deq", "add_deq_relu")
_LANEWISE_SUM_REPEATS = 4  # up to this many, ReduceSum adds whole vectors and reduces once


class _Function:
    """A register function under construction. Each method returns the number of the node that holds its result."""

    def __init__(self, work: VectorWork, unit: VectorUnit) -> None:
        self.work, self.unit = work, unit
        self.nodes: list[Node] = []
        self.assumed = work.op in _SKETCHED
        self.reads = [stream for stream in work.streams if not stream.write]
        self.writes = [stream for stream in work.streams if stream.write]

    def compute(self, op: str, *sources: int) -> int:
        chain, assumed, _ = recipe(self.unit, op, self.work.dtype, self.work.source_dtype)
        self.assumed |= assumed
        for operation in chain:
            register = op not in _MASK_RESULTS and operation.unit != STORE
            sources = (self._add(Node(operation, tuple(set(sources)), register)),)
        return sources[0]

    def access(self, stream: Stream, repeat: int, *sources: int, write: bool = False) -> int:
        strided = self.work.form != "count" or stream.block_stride != BLOCK
        address, size = stream.address + repeat * stream.repeat_stride, stream.blocks * BLOCK
        use = bank_use(self.unit, address, size, stream.block_stride // BLOCK if strided else None)
        return self._add(Node(self.unit.operations["store" if write else "load"], tuple(set(sources)), not write, use))

    def store(self, repeat: int, *sources: int) -> None:
        for stream in self.writes:
            self.access(stream, repeat, *sources, write=True)

    def barrier(self) -> None:
        self._add(Node(self.unit.operations["barrier"], (), False, fence=STORE_TO_LOAD))

    def masks(self) -> Iterable[tuple[int, int]]:
        """Each repeat and its mask. A count is turned into a new mask on every trip."""
        mask = -1
        for repeat in range(self.work.repeats):
            if mask < 0 or self.work.form != "normal":
                mask = self.compute("update_mask")
            yield repeat, mask

    def _add(self, node: Node) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1


def expand_call(work: VectorWork, unit: VectorUnit) -> tuple[list[Node], tuple[str, ...]]:
    """The instructions of the library's function, and the call's name if its timing is assumed."""
    function = _Function(work, unit)
    _SHAPES.get(work.op, _each_repeat)(function)
    return function.nodes, (work.op,) if function.assumed else ()


def _each_repeat(function: _Function) -> None:
    work = function.work
    for repeat, mask in function.masks():
        if work.op in OPCODES and work.form != "count":
            function.barrier()  # a repeat may read what the one before it wrote
        values = [function.access(stream, repeat) for stream in function.reads]
        if work.op not in _MOVES:
            values = [function.compute(work.op, *values, mask)]
        function.store(repeat, *values, mask)


def _duplicate(function: _Function) -> None:
    if function.reads:
        value = function.compute("broadcast", function.access(function.reads[0], 0))
    else:
        value = function.compute("duplicate")
    for repeat, mask in function.masks():
        function.store(repeat, value, mask)


def _count_up(function: _Function) -> None:
    value = function.compute("arange")
    for repeat, mask in function.masks():
        function.store(repeat, value, mask)
        value = function.compute("adds", value, mask)


def _indexed(function: _Function) -> None:
    """A gather loads its offsets and stores its values; a scatter loads both."""
    plain = Stream("offsets", False, 0)
    scatters = function.work.op == "scatter"
    for repeat, mask in function.masks():
        offsets = function.compute("shift_rights", function.access(plain, repeat), mask)
        if scatters:
            function.compute("scatter", offsets, function.access(plain, repeat), mask)
        else:
            function.store(repeat, function.compute(function.work.op, offsets, mask), mask)


def _fold(function: _Function, op: str, total: int | None) -> None:
    """Combine the repeats lane by lane, then reduce the one vector."""
    for repeat, mask in function.masks():
        value = function.access(function.reads[0], repeat)
        total = value if total is None else function.compute("select", function.compute(op, total, value, mask), total)
    if total is not None:
        _store_result(function, function.compute("whole_reduce_sum" if op == "add" else "whole_reduce_max", total))


def _store_result(function: _Function, value: int, element: int = 0) -> None:
    address = element * (REPEAT // function.work.lanes)
    function.access(Stream("result", True, address, blocks=1), 0, value, write=True)


def _extreme(function: _Function) -> None:
    best, compute = function.compute("duplicate"), function.compute
    if not any(stream.role == "index" for stream in function.writes):
        _fold(function, "max", best)
        return
    place = places = compute("arange")
    for repeat, mask in function.masks():  # each lane keeps its best value, and where it was
        better = compute("select", compute("max", best, function.access(function.reads[0], repeat), mask), best)
        place = compute("select", places, place, compute("compare", best, better))
        best, places = better, compute("adds", places)
    top = compute("whole_reduce_max", best)
    _store_result(function, top)
    winners = compute("squeeze", place, compute("compare", best, compute("broadcast", top)))
    _store_result(function, compute("sub", compute("whole_reduce_min", winners, compute("compare", winners))), 1)


def _sum(function: _Function) -> None:
    work = function.work
    if work.repeats <= (1 if work.form == "normal" else _LANEWISE_SUM_REPEATS):
        _fold(function, "add", None)
        return
    source, repeats = function.reads[0], work.repeats
    while True:  # a sum per vector goes to scratch, until one is left
        for repeat in range(repeats):
            mask = function.compute("update_mask")
            _store_result(function, function.compute("whole_reduce_sum", function.access(source, repeat), mask), repeat)
        if repeats == 1:
            return
        function.barrier()
        source, repeats = Stream("scratch", False, 0), -(-repeats // max(work.lanes, 2))


_SHAPES = {
    "duplicate": _duplicate,
    "create_vec_index": _count_up,
    "gather": _indexed,
    "gatherb": _indexed,
    "scatter": _indexed,
    "reduce_max": _extreme,
    "reduce_min": _extreme,
    "reduce_sum": _sum,
}


def direct_cycles(work: VectorWork, unit: VectorUnit) -> int | None:
    """The time of a call that is a single instruction with a documented rate, or None for any other call."""
    if work.op in ("sort32", "mrg_sort"):
        passes = work.active / unit.chip["vf_direct.sort"]
    elif work.op in ("data_copy", "transpose", "trans_data_to_5hd"):
        passes = work.active * (REPEAT / work.lanes) / unit.chip["vf_direct.move"]
    else:
        return None
    return round(passes) + unit.operations["load"].latency + unit.operations["store"].latency
