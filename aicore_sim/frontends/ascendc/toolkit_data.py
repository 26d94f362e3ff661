"""The constants and plain structs that the real library takes from the private headers of the toolkit around it.

Those headers need the vendor's compiler as a whole, so the declarations in use are picked out of them one by one.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Set
from pathlib import Path

from aicore_sim.chips.text import decode_text
from aicore_sim.frontends.ascendc.text import IDENTIFIER, without_comments

# Each after those that it builds on, with the architecture that it is for.
_HEADERS = {
    "utils/kernel_utils_constants.h": "",
    "utils/kernel_utils_mode.h": "",
    "utils/kernel_utils_struct_*.h": "",
    "dav_3510/kernel_operator_*.h": "3510",
}
_PIECE = re.compile(
    r"^\#[ \t]*(?:if|el|endif)(?:\\\n|.)*"
    r"|^(?:static )?const(?:expr)? [\w:]+ (?P<constant>\w+)\s*=[^;]*;"
    r"|^(?:template <[^>]*>\s*)?(?:struct|union|enum class) (?P<type>\w+)[\w\s:]*\{(?:[^\n]*\}|(?s:.*?)^\});",
    re.M,
)


def borrowed(toolkit: Path, wanted: Set[str], defined: Set[str]) -> str:
    """C++ that declares the `wanted` names and whatever those use, except what is `defined` already."""
    files = [
        (arch, _pieces(path, path.stat().st_mtime_ns))
        for pattern, arch in _HEADERS.items()
        for path in sorted((toolkit / "impl" / "basic_api").glob(pattern))
    ]
    home = {name: number for number, (_, pieces) in reversed(list(enumerate(files))) for name, _ in pieces if name}
    chosen: set[str] = set()
    while fresh := (wanted & home.keys()) - defined - chosen:
        chosen |= fresh
        texts = (text for each in fresh for name, text in files[home[each]][1] if name == each)
        wanted = set(IDENTIFIER.findall(" ".join(texts)))
    lines = []
    for number in sorted({home[name] for name in chosen}):
        arch, pieces = files[number]
        lines.append(f"#if __NPU_ARCH__ == {arch or '__NPU_ARCH__'}")
        lines += [text for name, text in pieces if not name or (name in chosen and home[name] == number)]
        lines.append("#endif")
    return "\n".join(["namespace AscendC {", *lines, "}\n"])


@functools.cache
def _pieces(path: Path, modified: int) -> list[tuple[str | None, str]]:
    """A header's declarations by name, and between them its conditions, which have none."""
    code = without_comments(decode_text(path.read_bytes()))
    return [(piece["constant"] or piece["type"], piece[0]) for piece in _PIECE.finditer(code)]
