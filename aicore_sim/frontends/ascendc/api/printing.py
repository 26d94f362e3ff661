"""printf, DumpTensor and assert."""

from __future__ import annotations

import sys
from typing import Any, NoReturn

from aicore_sim import asc
from aicore_sim.frontends.ascendc.link import CoreLink
from aicore_sim.frontends.ascendc.protocol import UB_BASE, UB_WINDOW
from aicore_sim.frontends.ascendc.rows import Call, Code, Hook, Row
from aicore_sim.lowering import scalars
from aicore_sim.lowering.core import current
from aicore_sim.lowering.printing import format_as_c


def _printf(link: CoreLink, template: str, *values: Any) -> None:
    scalars.occupy(link.core, "printf", "print")
    as_on_chip = (v - UB_BASE if isinstance(v, int) and 0 <= v - UB_BASE < UB_WINDOW else v for v in values)
    sys.stdout.write(format_as_c(template, tuple(as_on_chip)))


def _assertion_failed(link: CoreLink, condition: str, template: str, *values: Any) -> NoReturn:
    link.core.fail("crash", f"assertion failed: {condition}", detail=format_as_c(template, values))


def _dump(_link: CoreLink, tensor: Any, label: int, size: int, shape: list[int] | None = None) -> None:
    asc.dump_tensor(tensor, label, size, asc.ShapeInfo(shape) if shape else None)


ROWS: list[Row] = [
    Hook("printf", _printf),
    Hook("assertion_failed", _assertion_failed),
    Hook("dump", _dump),
    Call("Trap", "int ()", lambda: current().fail("crash", "the kernel calls Trap")),
    Code(
        "DumpTensor DumpAccChkPoint",
        """
        template <class Tensor>
        void DumpTensor(const Tensor& tensor, uint32_t label, uint32_t size, ShapeInfo info = {}) {
            aicore::send("dump", tensor, label, size, aicore::list(info.shape, info.shapeDim));
        }
        template <class Tensor>
        void DumpAccChkPoint(const Tensor& tensor, uint32_t label, uint32_t start, uint32_t size) {
            aicore::send("dump", tensor[start], label, size);
        }""",
    ),
    *(
        Code(
            name,
            f"""template <class T> void {name}(T* data, uint32_t label, uint32_t size) {{
                if (aicore::vf::active()) aicore::vf::dump(data, nullptr, aicore::dtype_name<T>, label, size);
                else aicore::send("dump", data, label, size);
            }}""",
            namespace="",
        )
        for name in ("asc_dump", "asc_dump_gm", "asc_dump_ubuf")
    ),
]
