"""The few compiler intrinsics that kernels mix with `Reg::` calls, each written in terms of the call it stands for."""

from __future__ import annotations

from collections.abc import Iterator

from aicore_sim.lowering.reg.options import MaskPattern

_REG = "::AscendC::Reg::"
_SIDES = {"VST": "VEC_STORE", "VLD": "VEC_LOAD", "ST": "SCALAR_STORE", "LD": "SCALAR_LOAD"}
_BARRIERS = {f"{a}_{b}": (_SIDES[a], _SIDES[b]) for a in _SIDES for b in _SIDES if "V" in a + b and "ST" in a + b} | {
    "VV_ALL": ("VEC_ALL", "VEC_ALL"),
    "VS_ALL": ("VEC_ALL", "SCALAR_ALL"),
    "SV_ALL": ("SCALAR_ALL", "VEC_ALL"),
}
_WIDTHS = (8, 16, 32)

CALLS = {
    "mem_bar": "LocalMemBar",
    **{f"plt_b{bits}": "UpdateMask" for bits in _WIDTHS},
    **{f"pset_b{bits}": "CreateMask" for bits in _WIDTHS},
}


def declarations(mentioned: set[str]) -> Iterator[str]:
    """C++ for the global namespace. A constant's type carries its meaning, since the calls take it as a template."""
    if "vector_bool" in mentioned:
        yield f"using vector_bool = {_REG}MaskReg;"
    if mentioned.isdisjoint(CALLS):
        return
    yield "namespace aicore { template <auto...> struct Choice {}; }"
    constants = {name: ", ".join(f"{_REG}MemType::{side}" for side in sides) for name, sides in _BARRIERS.items()}
    constants |= {f"PAT_{pattern.name}": f"{_REG}MaskPattern::{pattern.name}" for pattern in MaskPattern}
    for name, meaning in (constants | {"POST_UPDATE": ""}).items():
        if name in mentioned:
            yield f"constexpr aicore::Choice<{meaning}> {name};"
    if "mem_bar" in mentioned:
        yield f"template <auto a, auto b> void mem_bar(aicore::Choice<a, b>) {{ {_REG}LocalMemBar<a, b>(); }}"
    for bits in _WIDTHS:
        if f"plt_b{bits}" in mentioned:
            body = f"return {_REG}UpdateMask<uint{bits}_t>(count);"
            yield f"inline auto plt_b{bits}(uint32_t& count, aicore::Choice<>) {{ {body} }}"
        if f"pset_b{bits}" in mentioned:
            body = f"return {_REG}CreateMask<uint{bits}_t, pattern>();"
            yield f"template <auto pattern> auto pset_b{bits}(aicore::Choice<pattern>) {{ {body} }}"
