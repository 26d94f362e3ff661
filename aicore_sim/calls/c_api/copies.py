"""The C API's copies. Arch 2201 gives the gaps between rows; arch 3510 gives their pitches, in bytes."""

from __future__ import annotations

import copy
from typing import Annotated, Any

from aicore_sim.calls.c_api.system import then_sync
from aicore_sim.calls.copies import data_copy, data_copy_pad, set_pad_value
from aicore_sim.calls.copy_params import DataCopyExtParams, DataCopyPadParams, DataCopyParams
from aicore_sim.calls.declare import Function, adapter, spell
from aicore_sim.calls.parameters import Cpp, PointerT, Uint8, Uint16, Uint32, Uint64
from aicore_sim.calls.reg.declare import HIDDEN
from aicore_sim.isa.dtypes import uint8
from aicore_sim.isa.enums import CacheMode, PaddingMode
from aicore_sim.isa.work import BLOCK
from aicore_sim.lowering.core import current
from aicore_sim.lowering.legality import illegal, report
from aicore_sim.lowering.narrowing import Field
from aicore_sim.lowering.tensors import GlobalTensor, LocalTensor

_Src = Annotated[Any, Cpp("const U*")]
_SHORT = Field(16, "split the copy, or use the _align form, whose fields are wider")
_Short = Annotated[Uint16, _SHORT]
_CacheMode = Annotated[int, Cpp("M")]  # an enum, or its number
_NO_ALLOCATION = 4  # and the modes above it
_KINDS = {
    "gm2ub": (LocalTensor, GlobalTensor),
    "ub2gm": (GlobalTensor, LocalTensor),
    "ub2ub": (LocalTensor, LocalTensor),
}


def _sides(way: str, dst: Any, src: Any) -> tuple[Any, Any]:
    """The pointers may have any two types, as the chip moves bytes."""
    core = current()
    if (type(dst), type(src)) != _KINDS[way]:
        memories = " and ".join("UB" if type(each) is LocalTensor else "global memory" for each in (dst, src))
        core.fail(
            "bounds", f"the destination and the source of asc_copy_{way} are in {memories}", fix="check their order"
        )
    return (dst, src) if dst.dtype is src.dtype else (dst.view(0, uint8), src.view(0, uint8))


def _pitched(dst: Any, src: Any, rows: int, length: int, src_pitch: int, dst_pitch: int, pad: Any = None) -> None:
    """A copy of arch 3510, as the gaps of `data_copy_pad`. Rows that follow each other in UB need no alignment."""
    core, loads = current(), type(dst) is LocalTensor
    near, far = (dst_pitch, src_pitch) if loads else (src_pitch, dst_pitch)
    padded = length + (pad.left_padding + pad.right_padding) * dst.dtype.size if pad else length
    compact = rows > 1 and near == length and length % BLOCK != 0
    if rows > 1 and near % BLOCK and not compact:
        headline = f"the rows are {near} bytes apart in the unified buffer, which is no multiple of {BLOCK}"
        core.fail("alignment", headline, fix="round the stride up, or make it equal to the length of a row")
    gaps = (0, 0) if rows == 1 else (far - length, 0 if compact else (near - padded) // BLOCK)
    params = DataCopyExtParams(rows, length, *(gaps if loads else gaps[::-1]))
    data_copy_pad(dst, src, params, pad, mode=PaddingMode.Compact if compact else PaddingMode.Normal)


def _through(tensor: GlobalTensor, cache_mode: int) -> GlobalTensor:
    if cache_mode >= _NO_ALLOCATION:
        tensor = copy.copy(tensor)
        tensor.set_l2_cache_hint(CacheMode.CACHE_MODE_DISABLE)
    return tensor


def _form_of(arch: str, name: str) -> None:
    core = current()
    if core.arch != arch:
        headline = f"{name} has these parameters only on arch {arch}, and {core.chip.name} is arch {core.arch}"
        report(core, illegal(headline, "use this architecture's form: arch 2201 takes gaps, and arch 3510 strides"))


def _declare(way: str) -> None:
    name = f"asc_copy_{way}"

    @adapter(data_copy, name, namespace="")
    def rows(dst: PointerT, src: _Src, count: _Short, length: _Short, first: _Short, second: _Short) -> None:
        dst, src = _sides(way, dst, src)
        if current().arch == "2201" or way == "ub2ub":
            data_copy(dst, src, DataCopyParams(count, length, first, second))
        else:  # global memory's stride comes first
            given = {"len_burst": length, "the stride in global memory": first, "the stride in UB": second}
            length, far, near = (_SHORT.fit(current(), *each) for each in given.items())
            _pitched(dst, src, count, length, *((far, near) if way == "gm2ub" else (near, far)))

    def sized(dst: PointerT, src: _Src, size: Uint32) -> None:
        if current().arch == "2201" or way == "ub2ub":
            dst, src = _sides(way, dst, src)
            data_copy(dst, src, size * 8 // src.dtype.bits)
        else:
            rows(dst, src, 1, size, 0, 0)

    def exact(dst: PointerT, src: _Src, size: Uint32) -> None:
        data_copy_pad(*_sides(way, dst, src), DataCopyExtParams(1, size))

    spelt: list[tuple[Function, str, Function]] = [(data_copy, name, sized), (data_copy_pad, f"{name}_align", exact)]
    for function, word, target in spelt[: 1 + (way != "ub2ub")]:
        adapter(function, word, namespace="")(target)
        adapter(function, f"{word}_sync", namespace="", forms=[target])(then_sync(target))


for _way in _KINDS:
    _declare(_way)


@adapter(data_copy_pad, "asc_copy_gm2ub_align", "asc_copy_ub2gm_align", namespace="")
def _with_gaps(
    dst: PointerT, src: _Src, rows: Uint16, length: Uint32, left: Uint8, right: Uint8, src_gap: Uint32, dst_gap: Uint32
) -> None:
    way = "gm2ub" if type(dst) is LocalTensor else "ub2gm"
    _form_of("2201", f"asc_copy_{way}_align")
    params = DataCopyExtParams(rows, length, src_gap, dst_gap)
    data_copy_pad(*_sides(way, dst, src), params, DataCopyPadParams(False, left, right))


@adapter(data_copy_pad, "asc_copy_gm2ub_align", namespace="")
def _load(
    dst: PointerT,
    src: _Src,
    rows: Uint16,
    length: Uint32,
    left: Uint8,
    right: Uint8,
    constant_pad: bool,
    cache_mode: _CacheMode,
    src_stride: Uint64,
    dst_stride: Uint32,
) -> None:
    _form_of("3510", "asc_copy_gm2ub_align")
    dst, src = _sides("gm2ub", dst, src)
    pad = DataCopyPadParams(False, left, right) if constant_pad or left or right else None
    _pitched(dst, _through(src, cache_mode), rows, length, src_stride, dst_stride, pad)


@adapter(data_copy_pad, "asc_copy_ub2gm_align", namespace="")
def _store(
    dst: PointerT,
    src: _Src,
    rows: Uint16,
    length: Uint32,
    cache_mode: _CacheMode,
    dst_stride: Uint64,
    src_stride: Uint32,
) -> None:
    _form_of("3510", "asc_copy_ub2gm_align")
    dst, src = _sides("ub2gm", dst, src)
    _pitched(_through(dst, cache_mode), src, rows, length, src_stride, dst_stride)


spell(set_pad_value, "asc_set_copy_pad_val", namespace="", retype={"pos": HIDDEN})
