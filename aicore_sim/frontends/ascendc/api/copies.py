"""DataCopy and DataCopyPad."""

from typing import Any

from aicore_sim import asc
from aicore_sim.frontends.ascendc.rows import Call, Row, Struct

_ROUTES = ("Local<T> dst, Global<T> src", "Global<T> dst, Local<T> src", "Local<T> dst, Local<T> src")
_POINTERS = "<class T> (T* dst, T* src"
_PAD = "<class T, PaddingMode mode = PaddingMode::Normal>"
_PADDING = "bool isPad = false; uint8_t leftPadding = 0; uint8_t rightPadding = 0"


def _typed_padding(is_pad: bool, left: int, right: int, value: Any) -> Any:
    return asc.DataCopyPadExtParams(None, is_pad, left, right, value)


ROWS: list[Row] = [
    Struct(
        "DataCopyParams",
        "uint16_t blockCount = 1; uint16_t blockLen = 0; uint16_t srcStride|srcGap = 0; uint16_t dstStride|dstGap = 0",
        "DataCopyParams",
        required=4,
    ),
    Struct(
        "DataCopyExtParams",
        "uint16_t blockCount = 1; uint32_t blockLen = 0; std::conditional_t<ON_REGISTERS, int64_t, uint32_t> srcStride;"
        "std::conditional_t<ON_REGISTERS, int64_t, uint32_t> dstStride; uint32_t rsv = 0",
        "DataCopyExtParams",
        required=5,
    ),
    Struct("DataCopyPadParams", f"{_PADDING}; uint64_t paddingValue = 0", "DataCopyPadParams"),
    Struct("DataCopyPadExtParams", f"{_PADDING}; T paddingValue = 0", _typed_padding, template="<class T>"),
    *(Call("DataCopy", f"<class T> ({route}, uint32_t count)", "data_copy") for route in _ROUTES),
    *(Call("DataCopy", f"<class T> ({route}, DataCopyParams params)", "data_copy") for route in _ROUTES),
    Call("DataCopyPad", f"{_PAD} ({_ROUTES[0]}, DataCopyParams params, DataCopyPadParams pad)", "data_copy_pad"),
    Call(
        "DataCopyPad",
        f"{_PAD} ({_ROUTES[0]}, DataCopyExtParams params, DataCopyPadExtParams<Scalar<T>> pad)",
        "data_copy_pad",
    ),
    Call("DataCopyPad", f"{_PAD} ({_ROUTES[1]}, DataCopyParams params)", "data_copy_pad"),
    Call("DataCopyPad", f"{_PAD} ({_ROUTES[1]}, DataCopyExtParams params)", "data_copy_pad"),
    # The pointer forms behind those calls. They are not documented, but the vendor's own operators use them.
    Call("DataCopyGM2UBImpl DataCopyUB2GMImpl", f"{_POINTERS}, DataCopyParams params)", "data_copy"),
    Call("DataCopyPadGm2UBImpl", f"{_POINTERS}, DataCopyParams params, DataCopyPadParams pad)", "data_copy_pad"),
    Call("DataCopyPadGm2UBImpl", f"{_POINTERS}, DataCopyExtParams rows, DataCopyPadExtParams<T> pad)", "data_copy_pad"),
    Call("DataCopyPadUB2GMImpl", f"{_POINTERS}, DataCopyParams params)", "data_copy_pad"),
    Call("DataCopyPadUB2GMImpl", f"{_POINTERS}, DataCopyExtParams params)", "data_copy_pad"),
]
