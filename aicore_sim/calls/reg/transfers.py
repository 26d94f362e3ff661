"""The register API's loads, stores and barrier."""

from __future__ import annotations

from typing import Annotated, Any, overload

from aicore_sim.calls.declare import adapter, call, spell
from aicore_sim.calls.parameters import Cpp, PythonOnly, Template, Uint32, Unused
from aicore_sim.calls.reg.declare import (
    NAMESPACE,
    Dst,
    Mask,
    MaskDst,
    Other,
    Recorded,
    Src,
    Stream,
    instruction,
    masks,
    recorded,
    type_of,
)
from aicore_sim.calls.reg.masks import lanes
from aicore_sim.isa.dtypes import UNSIGNED, DataType
from aicore_sim.isa.reg.function import REGISTER_BYTES
from aicore_sim.isa.work import BLOCK
from aicore_sim.lowering.reg.forms import RULES, Objection, Rule, Use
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
from aicore_sim.lowering.reg.options import DataCopyMode, LoadDist, MaskDist, MemType, PostLiteral, StoreDist
from aicore_sim.lowering.reg.trace import Cursor, active
from aicore_sim.lowering.tensors import LocalTensor

__all__ = [
    "gather", "gather_b", "load", "load_align", "load_unalign", "load_unalign_pre", "local_mem_bar", "scatter", "store",
    "store_align", "store_unalign", "store_unalign_post",
]  # fmt: skip

Address = Pointer | Cursor | LocalTensor
At = Annotated[Address, Cpp("T*")]
Moving = Annotated[Address, Cpp("T*&")]
AddrReg = Annotated[Any, Cpp(f"::{NAMESPACE}::AddrReg")]
ByElements = Annotated[Any, Cpp("::aicore::vf::Advance<0>")]
ByBytes = Annotated[Any, Cpp("::aicore::vf::Advance<1>")]
ByBlocks = Annotated[Any, Cpp("::aicore::vf::Advance<32>")]
Elements = Annotated[Any, Cpp("::aicore::vf::Elements")]
BlockStride = Annotated[int, Cpp("uint32_t", convert=lambda blocks: blocks & 0xFFFF)]
_Post = Template[PostLiteral]
_UPDATE = PostLiteral.POST_MODE_UPDATE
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


def _aligned_limits(use: Use) -> Objection | None:
    if "DATA_BLOCK_COPY" in use.modes and use.form.dtype and use.form.dtype.size == 8 and not use.c_api:
        return "64-bit elements at a stride", "reinterpret the register and the pointer as 32-bit"
    return None


def _unaligned_limits(use: Use) -> Objection | None:
    if "POST_MODE_NORMAL" in use.modes and "AR" not in use.modes:
        return "POST_MODE_NORMAL here", "use POST_MODE_UPDATE on a copy of the pointer"
    if use.operands[0].kind == "m" and use.form.dtype and use.form.dtype.size not in (2, 4) and not use.c_api:
        return f"a mask for {use.form.dtype}", "store it through a pointer to 16-bit or 32-bit elements"
    return None


def _unsigned_indices(use: Use) -> Objection | None:
    index = next(each.kind for each in reversed(use.operands) if each.kind != "m")
    if index not in UNSIGNED or (use.form.op == "gather_b" and index.size != 4):
        return f"indices of type {index}", f"reinterpret them as uint{32 if use.form.op == 'gather_b' else index.bits}"
    return None


@overload
def load_align(
    dst: Register, src: Address, /, *, dist: LoadDist | MaskDist | None = ..., post_update: Number = ...
) -> None: ...
@overload
def load_align(
    dst0: RegTensor, dst1: RegTensor, src: Address, /, *, dist: LoadDist, post_update: Number = ...
) -> None: ...
@overload
def load_align(
    dst: RegTensor, src: Address, mask: MaskReg, /, *, block_stride: int, post_update: Number = ...
) -> None: ...
@instruction("", {}, Rule(check=_aligned_limits))
def load_align(
    dst: Register,
    /,
    *rest: Any,
    dist: LoadDist | MaskDist | None = None,
    post_update: Number | None = None,
    block_stride: int | None = None,
) -> None:
    """Loads a vector or a mask register from an aligned address, spread over the lanes as ``dist`` says.

    Give ``(dst, src)``, ``(dst0, dst1, src)`` to de-interleave, or ``(dst, src, mask, block_stride=k)``.
    ``post_update`` moves a Cursor by that many elements; in the strided form, by that many blocks.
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


@overload
def store_align(
    dst: Address,
    src: RegTensor,
    mask: MaskReg,
    /,
    *,
    dist: StoreDist | None = ...,
    post_update: Number = ...,
    block_stride: int | None = ...,
) -> None: ...
@overload
def store_align(
    dst: Address, src0: RegTensor, src1: RegTensor, mask: MaskReg, /, *, dist: StoreDist, post_update: Number = ...
) -> None: ...
@overload
def store_align(dst: Address, src: MaskReg, /, *, dist: MaskDist | None = ..., post_update: Number = ...) -> None: ...
@instruction("", {}, Rule(check=_aligned_limits))
def store_align(
    dst: Address,
    /,
    *registers: Register,
    dist: StoreDist | MaskDist | None = None,
    post_update: Number | None = None,
    block_stride: int | None = None,
) -> None:
    """Stores the lanes that are on to an aligned address, packed as ``dist`` says.

    Give ``(dst, src, mask)``, ``(dst, src0, src1, mask)`` to interleave, or ``(dst, mask)`` to store a mask register.
    """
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


# In C++ an access is at a pointer, at a pointer plus an AddrReg, or at a pointer that then moves on.
def load_form(
    dst: Dst,
    second: Dst | None,
    src: At,
    by: AddrReg | None,
    dist: Template[LoadDist] = LoadDist.DIST_NORM,
    post: PythonOnly[Any] = None,
) -> Recorded: ...
def store_form(
    dst: At,
    src: Src,
    second: Src | None,
    by: AddrReg | None,
    mask: Mask,
    dist: Template[StoreDist] = StoreDist.DIST_NORM,
    post: PythonOnly[Any] = None,
) -> Recorded: ...
def mask_load_form(
    dst: MaskDst,
    src: At,
    by: AddrReg | None,
    dist: Template[MaskDist] = MaskDist.DIST_NORM,
    post: PythonOnly[Any] = None,
) -> None: ...
def mask_store_form(
    dst: At, src: Mask, by: AddrReg | None, dist: Template[MaskDist] = MaskDist.DIST_NORM, post: PythonOnly[Any] = None
) -> None: ...
def strided_load_form(
    dst: Dst,
    src: At,
    block_stride: BlockStride,
    by: PythonOnly[Any],
    mask: Mask,
    copies: Template[DataCopyMode],
    post: PythonOnly[Any] = None,
) -> Recorded: ...
def strided_store_form(
    dst: At,
    src: Src,
    block_stride: BlockStride,
    by: PythonOnly[Any],
    mask: Mask,
    copies: Template[DataCopyMode],
    post: PythonOnly[Any] = None,
) -> Recorded: ...


for _function, _name, _pointer, _forms in (
    (load_align, "LoadAlign", "src", (load_form, mask_load_form, strided_load_form)),
    (store_align, "StoreAlign", "dst", (store_form, mask_store_form, strided_store_form)),
):
    spell(_function, _name, "DataCopy", **recorded("T copies dist", forms=_forms))
    for _form, _by in zip(_forms, (ByElements, ByBytes, ByBlocks), strict=True):
        _moves = {_pointer: Moving, "by": _by, "post": _Post}
        spell(_function, _name, "DataCopy", **recorded("T copies post dist", forms=[_form], retype=_moves))


def pre_form(stream: Stream, src: At, by: AddrReg | None) -> None: ...


@instruction("LoadUnAlignPre DataCopyUnAlignPre", recorded(forms=[pre_form]))
def load_unalign_pre(stream: UnalignReg, src: Address) -> None:
    """Fills ``stream`` with the block in which a run of unaligned loads begins."""
    _transfer(("load_unalign_pre", _element_type(src)), (_stream("load_unalign_pre", stream),), (), src)


def unaligned_load_form(dst: Dst, stream: Stream, src: At) -> Recorded: ...
def moving_load_form(dst: Dst, stream: Stream, src: Moving, by: ByElements, post: _Post = _UPDATE) -> Recorded: ...
def offset_load_form(dst: Dst, stream: Stream, src: At, by: AddrReg, step: Unused[Uint32]) -> Recorded: ...


@instruction(
    "LoadUnAlign DataCopyUnAlign",
    recorded("T post", forms=[unaligned_load_form, moving_load_form, offset_load_form]),
    Rule(check=_unaligned_limits),
)
def load_unalign(dst: RegTensor, stream: UnalignReg, src: Address, post_update: Number | None = None) -> None:
    """Loads a register from any element's address. ``post_update`` moves a Cursor by that many elements."""
    op = "load_unalign"
    _transfer((op, type_of(op, dst)), (dst, _stream(op, stream)), (stream,), src, post_update)


@call()
def load(dst: RegTensor, src: Address) -> None:
    """Ascend C's Load: `load_unalign_pre` and `load_unalign` in one."""
    stream = UnalignReg()
    load_unalign_pre(stream, src)
    load_unalign(dst, stream, src)


MaskBytes = Annotated[ByBytes, Cpp(default="32 / sizeof(T)")]


def _counted_store_form(dst: Moving, src: Src, stream: Stream, count: Elements, post: _Post = _UPDATE) -> Recorded: ...
def mask_stream_form(dst: Moving, src: Mask, stream: Stream, by: MaskBytes) -> None: ...


@instruction(
    "StoreUnAlign DataCopyUnAlign",
    recorded("T post", forms=[_counted_store_form, mask_stream_form]),
    Rule(check=_unaligned_limits),
)
def store_unalign(dst: Address, src: Register, stream: UnalignReg, count: Number | None = None) -> None:
    """Stores ``count`` elements to any element's address, and moves the Cursor past them.

    With no count, it stores what the latest `squeeze` kept, at the offset in the AR register. A mask register is
    stored as one bit for each of ``dst``'s lanes.
    """
    op, dtype = "store_unalign", _element_type(dst)
    registers = (_stream(op, stream),), (src, stream)
    if type(src) is MaskReg:
        _transfer((op, dtype), *registers, dst, REGISTER_BYTES // 8 // dtype.size, unit=1)
    elif count is None:
        _transfer((op, type_of(op, src), None, ("AR", "POST_MODE_UPDATE")), *registers, dst)
    else:
        _transfer((op, type_of(op, src)), *registers, dst, count, count=offset_value(count) * dtype.size)


Whole = Annotated[Elements, Cpp(default="256 / sizeof(T)")]


@adapter(store_unalign, "StoreUnAlign", "DataCopyUnAlign", **recorded("T post"))
def store_by_offset(dst: At, src: Src, stream: Stream, by: AddrReg, count: Whole, post: _Post = _UPDATE) -> Recorded:
    _transfer(("store_unalign", src.dtype, None, ("ADDRESS_REGISTER",)), (stream,), (src, stream), dst)


@adapter(store_unalign, "StoreUnAlign", "DataCopyUnAlign", **recorded("T post"))
def _store_at_ar(dst: At, src: Src, stream: Stream, post: _Post = _UPDATE) -> Recorded:
    _transfer(("store_unalign", src.dtype, None, ("AR", *[post.name] * post)), (stream,), (src, stream), dst)


def post_form(dst: At, stream: Stream, by: AddrReg | None) -> None: ...
def moving_post_form(dst: Moving, stream: Stream, by: ByElements, post: _Post = _UPDATE) -> None: ...


@instruction("StoreUnAlignPost DataCopyUnAlignPost", recorded("T post", forms=[post_form, moving_post_form]))
def store_unalign_post(dst: Address, stream: UnalignReg, post_update: Number | None = None) -> None:
    """Ends a run of unaligned stores at ``dst``: writes the partial block that ``stream`` still holds."""
    op = "store_unalign_post"
    _transfer((op, _element_type(dst)), (_stream(op, stream),), (stream,), dst, post_update)


@call()
def store(dst: Address, src: RegTensor, count: Number | None = None) -> None:
    """Ascend C's Store: the first ``count`` elements, or all, to any element's address."""
    stream, dtype = UnalignReg(), type_of("store", src)
    count = lanes(dtype) if count is None else offset_value(count)
    _transfer(("store_unalign", dtype), (stream,), (src, stream), dst, count=count * dtype.size)
    store_unalign_post(dst if isinstance(dst, Cursor) else pointer(dst) + count, stream)


def _indices(op: str, index: RegTensor, data: RegTensor) -> tuple[RegTensor, tuple[str]]:
    """A single register of 64-bit elements takes its indices from the low halves of a pair."""
    if type_of(op, index) and index.width > data.width:
        index = index.reinterpret_cast("uint32")
        index.width = 1
    return index, (index.dtype.name,)


def gather_form(dst: Dst, src: At, index: Other, mask: Mask) -> Recorded: ...
def register_gather_form(dst: Dst, src: Src, index: Other) -> Recorded: ...


# The first template parameter is the destination's type, and the second the source's.
@instruction("Gather DataCopyGather", recorded("U T V", forms=[gather_form]), Rule(check=_unsigned_indices))
def gather(dst: RegTensor, src: Address | RegTensor, index: RegTensor, mask: MaskReg | None = None) -> None:
    """Picks an element for each lane: from memory under a mask, or from another register. Indices count elements."""
    if isinstance(src, RegTensor):
        active().record(("gather_reg", type_of("gather", dst, src), type_of("gather", index)), (dst,), (src, index))
    else:
        dtype = type_of("gather", dst)
        index, mode = _indices("gather", index, dst)
        _transfer(("gather", dtype, _element_type(src), mode), (dst,), (index, *masks("gather", mask)), src)


spell(gather, "Gather", **recorded("T U", forms=[register_gather_form]))
RULES["gather_reg"] = Rule(check=_unsigned_indices)


@instruction("GatherB DataCopyGatherB", recorded("T"), Rule(check=_unsigned_indices))
def gather_b(dst: Dst, src: At, index: Other, mask: Mask) -> Recorded:
    """Eight blocks, at the byte offsets in the first eight lanes of ``index``."""
    type_of("gather_b", index)
    _transfer(("gather_b", type_of("gather_b", dst)), (dst,), (index, *masks("gather_b", mask)), src)


@instruction("Scatter DataCopyScatter", recorded("T U"), Rule(check=_unsigned_indices))
def scatter(dst: At, src: Src, index: Other, mask: Mask) -> Recorded:
    """Stores each lane that is on at its own index, which counts elements."""
    dtype = type_of("scatter", src)
    index, mode = _indices("scatter", index, src)
    _transfer(("scatter", dtype, None, mode), (), (src, index, *masks("scatter", mask)), dst)


@instruction("LocalMemBar", recorded())
def local_mem_bar(src: Template[MemType], dst: Template[MemType]) -> None:
    """Later accesses of kind ``dst`` wait for all earlier ones of kind ``src``."""
    active().record(("local_mem_bar", None, None, (MemType(src).name, MemType(dst).name)), (), ())
