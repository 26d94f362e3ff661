"""The operators as tile routines, to call from a kernel, and the host functions that size their temporary space."""

from aicore_sim.library.softmax.functions import log_softmax as logsoftmax
from aicore_sim.library.softmax.tiling import LogSoftMaxTiling
from aicore_sim.library.steps.convert import Quantization
from aicore_sim.library.steps.row_softmax import SoftMaxShapeInfo
from aicore_sim.programs.operators.abs_extend import abs_extend_tile as abs_extend
from aicore_sim.programs.operators.argmax_tile import argmax_tile as argmax
from aicore_sim.programs.operators.argmax_tile import argmax_tmp_size
from aicore_sim.programs.operators.atanh import atanh_tile as atanh
from aicore_sim.programs.operators.atanh import atanh_tmp_size
from aicore_sim.programs.operators.logsoftmax_tiling import (
    logsoftmax_max_tmp_size,
    logsoftmax_min_tmp_size,
    logsoftmax_tiling,
)
from aicore_sim.programs.operators.softmax_kernel import SoftmaxKernel, TensorInfo, TensorPack

__all__ = [
    "LogSoftMaxTiling",
    "Quantization",
    "SoftMaxShapeInfo",
    "SoftmaxKernel",
    "TensorInfo",
    "TensorPack",
    "abs_extend",
    "argmax",
    "argmax_tmp_size",
    "atanh",
    "atanh_tmp_size",
    "logsoftmax",
    "logsoftmax_max_tmp_size",
    "logsoftmax_min_tmp_size",
    "logsoftmax_tiling",
]
