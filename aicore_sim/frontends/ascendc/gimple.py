"""g++'s optimised code as three-address statements, read from ``-fdump-tree-optimized-lineno``.

This form is the same for every host, and is close to what a scalar unit executes.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from aicore_sim.record.sites import Location

BLOCK_HOOK = "__sanitizer_cov_trace_pc"

_FUNCTION = re.compile(r"^;; Function .* \((\S+), funcdef_no=.*", re.M)
_PLACE = re.compile(r"\[([/<].*?|[^\[\]]*):(\d+):\d+(?: discrim \d+)?\] ")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_ASSIGNMENT = re.compile(r"(?:# )?(.*?) =(\{v\})? (.*)")
_CALL = re.compile(r"(.*?[^ ]) \(.*\)")
_NAME = re.compile(r"(?<![\w.>$])[A-Za-z_][\w$]*(?:\.\d[\w$]*)*")
_FIELD = re.compile(r"(?:\.|->)([A-Za-z_]\w*)")
_REGISTER = re.compile(r"[\w$.]*_\d+")
_MEMORY = re.compile(r"(?:[A-Za-z_][\w$.]*|\*.*|MEM\b.*|[\w$.()]+(?:->|\[)\S*)")
_REAL = re.compile(r"^  (?:const )?(?:float|double|half|_Float16|float32_t) ([\w$.]+);", re.M)


@dataclass(eq=False)
class Statement:
    """Registers and variables have names that start with their function's. A field is ``.name``, in any object."""

    block: int  # counts the calls of `BLOCK_HOOK`, through the whole dump
    place: Location
    kind: str  # "phi", "branch", "call", "load", "store" or "compute"
    text: str  # the expression, the callee, or the memory reference
    target: str | None = None
    sources: list[str] = field(default_factory=list)
    label: str = ""  # of its block in the dump, which has a few more than have hooks
    is_real: bool = False  # it works on floating-point numbers
    is_volatile: bool = False
    is_anonymous: bool = False  # memory that has no name, behind a pointer
    is_indexed: bool = False


@dataclass
class Function:
    symbol: str
    text: str

    @property
    def is_entry(self) -> bool:
        """A core starts here."""
        return "noclone" in self.text.partition("{")[0]

    @property
    def blocks(self) -> int:
        return self.text.count(f"{BLOCK_HOOK} ();")

    def statements(self, first_block: int) -> Iterator[Statement]:
        """Each parameter comes first, as a phi."""
        head, _, body = self.text.partition("  <bb ")
        reals = set(_REAL.findall(head))
        place: Location = ("", 0)
        for parameter in dict.fromkeys(re.findall(r"([\w$.]+_\d+)\(D\)", body)):
            if not parameter.startswith("this_"):
                yield Statement(first_block, place, "phi", "", self._local(parameter))
        block, label = first_block - 1, self.symbol
        for line in _STRING.sub("0", body).split("\n"):
            label = self._local(line) if line.startswith("  <bb") else label
            if "{CLOBBER" in line or "___tsan_" in line or line.startswith(("    ", "  <")) or line[:2] != "  ":
                continue
            if found := _PLACE.match(line, 2):
                place = found[1], int(found[2])
            if BLOCK_HOOK in line:
                block += 1
            elif statement := self._parse(_PLACE.sub("", line[2:]).partition(";")[0], block, place):
                names = _NAME.findall(line) if reals else ()
                statement.is_real = any(name in reals or name.rpartition("_")[0] in reals for name in names)
                statement.label = label
                yield statement

    def _local(self, name: str) -> str:
        return f"{self.symbol}:{name}"

    def _names(self, text: str) -> list[str]:
        return [self._local(name) for name in _NAME.findall(text)]

    def _parse(self, line: str, block: int, place: Location) -> Statement | None:
        if line.startswith(("if (", "switch (")):
            return Statement(block, place, "branch", line, None, self._names(line.partition(" ")[2]))
        if line.startswith(("__asm__", "return ")):
            return Statement(block, place, "call", line, None, self._names(line))
        assignment = _ASSIGNMENT.fullmatch(line)
        left, volatile, right = assignment.groups() if assignment else ("", None, line)
        if right.startswith("PHI <"):  # it stands ahead of its block's hook
            return Statement(block + 1, place, "phi", right, self._local(left), self._names(right[4:]))
        if call := _CALL.fullmatch(right):
            target = self._key(left) if left else None
            return Statement(block, place, "call", call[1], target, self._names(right[call.end(1) :]))
        if not assignment:
            return None
        if not _REGISTER.fullmatch(left):
            access = Statement(block, place, "store", left, self._key(left), self._operands(right))
        elif _MEMORY.fullmatch(right) and not _REGISTER.fullmatch(right.removesuffix("(D)")):
            access = Statement(block, place, "load", right, self._local(left), self._operands(right))
        else:
            return Statement(block, place, "compute", right, self._local(left), self._names(right))
        access.is_volatile = bool(volatile)
        access.is_anonymous = self._key(access.text) is None
        access.is_indexed = bool(re.search(r"\[[\w$.]*_\d+", access.text))
        return access

    def _key(self, reference: str) -> str | None:
        """The name of what is read or written."""
        if fields := _FIELD.findall(reference):
            return f".{fields[-1]}"
        variable = _NAME.match(reference.rpartition("&")[2])
        return self._local(variable[0]) if variable and variable[0] != "MEM" else None

    def _operands(self, text: str) -> list[str]:
        return [*self._names(text), *(f".{name}" for name in _FIELD.findall(text)[-1:])]


def functions(dump: str) -> list[Function]:
    parts = _FUNCTION.split(dump)
    return [Function(symbol.lstrip("*"), text) for symbol, text in zip(parts[1::2], parts[2::2], strict=True)]
