"""``asc.adv``: the high-level library under pyasc's names. Those that pyasc lacks take Ascend C's, in snake case."""

# ruff: noqa: F403
import dataclasses as _dataclasses
from typing import Any as _Any
from typing import NoReturn as _NoReturn

from aicore_sim.asc.structs import Field as _Field
from aicore_sim.asc.structs import Struct as _Struct
from aicore_sim.isa import dtypes as _dtypes
from aicore_sim.library import rules as _rules
from aicore_sim.library.affine import *
from aicore_sim.library.broadcast.functions import *
from aicore_sim.library.elementwise.activations import *
from aicore_sim.library.elementwise.mathematics import *
from aicore_sim.library.integers import *
from aicore_sim.library.logic import *
from aicore_sim.library.masking import *
from aicore_sim.library.normalization import tiling as _norm_tiling
from aicore_sim.library.normalization.functions import *
from aicore_sim.library.normalization.welford import *
from aicore_sim.library.quantization import *
from aicore_sim.library.reductions.functions import *
from aicore_sim.library.scans import *
from aicore_sim.library.softmax import tiling as _softmax_tiling
from aicore_sim.library.softmax.functions import *
from aicore_sim.library.sorting import *


def _as_argument(name: str, record: _Any) -> _Any:
    """A tiling record as a struct that a kernel may be launched with."""
    kinds = {int: _dtypes.int32, float: _dtypes.float32}
    fields = {each.name: _Field(kinds[type(each.default)], default=0) for each in _dataclasses.fields(record)}
    return type(name, (_Struct,), {**fields, "__doc__": record.__doc__})


SoftmaxTiling = _as_argument("SoftmaxTiling", _softmax_tiling.SoftMaxTiling)
RmsNormTiling = _as_argument("RmsNormTiling", _norm_tiling.RmsNormTiling)
LayerNormTiling = _as_argument("LayerNormTiling", _norm_tiling.LayerNormTiling)


def digamma(*args: object, **kwargs: object) -> _NoReturn:
    """Not modelled. An Ascend C kernel can run the vendor's own."""
    _rules.not_modelled("asc.adv.digamma")


def lgamma(*args: object, **kwargs: object) -> _NoReturn:
    """Not modelled. An Ascend C kernel can run the vendor's own."""
    _rules.not_modelled("asc.adv.lgamma")
