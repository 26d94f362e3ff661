"""Choose between a tensor and a number, by a mask that has an integer for each element."""

from aicore_sim import asc
from aicore_sim.programs.library.matrices import check_matrix
from aicore_sim.programs.library.space import working_space
from aicore_sim.programs.vector import operands
from aicore_sim.programs.vector.shapes import RowTile
from aicore_sim.programs.vector.strided import step
from aicore_sim.programs.vector.units import round_up, runs

_GROUP = 256  # elements whose bits fill a block
# Only floats can be compared. By the mask's width: the type that it is read as, and how that becomes a float.
_ROUTES = {
    1: (asc.uint8, asc.float16, asc.RoundMode.CAST_NONE),
    2: (asc.int16, asc.float16, asc.RoundMode.CAST_RINT),
    4: (asc.int32, asc.float32, asc.RoundMode.CAST_RINT),
}


def select_tmp_size(elements: int, mask_size: int) -> tuple[int, int]:
    """The least bytes to work in, and those that take all the elements at once."""
    each = _GROUP * max(mask_size, 2) + _GROUP // 8
    return each, each * round_up(max(elements, 1), _GROUP) // _GROUP


def select_by_bytes(
    dst: asc.LocalTensor,
    src: asc.LocalTensor,
    scalar: float,
    mask: asc.LocalTensor,
    matrix: RowTile,
    mask_pitch: int,
    keep_zeros: bool,
    tmp: asc.LocalTensor | None,
) -> None:
    """dst = src where the mask is zero and `scalar` elsewhere; without `keep_zeros`, the other way round."""
    check_matrix("Select", matrix, dst=dst, src=src)
    if mask.dtype.sizeof() not in _ROUTES:
        asc.fail("unsupported", f"Select takes a mask of 8, 16 or 32 bits an element, not {mask.dtype}")
    if mask_pitch < matrix.pitch:
        asc.fail("bounds", f"Select: mask rows of {mask_pitch} elements cannot cover rows of {matrix.pitch}")
    stored, real, rounding = _ROUTES[mask.dtype.sizeof()]
    rows, length = (1, matrix.size) if mask_pitch == matrix.pitch else (matrix.rows, matrix.pitch)
    least, most = select_tmp_size(length, stored.sizeof())
    space = working_space("Select", tmp, least).reinterpret_cast(asc.uint8)
    chunk = min(operands.byte_size(space), most) // least * _GROUP
    bits, numbers = space, space[chunk // 8 :].reinterpret_cast(real)
    step(asc.duplicate, numbers, 0.0, chunk)  # a compare takes whole repeats, past the end of a short row
    test = asc.CMPMODE.EQ if keep_zeros else asc.CMPMODE.NE
    for row in range(rows):
        for start, count in runs(length, chunk):
            step(asc.cast, numbers, mask.reinterpret_cast(stored)[row * mask_pitch + start :], rounding, count)
            step(asc.compare_scalar, bits, numbers, 0.0, test, round_up(count, _GROUP))
            at = row * length + start
            step(asc.select, dst[at:], bits, src[at:], scalar, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, count)
