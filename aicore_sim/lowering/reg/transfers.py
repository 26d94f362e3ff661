"""The register API's loads, stores and barrier."""

from __future__ import annotations

from typing import Any

from aicore_sim.isa.dtypes import DataType
from aicore_sim.isa.reg.function import REGISTER_BYTES
from aicore_sim.isa.work import BLOCK
from aicore_sim.lowering.reg.compute import lanes, masks, type_of
from aicore_sim.lowering.reg.operands import (
    MaskReg,
    Number,
    Pointer,
    Register,
    RegTensor,
    UnalignReg,
    offset_value,
    pointer,
)
from aicore_sim.lowering.reg.options import LoadDist, MaskDist, MemType, StoreDist
from aicore_sim.lowering.reg.trace import Cursor, active
from aicore_sim.lowering.tensors import LocalTensor

Address = Pointer | Cursor | LocalTensor
_BLOCK_COPY = ("DATA_BLOCK_COPY",)


def _transfer(
    form: tuple[Any, ...],
    results: tuple[Register, ...],
    operands: tuple[Register, ...],
    address: Address,
    post_update: Number | None = None,
    unit: int = 0,
    count: Number = 0,
) -> None:
    """`post_update` counts `unit` bytes, or else the address's elements."""
    if isinstance(address, Cursor):
        advance = 0 if post_update is None else offset_value(post_update) * (unit or address.dtype.size)
        active().record(form, results, operands, at=address, count=count, counter=address, advance=advance)
    elif post_update is None:
        active().record(form, results, operands, at=pointer(address), count=count)
    else:
        raise TypeError(f"reg.{form[0]} moves its address along here, so give it a reg.Cursor(pointer)")


def _dist(dist: Any, kind: type[LoadDist | StoreDist | MaskDist]) -> tuple[str]:
    if dist is not None and not isinstance(dist, kind):
        raise TypeError(f"dist is a reg.{kind.__name__} here, not {dist!r}")
    return ("NORM",) if dist is None else (dist.name.removeprefix("DIST_"),)


def _element_type(address: Address) -> DataType:
    return address.dtype if isinstance(address, Cursor) else pointer(address).dtype


def _stream(op: str, register: Any) -> UnalignReg:
    if type(register) is not UnalignReg:
        raise TypeError(f"reg.{op} takes a reg.UnalignReg here, not {type(register).__name__}")
    return register


def load_align(
    dst: Register,
    *rest: Any,
    dist: LoadDist | MaskDist | None = None,
    post_update: Number | None = None,
    block_stride: int | None = None,
) -> None:
    """`(dst, src)`, `(dst0, dst1, src)` to de-interleave, or `(dst, src, mask, block_stride=k)`. dst may be a mask.

    `post_update` moves a Cursor by that many elements; in the strided form, by that many blocks.
    """
    op = "load_align"
    if len(rest) != 1 + (block_stride is not None or (bool(rest) and isinstance(rest[0], Register))):
        raise TypeError("reg.load_align takes (dst, src), (dst0, dst1, src) or (dst, src, mask, block_stride=k)")
    if type(dst) is MaskReg:
        _transfer((op, _element_type(rest[0]), None, _dist(dist, MaskDist)), (dst,), (), rest[0], post_update)
    elif block_stride is not None:
        form = op, type_of(op, dst), None, _BLOCK_COPY, int(block_stride)
        _transfer(form, (dst,), masks(op, rest[1]), rest[0], post_update, BLOCK)
    else:
        results = (dst, *rest[:-1])
        _transfer((op, type_of(op, *results), None, _dist(dist, LoadDist)), results, (), rest[-1], post_update)


def store_align(
    dst: Address,
    *registers: Register,
    dist: StoreDist | MaskDist | None = None,
    post_update: Number | None = None,
    block_stride: int | None = None,
) -> None:
    """`(dst, src, mask)`, `(dst, src0, src1, mask)` to interleave, or `(dst, mask)` to store a mask register."""
    op = "store_align"
    if not 1 <= len(registers) <= 3 - (block_stride is not None):
        raise TypeError("reg.store_align takes (dst, src, mask), (dst, src0, src1, mask) or (dst, mask)")
    masks(op, registers[-1])
    if len(registers) == 1:
        mode = ("NORM",) if _dist(dist, MaskDist) == ("NORM",) else ("PACK",)
        _transfer((op, _element_type(dst), None, mode), (), registers, dst, post_update)
    elif block_stride is not None:
        form = op, type_of(op, registers[0]), None, _BLOCK_COPY, int(block_stride)
        _transfer(form, (), registers, dst, post_update, BLOCK)
    else:
        _transfer((op, type_of(op, *registers[:-1]), None, _dist(dist, StoreDist)), (), registers, dst, post_update)


def load_unalign_pre(stream: UnalignReg, src: Address) -> None:
    _transfer(("load_unalign_pre", _element_type(src)), (_stream("load_unalign_pre", stream),), (), src)


def load_unalign(dst: RegTensor, stream: UnalignReg, src: Address, post_update: Number | None = None) -> None:
    op = "load_unalign"
    _transfer((op, type_of(op, dst)), (dst, _stream(op, stream)), (stream,), src, post_update)


def load(dst: RegTensor, src: Address) -> None:
    """A whole register, from any element's address."""
    stream = UnalignReg()
    load_unalign_pre(stream, src)
    load_unalign(dst, stream, src)


def store_unalign(dst: Address, src: Register, stream: UnalignReg, count: Number | None = None) -> None:
    """Stores `count` elements and moves the Cursor past them. With no count, stores what the latest `squeeze` kept,
    at the offset in the AR register. A mask register is stored as one bit for each of `dst`'s lanes."""
    op, dtype = "store_unalign", _element_type(dst)
    registers = (_stream(op, stream),), (src, stream)
    if type(src) is MaskReg:
        _transfer((op, dtype), *registers, dst, REGISTER_BYTES // 8 // dtype.size, unit=1)
    elif count is None:
        _transfer((op, type_of(op, src), None, ("AR", "POST_MODE_UPDATE")), *registers, dst)
    else:
        _transfer((op, type_of(op, src)), *registers, dst, count, count=offset_value(count) * dtype.size)


def store_unalign_post(dst: Address, stream: UnalignReg, post_update: Number | None = None) -> None:
    op = "store_unalign_post"
    _transfer((op, _element_type(dst)), (_stream(op, stream),), (stream,), dst, post_update)


def store(dst: Address, src: RegTensor, count: Number | None = None) -> None:
    """The first `count` elements, or all, to any element's address."""
    stream, dtype = UnalignReg(), type_of("store", src)
    count = lanes(dtype) if count is None else offset_value(count)
    _transfer(("store_unalign", dtype), (stream,), (src, stream), dst, count=count * dtype.size)
    store_unalign_post(dst if isinstance(dst, Cursor) else pointer(dst) + count, stream)


def gather(dst: RegTensor, src: Address | RegTensor, index: RegTensor, mask: MaskReg | None = None) -> None:
    """From memory under a mask, or from another register. Indices count elements."""
    if isinstance(src, RegTensor):
        active().record(("gather_reg", type_of("gather", dst, src), type_of("gather", index)), (dst,), (src, index))
    else:
        form = "gather", type_of("gather", dst), _element_type(src), (type_of("gather", index).name,)
        _transfer(form, (dst,), (index, *masks("gather", mask)), src)


def gather_b(dst: RegTensor, src: Address, index: RegTensor, mask: MaskReg) -> None:
    """Eight blocks, at the byte offsets in the first eight lanes of `index`."""
    type_of("gather_b", index)
    _transfer(("gather_b", type_of("gather_b", dst)), (dst,), (index, *masks("gather_b", mask)), src)


def scatter(dst: Address, src: RegTensor, index: RegTensor, mask: MaskReg) -> None:
    form = "scatter", type_of("scatter", src), None, (type_of("scatter", index).name,)
    _transfer(form, (), (src, index, *masks("scatter", mask)), dst)


def local_mem_bar(src: MemType, dst: MemType) -> None:
    """Later accesses of kind `dst` wait for all earlier ones of kind `src`."""
    active().record(("local_mem_bar", None, None, (MemType(src).name, MemType(dst).name)), (), ())
