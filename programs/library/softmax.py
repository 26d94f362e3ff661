"""The vendor's SoftMax, and the call that repairs its fully masked rows."""

import numpy as np

from aicore_sim import asc
from aicore_sim.programs.library.space import TIMING_NOTE
from aicore_sim.programs.vector.normalise import Finish, Formula
from aicore_sim.programs.vector.row_softmax import SoftMaxShapeInfo, checked_shape, row_softmax
from aicore_sim.programs.vector.strided import step
from aicore_sim.programs.vector.units import BLOCK_BYTES

_FORMULA = Formula(Finish.QUOTIENT)


def softmax(
    dst: asc.LocalTensor,
    sums: asc.LocalTensor | None,
    maxima: asc.LocalTensor | None,
    src: asc.LocalTensor,
    tmp: asc.LocalTensor | None = None,
    shape: SoftMaxShapeInfo | None = None,
    is_nz: bool = False,
) -> None:
    """exp(x - max) / sum along each row. dst may be src. A row's sum and maximum each fill one block, if wanted."""
    asc.note(TIMING_NOTE)
    row_softmax(
        "SoftMax", _FORMULA, dst, sums, maxima, src, tmp, checked_shape("SoftMax", dst, src, shape, is_nz), is_nz
    )


def adjust_softmax_result(
    result: asc.LocalTensor, maxima: asc.LocalTensor, bits: int, value: float, shape: SoftMaxShapeInfo, dense: bool
) -> bool:
    """Fill with `value` each row whose maximum has these `bits`, and say whether there was one."""
    shape = checked_shape("AdjustSoftMaxRes", result, result, shape, False)
    words = maxima.reinterpret_cast(asc.uint32 if maxima.dtype == asc.float32 else asc.uint16)
    stride = 1 if dense else BLOCK_BYTES // maxima.dtype.sizeof()
    _order(asc.HardEvent.V_S)
    wanted = bits & np.iinfo(np.dtype(words.dtype)).max
    rows = [row for row in range(shape.ori_src_m) if int(words.get_value(row * stride)) == wanted]
    _order(asc.HardEvent.S_V)
    for row in rows:
        step(asc.duplicate, result[row * shape.src_k :], value, shape.src_k)
    return bool(rows)


def _order(event: asc.HardEvent) -> None:
    number = asc.get_tpipe_ptr().fetch_event_id(event)
    asc.set_flag(event, number)
    asc.wait_flag(event, number)
