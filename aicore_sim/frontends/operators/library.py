"""The high-level library's host side, such as SoftMaxTilingFunc, for an operator's host code (include/library.h)."""

from __future__ import annotations

import re
from typing import Any, cast

from aicore_sim.frontends.ascendc import decoding
from aicore_sim.frontends.ascendc.link import encode
from aicore_sim.frontends.ascendc.table import generate, names

_FUNCTION = r"Get\w+(?:TmpSize|TmpBufferFactorSize|Till?ingInfo)|\w+TilingFunc|IsBasicBlockIn\w+"
_HOST_NAME = re.compile(rf"\b(?:{_FUNCTION}|\w+Tiling)\b")


def declarations(code: str, arch: str) -> str:
    """C++ for those of its functions and records that this code mentions."""
    wanted = names().intersection(_HOST_NAME.findall(code))
    if not wanted:
        return ""
    records = "".join(f"using AscendC::{name};" for name in sorted(wanted) if name.endswith("Tiling"))
    text = "\n".join(generate(set(wanted))).replace("__NPU_ARCH__", arch)
    return f"{text}\n{records} namespace optiling {{ {records} }} namespace AscendC::tiling {{ {records} }}\n"


def answer(tokens: list[str], words: list[int]) -> bytes:
    """These calls name no tensor, so they need no core."""
    return encode(decoding.action(tokens, {})(cast(Any, None), iter(words).__next__))
