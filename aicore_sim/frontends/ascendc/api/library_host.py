"""The host side of the high-level functions: shapes, tiling records and temporary sizes."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from aicore_sim import launcher
from aicore_sim.frontends.ascendc.rows import Call, Code, Enum, Row, Struct
from aicore_sim.programs import tiles
from aicore_sim.programs.library.broadcast import broadcast_tmp_size
from aicore_sim.programs.library.catalogue import ELEMENTWISE
from aicore_sim.programs.library.elementwise import tmp_size
from aicore_sim.programs.library.masking import select_tmp_size
from aicore_sim.programs.library.matrices import matrix_tmp_size
from aicore_sim.programs.library.normalization import LayerNormTiling, RmsNormTiling, norm_tmp_size
from aicore_sim.programs.library.quantization import dequant_tmp_size, quant_tmp_size
from aicore_sim.programs.library.scans import cumsum_tmp_size
from aicore_sim.programs.library.softmax import softmax_step_tmp_size
from aicore_sim.programs.vector.shapes import RowTile
from aicore_sim.programs.vector.units import BLOCK, BLOCK_BYTES, LANES, round_up

_SIZES = "Out<uint32_t> most, Out<uint32_t> least"
_SHAPE_MEMBERS = """
TensorShape() = default;
template <class List, class = decltype(List().size())> TensorShape(const List& sizes) { for (auto n : sizes) add(n); }
TensorShape(std::initializer_list<int64_t> sizes) { for (auto n : sizes) add(n); }
void add(int64_t size) { if (rank < 16) dims[rank++] = size; else dims[15] *= size; }
TensorShape GetDims() const { return *this; }
size_t size() const { return rank; }
bool empty() const { return !rank; }
const int64_t* begin() const { return dims; }
const int64_t* end() const { return dims + rank; }
int64_t back() const { return dims[rank - 1]; }
int64_t operator[](size_t axis) const { return dims[axis]; }
template <class List, class = typename List::allocator_type> operator List() const { return List(begin(), end()); }
size_t GetDimNum() const { return rank; }
int64_t GetDim(size_t axis) const { return axis < rank ? dims[axis] : 0; }
int64_t GetShapeSize() const { int64_t n = 1; for (uint32_t i = 0; i < rank; ++i) n *= dims[i]; return n; }
"""


def _dims(shape: Any) -> list[int]:
    return [int(size) for size in shape.dims[: shape.rank]]


def _elements(shape: Any) -> int:
    return math.prod(_dims(shape))


def _record(name: str, python_class: Any) -> Iterator[Row]:
    """A tiling struct under all three of its names, with the accessors that host code uses."""
    fields = [
        (head + "".join(word.title() for word in tail), "float" if field.type is float else "uint32_t")
        for field in dataclasses.fields(python_class)
        for head, *tail in [field.name.split("_")]
    ]
    members = "".join(
        f"{kind} get_{field}() const {{ return {field}; }} void set_{field}({kind} value) {{ {field} = value; }} "
        for field, kind in fields
    )
    members += "size_t GetDataSize() const { return sizeof *this; } "
    members += "void SaveToBuffer(void* to, size_t) const { __builtin_memcpy(to, this, sizeof *this); }"
    yield Struct(name, "; ".join(f"{kind} {field} = 0" for field, kind in fields), members=members)
    alias = f"using AscendC::{name};"
    yield Code(name, f"{alias} namespace optiling {{ {alias} }} namespace AscendC::tiling {{ {alias} }}", namespace="")


def _softmax_size(size: Callable[..., int], shape: Any, type_size: int) -> int:
    return size(_dims(shape), type_size, launcher.default_option("chip"))


def _softmax_fields(shape: Any, type_size: int, space: int) -> tuple[int, ...]:
    return dataclasses.astuple(tiles.logsoftmax_tiling(_dims(shape), type_size, space))


def _softmaxes() -> Iterator[Row]:
    """SoftMax and LogSoftMax size and tile alike."""
    yield Call(
        "SoftMaxTilingFields",
        "(TensorShape shape, uint32_t typeSize, uint32_t space, Out<uint32_t> fields[16])",
        _softmax_fields,
    )
    for name in ("SoftMax", "LogSoftMax"):
        yield from _record(f"{name}Tiling", tiles.LogSoftMaxTiling)
        signature = "uint32_t (TensorShape shape, uint32_t typeSize, bool _isReuseSource)"
        yield Call(f"Get{name}MinTmpSize", signature, partial(_softmax_size, tiles.logsoftmax_min_tmp_size))
        yield Call(f"Get{name}MaxTmpSize", signature, partial(_softmax_size, tiles.logsoftmax_max_tmp_size))
        yield Code(
            f"{name}TilingFunc",
            f"inline void {name}TilingFunc(const TensorShape& shape, uint32_t size, uint32_t space, {name}Tiling& to) "
            "{ SoftMaxTilingFields(shape, size, space, &to.srcM); }",
        )
    yield Code(
        "IsBasicBlockInSoftMax",
        "inline bool IsBasicBlockInSoftMax(const SoftMaxTiling& tiling, uint32_t = 2) "
        "{ return tiling.tailM == 0 && tiling.splitM % 8 == 0 && tiling.srcK % 64 == 0 && tiling.srcK < 2048; }",
    )


def _range_of(name: str, elements: int, type_size: int) -> tuple[int, int]:
    """The least and the most temporary bytes for an element-wise function."""
    if name == "Atanh":
        return tiles.atanh_tmp_size([elements], type_size)
    if name in ELEMENTWISE:
        return tmp_size(*ELEMENTWISE[name], elements, type_size)
    return 4 * LANES, max(4 * LANES, round_up(elements * type_size, BLOCK_BYTES))


def _sizes(name: str, shape: Any, type_size: int) -> tuple[int, ...]:
    return _range_of(name, _elements(shape), type_size)[::-1]


def _factors(name: str, type_size: int) -> tuple[int, int]:
    """How many tiles of temporary space there are for each tile of input, and the bytes on top."""
    return _range_of(name, 4 * LANES, type_size)[1] // (4 * LANES * type_size), 0


def _power_sizes(base: Any, exponent: Any, type_size: int) -> tuple[int, ...]:
    return _range_of("Power", max(_elements(base), _elements(exponent)), type_size)[::-1]


def _elementwise() -> Iterator[Row]:
    shape = "TensorShape shape, uint32_t typeSize"
    for name in (*ELEMENTWISE, "Atanh", "Axpy", "Clamp", "Xor"):
        if "Gelu" not in name and name != "Power":
            names = f"Get{name}MaxMinTmpSize" + f" Get{name}TmpSize" * (name in ("Silu", "Swish"))
            sizes = f"{_SIZES}, bool _isReuseSource" if name == "SwiGLU" else f"bool _isReuseSource, {_SIZES}"
            yield Call(names, f"({shape}, {sizes})", partial(_sizes, name))
            factors = "uint32_t typeSize, Out<uint32_t> tiles, Out<uint32_t> extra"
            yield Call(f"Get{name}TmpBufferFactorSize", f"({factors})", partial(_factors, name))
            if name in ("Cos", "Fma", "Rint", "Round", "Sin"):  # these also take a platform or a config first
                yield Call(names, f"<class P> (P _first, {shape}, {sizes})", partial(_sizes, name))
                yield Call(f"Get{name}TmpBufferFactorSize", f"<class P> (P _first, {factors})", partial(_factors, name))
    gelu = partial(_sizes, "FasterGeluV2")  # one size serves the whole family
    yield Call("GetGeluMaxMinTmpSize", f"({shape}, {_SIZES})", gelu)
    yield Call("GetGeluMaxTmpSize", f"uint32_t ({shape})", lambda shape, type_size: gelu(shape, type_size)[0])
    yield Call("GetGeluMinTmpSize", f"uint32_t ({shape})", lambda shape, type_size: gelu(shape, type_size)[1])
    operands = "TensorShape base, TensorShape exponent, bool _isInt, uint32_t typeSize, bool _isReuseSource"
    yield Call("GetPowerMaxMinTmpSize", f"({operands}, {_SIZES})", _power_sizes)
    yield Call(
        "GetAscendQuantMaxMinTmpSize", f"({shape}, {_SIZES})", lambda shape, _: quant_tmp_size(_elements(shape))[::-1]
    )
    yield Call("GetArangeMaxMinTmpSize GetArithProgressionMaxMinTmpSize", f"({_SIZES})", lambda: (0, 0))


def _matrix(dims: list[int]) -> RowTile:
    return RowTile(math.prod(dims[:-1]), round_up(dims[-1], 2 * BLOCK), dims[-1])


def _reduction_sizes(dims: list[int], type_size: int = 2) -> tuple[int, ...]:
    matrix = _matrix(dims)
    least, most = matrix_tmp_size(matrix, int(type_size != 4), [max(matrix.rows, matrix.pitch)])
    return most, least


def _matrix_sizes(sizes: Callable[[RowTile], tuple[int, int]], shape: Any) -> tuple[int, ...]:
    return sizes(_matrix(_dims(shape)))[::-1]


def _broadcast_sizes(src: Any, dst: Any, type_size: int) -> tuple[int, ...]:
    return broadcast_tmp_size(_elements(src), _elements(dst), type_size)[::-1]


def _matrices() -> Iterator[Row]:
    for name, accumulator in (("Sum", ""), ("Mean", "uint32_t _accumulatorSize, ")):
        signature = f"(uint32_t n, uint32_t typeSize, {accumulator}bool _isReuseSource, {_SIZES})"
        yield Call(f"Get{name}MaxMinTmpSize", signature, lambda n, type_size: _reduction_sizes([BLOCK, n], type_size))
    yield Enum("ReducePattern", "AR RA")
    yield Call(
        " ".join(f"GetReduce{kind}MaxMinTmpSize" for kind in ("Max", "Min", "Sum", "Mean")),
        f"<class D> (TensorShape shape, D _dtype, ReducePattern _pattern, bool _padded, bool _isReuseSource, {_SIZES})",
        lambda shape: _reduction_sizes(_dims(shape)),
    )
    yield Call(
        "GetBroadCastMaxMinTmpSize GetBroadcastMaxMinTmpSize",
        f"<class P> (P _platform, TensorShape src, TensorShape dst, uint32_t typeSize, bool _isReuseSource, {_SIZES})",
        _broadcast_sizes,
    )
    signature = f"(TensorShape shape, uint32_t _typeSize, {_SIZES})"
    yield Call("GetAscendDequantMaxMinTmpSize", signature, partial(_matrix_sizes, dequant_tmp_size))
    signature = f"(TensorShape shape, uint32_t _typeSize, bool _isLastAxis, bool _isReuseSource, {_SIZES})"
    yield Call("GetCumSumMaxMinTmpSize", signature, partial(_matrix_sizes, cumsum_tmp_size))
    shapes = "TensorShape _src0, TensorShape _src1, uint32_t _size, TensorShape mask, uint32_t maskSize, bool _isReused"
    for name in ("GetSelect", "GetSelectWithBytesMask"):
        yield Call(f"{name}MaxMinTmpSize", f"({shapes}, {_SIZES})", partial(_select_sizes, slice(None, None, -1)))
        for which, bound in enumerate(("Min", "Max")):
            yield Call(f"{name}{bound}TmpSize", f"uint32_t ({shapes})", partial(_select_sizes, which))


def _select_sizes(which: int | slice, mask: Any, mask_size: int) -> Any:
    return select_tmp_size(_elements(mask), mask_size)[which]


def _softmax_step_size(which: int, shape: Any) -> int:
    return softmax_step_tmp_size(_matrix(_dims(shape)))[which]


def _softmax_steps() -> Iterator[Row]:
    """SoftmaxFlashV2 and SoftmaxGrad, which take the same tiling record as SoftMax."""
    for name, rest in (
        ("FlashV2", "uint32_t _statisticSize, bool _isUpdate, bool _isBasicBlock = false, bool _isOutputBrc = false"),
        ("Grad", "bool _isFront, bool _isReuseSource"),
    ):
        for which, bound in enumerate(("Min", "Max")):
            signature = f"uint32_t (TensorShape shape, uint32_t _typeSize, {rest})"
            yield Call(f"GetSoftMax{name}{bound}TmpSize", signature, partial(_softmax_step_size, which))
    yield Code(
        "SoftMaxFlashV2TilingFunc SoftMaxGradTilingFunc",
        """inline void SoftMaxGradTilingFunc(const TensorShape& shape, uint32_t size, uint32_t space, SoftMaxTiling& to,
                                  bool = false) { SoftMaxTilingFunc(shape, size, space, to); }
inline void SoftMaxFlashV2TilingFunc(const TensorShape& shape, uint32_t size, uint32_t, uint32_t space,
                                     SoftMaxTiling& to, bool, bool = false, bool = false) {
    SoftMaxTilingFunc(shape, size, space, to);
}
constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const SoftMaxShapeInfo& shape, uint32_t, uint32_t, uint32_t,
                                                 bool = false, bool = false, bool = false, bool = false) {
    return SoftMaxTiling(shape.srcM, shape.srcK, shape.srcM * shape.srcK);
}""",
    )


def _normalizations() -> Iterator[Row]:
    sizes = partial(_matrix_sizes, norm_tmp_size)
    yield from _record("RmsNormTiling", RmsNormTiling)
    yield from _record("LayerNormTiling", LayerNormTiling)
    signature = f"bool (TensorShape shape, uint32_t _typeSize, {_SIZES}, bool _isBasicBlock = false)"
    yield Call("GetRmsNormMaxMinTmpSize", signature, lambda shape: (True, *sizes(shape)))
    signature = f"(TensorShape shape, uint32_t _typeSize, bool _isReuseSource, {_SIZES})"
    yield Call("GetLayerNormMaxMinTmpSize", signature, sizes)
    yield Code(
        "GetRmsNormTilingInfo",
        """inline bool GetRmsNormTilingInfo(const TensorShape& shape, const TensorShape& original, uint32_t, uint32_t,
                                 RmsNormTiling& to, bool = false) {
    to = RmsNormTiling(shape.dims[0], shape.dims[1], shape.dims[2], original.dims[2], 1.0f / original.dims[2]);
    return shape.rank == 3 && original.rank == 3;
}""",
    )
    yield Code(
        "GetLayerNormNDTilingInfo",
        """inline void GetLayerNormNDTilingInfo(const TensorShape& shape, uint32_t, uint32_t, bool,
                                     LayerNormTiling& to) {
    to = LayerNormTiling(shape.dims[0], shape.dims[1], shape.dims[2], shape.dims[shape.rank > 3 ? 3 : 2]);
}""",
    )


ROWS = [
    Struct("TensorShape", "int64_t dims[16]; uint32_t rank = 0", members=_SHAPE_MEMBERS),
    Code("ge", "using Shape = AscendC::TensorShape; using DataType = int;", namespace="ge"),
    Code("TensorDataType", "using TensorDataType = int;"),  # the DT_ names are macros
    *_softmaxes(),
    *_elementwise(),
    *_matrices(),
    *_softmax_steps(),
    *_normalizations(),
]
