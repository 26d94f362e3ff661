"""The table of supported calls, read from the code. `python -m aicore_sim.frontends.supported_calls` prints it."""

from __future__ import annotations

import importlib
import pkgutil
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from aicore_sim import asc
from aicore_sim.calls.declare import CALLS
from aicore_sim.frontends import adv
from aicore_sim.frontends.ascendc import api
from aicore_sim.frontends.ascendc.api.reg_calls import OVERLOADS
from aicore_sim.frontends.ascendc.rows import Call, Code

Pairs = dict[str, str]  # each Ascend C name, with its Python name or ""

_HEADERS = ("functions.h", "printing.h", "queues.h", "system.h", "tensors.h")
_DEFINITION = re.compile(r"[\w>&*] +([A-Z][a-z]\w+)\([^()]*(?:\(\)[^()]*)*\)(?: const)? *\{")
_CLASSES: tuple[type, ...] = (
    asc.LocalTensor,
    asc.GlobalTensor,
    asc.LocalMemAllocator,
    asc.TPipe,
    asc.TQue,
    asc.TBuf,
    asc.TBufPool,
)
_CLASSES += (asc.GroupBarrier, asc.ListTensorDesc, asc.TensorDesc)
# Where the Python name is not the same word in snake case.
_SPELLINGS = {
    **dict.fromkeys(("CeilDivision", "DivCeil", "ConstCeil"), "ceildiv"),
    **{"CountLeadingZero": "scalar_count_leading_zero", "GetBitCount": "scalar_get_count_of_value"},
    **{"GetSFFValue": "scalar_get_sff_value", "GetTaskRation": "get_task_ratio", "Lock": "mutex_lock"},
    **{"asc_vf_call": "vf_call", "VF_CALL": "vf_call", "AscendQuant": "quant", "Unlock": "mutex_unlock"},
    **{"GetVecLen": "reg.VECTOR_BYTES", "Reg::CreateAddrReg": "loop"},
    **{"assert": "assert", "ascendc_assert": "assert", "GetSpr": "reg.get_spr", "ClearSpr": "reg.clear_spr"},
}
_PLAIN = ("asc_vf_call", "VF_CALL", "printf", "assert", "ascendc_assert")  # C++ names that are not in camel case

_BASIC_REMARK = "A method that several classes share is listed once. `assert` is Python's own statement."
_LIBRARY_REMARK = (
    "Routines made of the calls above. In Ascend C, the host's `Get...TmpSize` and tiling functions come with them."
)
_INTRODUCTION = """\
# Supported calls

Each call here has values, timing and checks. Any other is refused by name, as `unsupported`, and so is a call on an
architecture or element type that lacks it. The cube unit, SIMT and communication between chips are not modelled.
Python names are under `asc.`, with the signatures of [pyasc](pyasc.md); [Ascend C](ascend-c.md) names are under
`AscendC::`. Names in one row are the same call, old and new.

This page is generated: `python -m aicore_sim.frontends.supported_calls > docs/supported-calls.md`.
"""


def _word(name: str) -> str:
    return name.rpartition(".")[2].replace("_", "").lower()


def _functions(module: Any, names: Iterable[str]) -> list[str]:
    return [name for name in names if callable(item := getattr(module, name)) and not isinstance(item, type)]


def _python_basic() -> list[str]:
    methods = [f"{kind.__name__}.{name}" for kind in _CLASSES for name in _functions(kind, dir(kind)) if name[0] != "_"]
    return [name for name in dir(asc) if name[0] != "_" and callable(getattr(asc, name))] + methods


def _python_library() -> list[str]:
    public = [name for name in vars(adv) if name[0] != "_" and name.islower()]
    return [name for name in _functions(adv, public) if getattr(adv, name).__module__ == adv.__name__]


def _declared(library: bool) -> Iterator[tuple[str, str]]:
    """Each name that the rows declare, with the Python function that its row names, if it does."""
    for function, declared in CALLS.items() if not library else ():
        yield from ((name, function.__name__) for each in declared.spellings for name in each.names)
    for module in pkgutil.iter_modules(api.__path__):
        if module.name.startswith("library") == library:
            for row in getattr(importlib.import_module(f"{api.__name__}.{module.name}"), "ROWS", ()):
                if isinstance(row, Call):
                    yield from ((name, row.target if isinstance(row.target, str) else "") for name in row.names.split())
                elif isinstance(row, Code):
                    yield from ((name, "") for name in row.names.split() if _defines(row.text, name))
                    if not library and re.search(r"\b(class|struct) (List|Mutex|GroupBarrier)", row.text):
                        yield from ((method, "") for method in _DEFINITION.findall(row.text))


def _defines(text: str, name: str) -> bool:
    return bool(re.fullmatch(r"[A-Z]\w*[a-z]\w*", name) and re.search(rf"\b{name}\(", text))


def _paired(declared: Iterable[tuple[str, str]], python: list[str], prefix: str = "") -> Pairs:
    by_word = {_word(name): name for name in reversed(python)}
    pairs: Pairs = {}
    for name, target in declared:
        found = by_word.get(_word(name)) or _SPELLINGS.get(prefix + name) or by_word.get(_word(target), "")
        pairs[prefix + name] = pairs.get(prefix + name) or found
    return pairs


def basic_calls() -> Pairs:
    folder = Path(api.__file__).parent.parent / "include" / "aicore"
    texts = {path.name: path.read_text(encoding="utf-8") for path in folder.glob("*.h")}
    in_headers = [name for header in _HEADERS for name in _DEFINITION.findall(texts[header])]
    everything = "".join(texts.values()).replace("aicore_printf", "printf")
    plain = [name for name in _PLAIN if re.search(rf"(void|int|#define) {name}\(", everything)]
    return _paired([*_declared(library=False), *((name, "") for name in in_headers + plain)], _python_basic())


def register_calls() -> Pairs:
    declared = [(name, row.names.split()[0]) for row in OVERLOADS for name in row.names.split()]
    return _paired(declared, list(asc.reg.__all__), "Reg::")


def library_calls() -> Pairs:
    kernel_side = (row for row in _declared(library=True) if not re.search("TmpSize|FactorSize|Tiling|Impl", row[0]))
    return _paired(kernel_side, _python_library())


def _section(title: str, remark: str, pairs: Pairs, python: Iterable[str], module: str = "") -> str:
    rows: dict[str, list[str]] = defaultdict(list)
    for name, twin in sorted(pairs.items()):
        rows[twin].append(f"`{name.removeprefix('Reg::')}`")
    alone = {"Ascend C only": rows.pop("", []), "Python only": [f"`{module}{n}`" for n in sorted({*python} - {*rows})]}
    table = [f"| {', '.join(names)} | `{module}{twin}` |" for twin, names in rows.items()]
    lists = [textwrap.fill(f"{label}: {', '.join(names)}.", 120) for label, names in alone.items() if names]
    return "\n\n".join([f"## {title}", remark, "\n".join(["| Ascend C | Python |", "|---|---|", *table]), *lists])


def page() -> str:
    basic = [name for name in _python_basic() if "." not in name and name.islower()]
    registers = _functions(asc.reg, asc.reg.__all__)
    sections = (
        _section("Basic API", _BASIC_REMARK, basic_calls(), basic),
        _section("Register API", "Arch 3510 only, under `Reg::` or `MicroAPI::`.", register_calls(), registers, "reg."),
        _section("Library", _LIBRARY_REMARK, library_calls(), _python_library(), "adv."),
    )
    return "\n\n".join([_INTRODUCTION.rstrip(), *sections]) + "\n"


if __name__ == "__main__":
    print(page(), end="")
