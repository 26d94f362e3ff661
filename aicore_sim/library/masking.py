"""Choose between a tensor and a number, by a mask that has an integer for each element."""

from __future__ import annotations

import math
from dataclasses import dataclass

from aicore_sim.calls.declare import adapter, call, struct
from aicore_sim.calls.parameters import LocalBytes, LocalT, LocalU, ScalarT, Uint32
from aicore_sim.library import basic, rules
from aicore_sim.library.parameters import Flag, Shape, Sizes
from aicore_sim.library.rules import working_space
from aicore_sim.library.steps import operands
from aicore_sim.library.steps.matrices import check_matrix
from aicore_sim.library.steps.shapes import RowTile
from aicore_sim.library.steps.strided import step
from aicore_sim.library.steps.units import round_up, runs

__all__ = ["select_by_bytes"]

Tensor = basic.LocalTensor
_GROUP = 256  # elements whose bits fill a block
# Only floats can be compared. By the mask's width: the type that it is read as, and how that becomes a float.
_ROUTES = {
    1: (basic.uint8, basic.float16, basic.RoundMode.CAST_NONE),
    2: (basic.int16, basic.float16, basic.RoundMode.CAST_RINT),
    4: (basic.int32, basic.float32, basic.RoundMode.CAST_RINT),
}


@call(takes=rules.ON_BOTH)
def select_by_bytes(
    dst: Tensor,
    src0: Tensor | float,
    src1: Tensor | float,
    mask: Tensor,
    shape: tuple[int, int, int],
    temp_buffer: Tensor | None = None,
) -> None:
    """src0 where the mask is zero, and src1 elsewhere. One of them is a number.

    ``shape`` is the rows, their length, and the length of the mask's.
    """
    keep_zeros, matrix, mask_pitch = isinstance(src0, Tensor), RowTile(shape[0], shape[1], shape[1]), shape[2]
    src, scalar = (src0, src1) if isinstance(src0, Tensor) else (src1, src0)
    if not isinstance(src, Tensor):
        raise TypeError("select_by_bytes takes one tensor and one number")
    rules.own_steps("Select")
    check_matrix("Select", matrix, dst=dst, src=src)
    if mask.dtype.sizeof() not in _ROUTES:
        basic.fail("unsupported", f"Select takes a mask of 8, 16 or 32 bits an element, not {mask.dtype}")
    if mask_pitch < matrix.pitch:
        basic.fail("bounds", f"Select: mask rows of {mask_pitch} elements cannot cover rows of {matrix.pitch}")
    stored, real, rounding = _ROUTES[mask.dtype.sizeof()]
    rows, length = (1, matrix.size) if mask_pitch == matrix.pitch else (matrix.rows, matrix.pitch)
    least = _GROUP * real.sizeof() + _GROUP // 8
    most = least * round_up(length, _GROUP) // _GROUP
    space = working_space("Select", temp_buffer, least).reinterpret_cast(basic.uint8)
    chunk = min(operands.byte_size(space), most) // least * _GROUP
    bits, numbers = space, space[chunk // 8 :].reinterpret_cast(real)
    step(basic.duplicate, numbers, 0.0, chunk)  # a compare takes whole repeats, past the end of a short row
    test = basic.CMPMODE.EQ if keep_zeros else basic.CMPMODE.NE
    for row in range(rows):
        for start, count in runs(length, chunk):
            step(basic.cast, numbers, mask.reinterpret_cast(stored)[row * mask_pitch + start :], rounding, count)
            step(basic.compare_scalar, bits, numbers, 0.0, test, round_up(count, _GROUP))
            at = row * length + start
            step(basic.select, dst[at:], bits, src[at:], scalar, basic.SelMode.VSEL_TENSOR_SCALAR_MODE, count)


@struct(required=None)
@dataclass(frozen=True)
class SelectWithBytesMaskShapeInfo:
    first_axis: Uint32 = 0
    src_last_axis: Uint32 = 0
    mask_last_axis: Uint32 = 0


@adapter(select_by_bytes, "Select", "SelectWithBytesMask", retype={"src0": ScalarT, "src1": LocalT})
@adapter(select_by_bytes, "Select", "SelectWithBytesMask")
def _select(
    dst: LocalT,
    src0: LocalT,
    src1: ScalarT,
    mask: LocalU,
    tmp: LocalBytes,
    info: SelectWithBytesMaskShapeInfo,
    is_reuse_mask: Flag = True,
) -> None:
    select_by_bytes(dst, src0, src1, mask, (info.first_axis, info.src_last_axis, info.mask_last_axis), tmp)


@call("GetSelectMaxMinTmpSize", "GetSelectWithBytesMaskMaxMinTmpSize")
def _sizes(src0: Shape, src1: Shape, size: Uint32, mask: Shape, mask_size: Uint32, is_reuse_mask: bool) -> Sizes:
    """The most and the least bytes of scratch."""
    shape = src1 if math.prod(src0) == 1 else src0
    elements, is_copied = math.prod(shape), mask[-1] not in (1, shape[-1]) and not is_reuse_mask
    most, least = (max(1024, 2 * round_up(each, 32) + 512) for each in (elements, min(elements, 4096)))
    copy = round_up(elements * mask_size, 32) * is_copied
    return most + copy, least + copy


@call("GetSelectMaxTmpSize", "GetSelectWithBytesMaskMaxTmpSize")
def _most(src0: Shape, src1: Shape, size: Uint32, mask: Shape, mask_size: Uint32, is_reuse_mask: bool) -> Uint32:
    """The most bytes of scratch that are of use."""
    return _sizes(src0, src1, size, mask, mask_size, is_reuse_mask)[0]


@call("GetSelectMinTmpSize", "GetSelectWithBytesMaskMinTmpSize")
def _least(src0: Shape, src1: Shape, size: Uint32, mask: Shape, mask_size: Uint32, is_reuse_mask: bool) -> Uint32:
    """The least bytes of scratch."""
    return _sizes(src0, src1, size, mask, mask_size, is_reuse_mask)[1]
