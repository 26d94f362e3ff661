"""Who holds which part of the unified buffer."""

from __future__ import annotations

from aicore_sim.isa.enums import TPosition
from aicore_sim.isa.work import BLOCK
from aicore_sim.lowering.core import Core
from aicore_sim.record.run import Buffer

UB_POSITIONS = (TPosition.VECIN, TPosition.VECOUT, TPosition.VECCALC)
_TABLE_ROWS = 40


def round_to_block(size: int) -> int:
    return -(-int(size) // BLOCK) * BLOCK


def require_ub(core: Core, position: TPosition) -> None:
    if position not in UB_POSITIONS:
        headline = f"TPosition.{TPosition(position).name} is not in the unified buffer; cube memories are not modelled"
        core.fail("unsupported", headline, fix="use VECIN, VECOUT or VECCALC")


def claim(core: Core, start: int, size: int, count: int, owner: str, position: TPosition) -> None:
    """Record a buffer. The same bytes claimed again, as in a loop, stay one entry."""
    if (start, size * count) not in core.buffers:
        if size < 0:
            core.fail("bounds", f"a {owner} of {size} bytes is asked for", fix="give it a size of zero or more")
        buffer = Buffer(core.index, start, size, count, owner, TPosition(position).name, core.site())
        core.buffers[start, size * count] = buffer
        core.launch.buffers.append(buffer)


def allocate(core: Core, start: int, size: int, count: int, owner: str, position: TPosition) -> None:
    """Record a buffer, and stop if it does not fit. On 2201 real kernels use the reserved top too."""
    claim(core, start, size, count, owner, position)
    wanted, capacity = start + size * count, core.chip.ub_size
    if wanted > capacity:
        core.fail(
            "capacity",
            f"the unified buffer is full: {_kib(wanted)} wanted of {_kib(capacity)} on {core.chip.name}",
            remark=f"asks for {count} x {size} bytes",
            detail=table(core),
            fix=f"free at least {wanted - capacity} bytes, with smaller tiles or fewer buffers",
        )
    if core.traits.compiler_keeps_reserve and wanted > (usable := capacity - core.chip.ub_reserved):
        core.report(
            "capacity",
            "error",
            f"the buffers take {_kib(wanted)}, and the compiler reserves all above {_kib(usable)} on {core.chip.name}",
            remark=f"asks for {count} x {size} bytes",
            detail=table(core),
            fix=f"free {wanted - usable} bytes; or, if you compile with the reserve disabled, set ub.reserved to 0",
            key="the reserved top",
        )


def forget_pipe(core: Core) -> None:
    core.buffers = {key: buffer for key, buffer in core.buffers.items() if buffer.owner == "LocalTensor"}
    core.clear_of_reserve = -1


def top(core: Core) -> int:
    """The end of the highest buffer."""
    return max((start + size for start, size in core.buffers), default=0)


def use_reserved(core: Core, call: str) -> None:
    """Report a buffer that lies where this call keeps its scratch."""
    limit = core.chip.ub_size - core.chip.ub_reserved
    if limit == core.chip.ub_size or core.clear_of_reserve == len(core.buffers):
        return
    for buffer in core.buffers.values():
        if buffer.owner != "TBufPool" and buffer.start + buffer.size * buffer.count > limit:
            core.report(
                "capacity",
                "error",
                f"{call} uses the reserved top of the unified buffer (from {limit:#x}), and a buffer lies there",
                remark="may overwrite it",
                also=[(buffer.site, f"UB {buffer.start:#x}..{buffer.start + buffer.size * buffer.count - 1:#x}")],
                detail=table(core),
                fix=f"keep all buffers within {_kib(limit)}",
            )
            return
    core.clear_of_reserve = len(core.buffers)


def table(core: Core) -> str:
    rows = [f"{'start':>8} {'bytes':>8}  buffer"]
    for buffer in list(core.buffers.values())[-_TABLE_ROWS:]:
        what = f"{buffer.owner} {buffer.position}, {buffer.count} x {buffer.size}"
        rows.append(f"{buffer.start:>#8x} {buffer.size * buffer.count:>8}  {what}  {core.sites.label(buffer.site)}")
    return "\n".join(rows)


def _kib(size: int) -> str:
    return f"{size / 1024:.6g} KiB"
