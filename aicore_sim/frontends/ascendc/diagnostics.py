"""Turn the compiler's pages of errors into one short message about the user's line."""

from __future__ import annotations

import re
from pathlib import Path

from aicore_sim.chips.text import decode_text
from aicore_sim.frontends.ascendc.errors import BuildError, UnsupportedSource
from aicore_sim.frontends.ascendc.frames import is_library
from aicore_sim.frontends.ascendc.sources import Sources
from aicore_sim.frontends.ascendc.syntax import Syntax, call_of
from aicore_sim.frontends.ascendc.table import names
from aicore_sim.frontends.ascendc.text import GENERATED, IDENTIFIER
from aicore_sim.frontends.ascendc.tiling import OMITTED
from aicore_sim.library import missing
from aicore_sim.record.sites import Location

_WIDTH = 300
_PLACE = re.compile(r"^(?:In file included from |\s+from )?(.+?):(\d+)(?::\d+)?[:,]\s*(.*)$")
_UNKNOWN = re.compile(
    r"'(?P<name>[\w:]+)' (?:is not a member of '(?P<owner>.*?)'|was not declared|has not been declared"
    r"|does not name a|is not a namespace-name|in namespace '(?P<space>.*?)' does not name)"
    r"|'(?:const )?(?:class|struct) (?P<holder>.*?)'.* has no member named '(?P<member>\w+)'"
    r"|no arguments to '(?P<plain>\w+)' that depend"
)
_UNITS = {
    "the cube unit is not modelled": (
        r"__cube__|__mix__|__c[abc]__|Mmad\w*|LoadData\w*|Load(2D|3D|Image)\w*|Fixpipe\w*|SetFixPipe\w*|SetFixpipe\w*"
        r"|[mM]atmul\w*|TCubeTiling|CubeFormat|REGIST_MATMUL_OBJ|Conv[23]D\w*|Gemm|InitConstValue\w*|SetHF32\w*|TSCM"
    ),
    "SIMT is not modelled": (
        r"__simt_\w+|Simt|__launch_bounds__|LAUNCH_BOUND|threadIdx|blockIdx|blockDim|gridDim|dim3|GetThread(Idx|Num)"
        r"|asc_syncthreads"
    ),
    "the register API exists only on arch 3510, so choose a chip such as 950pr": r"Reg|MicroAPI",
    missing.REASON: missing.NAMES,
    "communication between chips is not modelled": r"Hccl\w*|Hcomm\w*",
    "this call of the C API, or intrinsic of the compiler, is not modelled": (
        r"asc_\w+|copy_(gm|ubuf)_to_\w+|v(add|sub|mul|div|max|min|exp|ln|abs|conv|sel|dup|ld|st|c(add|max|min|mp))\w*"
        r"|vector_(dup|[fsu]\d+)|__builtin_cce\w+"
    ),
    "it is a host call that the simulator lacks": r"acl(rt|nn)?[A-Z]\w+|ACLRT_LAUNCH_KERNEL",
}


def explain(errors: str, sources: Sources, kernel: str | None = None) -> BuildError:
    found = _errors(errors, sources)
    if not found or "undefined reference" in errors:
        return BuildError(_link_error(errors))
    for location, message in found:
        if reason := _other_unit(location, message):
            return UnsupportedSource(reason, location)
    location, message = found[0]
    if reason := _unsupported(message, sources):
        return UnsupportedSource(reason, location)
    if location[0] == GENERATED and kernel is not None:
        return BuildError(
            f"cannot launch {kernel}: it must name one function that returns void, "
            f"with any template arguments, as in 'add<float, 8>' ({_short(message)})"
        )
    lines = [f"{location[0]}:{location[1]}: error: {_short(message)}", _line(location), _hint(message)]
    return BuildError("\n  ".join(line for line in lines if line))


def _errors(errors: str, sources: Sources) -> list[tuple[Location, str]]:
    """Each error, moved to the nearest line of the user's that led to it."""
    found = []
    trail: list[Location] = []
    files = {path.resolve() for path in sources.contents}
    for line in errors.splitlines():
        if place := _PLACE.match(line):
            here = (place[1], int(place[2]))
            is_user = not is_library(here[0]) and Path(here[0]).resolve() in files
            if error := re.match(r"(?:fatal error: |error: |(?=internal compiler error))(.*)", place[3]):
                found.append((here if is_user or not trail else trail[0], error[1]))
                trail = []
            elif is_user and place[3].startswith(("required", "in '")):
                trail.append(here)
    return found


def _other_unit(location: Location, message: str) -> str | None:
    unknown = _UNKNOWN.search(message)
    words = IDENTIFIER.findall(unknown[0]) if unknown else []
    if unknown and (unknown["name"] or "").rpartition(":")[2] not in (
        "Reg",
        "MicroAPI",
    ):  # one name is missing
        words = [name for name in words if name not in ("Reg", "MicroAPI")]
    words += re.findall(r"\b(?:__\w+__|LAUNCH_BOUND|Simt|matmul)\b", _line(location))  # these confuse the parser
    for reason, pattern in _UNITS.items():
        for name in words:
            if re.fullmatch(pattern, name):
                return f"{name} is unsupported: {reason}"
    return None


def _unsupported(message: str, sources: Sources) -> str | None:
    if own := re.search(r"static assertion failed: unsupported: (.*)", message):
        return f"{own[1]} is unsupported"
    if not (unknown := _UNKNOWN.search(message)):
        return None
    name = unknown["name"] or unknown["member"] or unknown["plain"]
    owner = re.sub(r"<.*", "", unknown["owner"] or unknown["space"] or unknown["holder"] or "")
    qualified = f"{owner}::{name}" if owner else name
    if qualified.startswith("AscendC::") or (not owner and _is_meant_for_us(name, Syntax(sources.code))):
        return f"{qualified} is unsupported: the simulator has nothing of that name on this architecture"
    return None


def _is_meant_for_us(name: str, syntax: Syntax) -> bool:
    """Whether a source that uses the AscendC namespace only ever calls this name, which is spelt as ours are."""
    opens = any(syntax.text(syntax.token_before(place)) == "namespace" for place in syntax.uses("AscendC"))
    uses = syntax.tokens(name)
    return opens and name[0].isupper() and not name.isupper() and bool(uses) and all(map(call_of, uses))


def _hint(message: str) -> str:
    call = re.search(r"no matching function for call to '(?:\w+::)*(\w+)", message)
    if call and call[1] in names():
        return f"either the argument types are wrong, or this overload of {call[1]} is unsupported"
    if re.search(r"redefinition of|cannot be overloaded", message) and "*" in message:
        return "overloads that differ only in __gm__ or __ubuf__ are one function here: give them different names"
    if "gtest" in message and "No such file" in message:
        return "install GoogleTest, as with `sudo apt install libgtest-dev`"
    if "No such file" in message:
        return "add its folder with -I, or include_dirs="
    if re.search(r"'\w*Tiling\w*' (was not declared|has not been declared|does not name)", message):
        return "if the vendor's build makes this struct, pass the tiling as a dict or a NumPy structured value"
    if macro := re.search(r"'([A-Z][A-Z0-9_]+)' (was not declared|does not name)", message):
        return f"if it is a macro, define it with -D {macro[1]}=..., or defines="
    return ""


def _link_error(errors: str) -> str:
    undefined = list(dict.fromkeys(re.findall(r"undefined reference to [`'](.*)'", errors)))
    if "main" in undefined:
        return "the source has no main(): to run a kernel alone, use aicore_sim.load(path, name) from Python"
    if fields := OMITTED.findall(" ".join(undefined)):
        return f"the tiling lacks a value for {', '.join(fields)}, which the kernel reads"
    if undefined:
        return f"nothing defines {_short(', '.join(undefined[:3]))}: give every source file of the program"
    return "the build failed:\n  " + "\n  ".join(_short(line) for line in errors.splitlines()[:4])


def _short(message: str) -> str:
    message = re.sub(r" \{aka '.*?'\}| \[(with .*|-f[\w-]+)\]", "", message).replace("_Float16", "half")
    return message if len(message) <= _WIDTH else message[: _WIDTH - 3] + "..."


def _line(location: Location) -> str:
    try:
        return decode_text(Path(location[0]).read_bytes()).split("\n")[location[1] - 1].strip()[:_WIDTH]
    except (OSError, IndexError):
        return ""
